// A pool is anything that takes memory and deals it out in blocks. One line names it:
//
//   VRAMTRACE_POOL(pool, .name = "RMM", .attach = hook_references);
//
// It gets its id and its definition in the trace only when it is first needed, so a process that never loads
// the library defines no pool. blocks.h has the functions through which it reports.
#pragma once

#include <atomic>
#include <string_view>

#include "core/trace/fields.h"

namespace vramtrace::interpose {
class LoadedObject;
}

namespace vramtrace::interpose::pools {

// One that the program names may be made at run time. It and its texts must then never be freed.
struct Pool {
  std::string_view name;
  // How the file name of the allocator's binary begins. Set it only if the allocator may pass on a driver's
  // allocations as they are and report no block, since the reader then recognises them by their stacks.
  std::string_view binary{};
  // It is given each object that is loaded, before the object's code runs and inside `contain`.
  void (*attach)(const LoadedObject& object) = nullptr;
  // If code whose path has this in it calls the driver while the pool is not hooked, the trace says so.
  std::string_view library{};
  std::atomic<bool> is_hooked{false};

  std::atomic<trace::PoolId> id{0};  // It is 0 until this process has defined the pool.
  Pool* defined_before = nullptr;
};

// Gives 0 if the trace has no room for another pool.
[[gnu::cold]] trace::PoolId define(Pool& pool) noexcept;

inline trace::PoolId id_of(Pool& pool) {
  const trace::PoolId id = pool.id.load(std::memory_order_acquire);
  if (id == 0) [[unlikely]]
    return define(pool);
  return id;
}

void attach_pools_to(const LoadedObject& object);

// The recorder calls this for each binary that turns up on a stack.
void note_pools_in(std::string_view path);

// A forked child has a trace of its own, so it must define its pools again.
void forget_parents_pools();

}  // namespace vramtrace::interpose::pools

#define VRAMTRACE_POOL(variable, ...)          \
  constinit pools::Pool variable{__VA_ARGS__}; \
  [[gnu::section("vramtrace_pools"), gnu::used]] constinit pools::Pool* const listed_##variable = &variable
