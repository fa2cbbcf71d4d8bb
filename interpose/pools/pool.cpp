#include "interpose/pools/pool.h"

#include <fmt/core.h>

#include <mutex>
#include <span>

#include "interpose/base/contain.h"
#include "interpose/base/system.h"
#include "interpose/recorder/recorder.h"

namespace vramtrace::interpose::pools {

// The linker gathers what each VRAMTRACE_POOL lists between these two.
extern Pool* const first_pool asm("__start_vramtrace_pools");
extern Pool* const past_last_pool asm("__stop_vramtrace_pools");

namespace {

struct Definer {
  std::mutex mutex;
  trace::PoolId count = 0;
};

// This list outlives a fork, unlike the Definer, because the child needs it to find the ids to clear.
constinit std::atomic<Pool*> last_defined{nullptr};

}  // namespace

trace::PoolId define(Pool& pool) noexcept {
  contain([&pool] {
    auto& definer = per_process<Definer>();
    const std::lock_guard lock(definer.mutex);
    if (pool.id != 0) return;
    if (definer.count == trace::kMaxPools)
      return recorder().note_gap(
          true, "the program has more pools than a trace can hold, so the blocks of later ones are missing");
    recorder().add(trace::Pool{definer.count + 1, std::string(pool.name), std::string(pool.binary)});
    pool.defined_before = last_defined;
    last_defined = &pool;
    pool.id = ++definer.count;
  });
  return pool.id;
}

void attach_pools_to(const LoadedObject& object) {
  for (const Pool* pool : std::span(&first_pool, &past_last_pool)) {
    if (pool->attach != nullptr) pool->attach(object);
  }
}

void note_pools_in(std::string_view path) {
  for (Pool* pool : std::span(&first_pool, &past_last_pool)) {
    if (!pool->binary.empty() && base_name(path).starts_with(pool->binary)) id_of(*pool);
    if (pool->library.empty() || pool->is_hooked || path.find(pool->library) == std::string_view::npos)
      continue;
    recorder().note_gap(
        false, fmt::format("This build of {} is stripped or not known, so vramtrace cannot see inside its "
                           "pool. Only what that takes from the driver is shown, and not its own failures.",
                           pool->name));
  }
}

void forget_parents_pools() {
  for (Pool* pool = last_defined.exchange(nullptr); pool != nullptr; pool = pool->defined_before)
    pool->id = 0;
}

}  // namespace vramtrace::interpose::pools
