// RMM's pool_memory_resource. Its functions are exported, under names that hold the release or the type of
// the upstream resource. So the references to them are found by pattern, in each object that uses RMM.
#include <fnmatch.h>

#include "interpose/base/watch_throws.h"
#include "interpose/pools/located_blocks.h"

namespace vramtrace::interpose::pools::rmm {
namespace {

void hook_references(const LoadedObject& object);

VRAMTRACE_POOL(pool, .name = "RMM", .attach = hook_references, .library = "/librmm.so");

// Where one of RMM's pools runs on another, only the outer one is recorded, so that a byte counts once.
constinit thread_local bool is_asking_upstream = false;

// A pool that cannot get the memory throws.
template <class Request>
void request(const Entry& entry, const void* resource, size_t bytes, const Request& run) {
  watch_throws(run, [&] {
    if (!is_asking_upstream) whereabouts.report_refused(pool, entry.frame, resource, bytes, kNoDetails);
  });
}

void taken(const Entry& entry, const void* resource, const void* address, size_t bytes) {
  if (!is_asking_upstream) whereabouts.report_taken(pool, entry.frame, resource, address, bytes, kNoDetails);
}

struct Block {
  const void* address;
  size_t bytes;
};

// Where a function returns blocks, its first argument is where they go.
using Grow = Block*(Block*, void*, size_t, size_t, void*);
Block* grow(const Entry& /*entry*/, Grow* real, Block* result, void* resource, size_t wanted, size_t least,
            void* stream) {
  const bool was_asking = std::exchange(is_asking_upstream, true);
  watch_throws([&] { real(result, resource, wanted, least, stream); },
               [was_asking] { is_asking_upstream = was_asking; });
  is_asking_upstream = was_asking;
  return result;
}

// In older releases the pool is a template with two virtual functions.

using Allocate = void*(void*, size_t, void*);
void* allocate(const Entry& entry, Allocate* real, void* resource, size_t bytes, void* stream) {
  constexpr size_t kAlignment = 256;
  void* block = nullptr;
  request(entry, resource, bytes, [&] { block = real(resource, bytes, stream); });
  if (block != nullptr) taken(entry, resource, block, (bytes + kAlignment - 1) / kAlignment * kAlignment);
  return block;
}

using Deallocate = void(void*, void*, size_t, void*);
void deallocate(const Entry& entry, Deallocate* real, void* resource, void* block, size_t bytes,
                void* stream) {
  if (block != nullptr) report_freed_anywhere(pool, entry.frame, block);
  real(resource, block, bytes, stream);
}

// Later, inline code calls these three in librmm.

using Split = Block*(Block*, void*, const void*, size_t);
Block* split(const Entry& entry, Split* real, Block* result, void* resource, const void* free_block,
             size_t bytes) {
  real(result, resource, free_block, bytes);
  if (result->bytes == bytes) taken(entry, resource, result->address, bytes);
  return result;
}

using FreeBlock = Block*(Block*, void*, void*, size_t);
Block* free_block(const Entry& entry, FreeBlock* real, Block* result, void* resource, void* block,
                  size_t bytes) {
  report_freed_anywhere(pool, entry.frame, block);
  return real(result, resource, block, bytes);
}

using Expand = Block*(Block*, void*, size_t, void*, void*);
Block* expand(const Entry& entry, Expand* real, Block* result, void* resource, size_t bytes, void* free_list,
              void* stream) {
  request(entry, resource, bytes, [&] { real(result, resource, bytes, free_list, stream); });
  return result;
}

VRAMTRACE_PRIVATE_HOOK(grow_hook, Grow, grow);
VRAMTRACE_PRIVATE_HOOK(allocate_hook, Allocate, allocate);
VRAMTRACE_PRIVATE_HOOK(deallocate_hook, Deallocate, deallocate);
VRAMTRACE_PRIVATE_HOOK(split_hook, Split, split);
VRAMTRACE_PRIVATE_HOOK(free_block_hook, FreeBlock, free_block);
VRAMTRACE_PRIVATE_HOOK(expand_hook, Expand, expand);

// The patterns spell out the arguments, so a function that has changed is not found.
constexpr std::array<std::pair<const char*, Hook*>, 6> kFunctions{{
    {"*pool_memory_resource*13try_to_expandEmmN*stream_*E", &grow_hook},
    {"*30stream_ordered_memory_resourceI*20pool_memory_resourceI*E11do_allocateEmN*16cuda_stream_viewE",
     &allocate_hook},
    {"*30stream_ordered_memory_resourceI*20pool_memory_resourceI*E13do_deallocateEPvmN*16cuda_stream_viewE",
     &deallocate_hook},
    {"*6detail25pool_memory_resource_impl19allocate_from_blockERKN*5blockEm", &split_hook},
    {"*6detail25pool_memory_resource_impl10free_blockEPvm", &free_block_hook},
    {"*6detail25pool_memory_resource_impl11expand_poolEmRN*20coalescing_free_listEN*stream_*E", &expand_hook},
}};

// A call through the PLT may not be bound yet.
void* target_of(const LoadedObject& user, const LoadedObject::Reference& reference) {
  if (reference.type == R_X86_64_64) return reinterpret_cast<void*>(*reference.slot);
  if (void* const own = user.function(reference.name)) return own;
  const std::optional<LoadedObject> library =
      find_object([&](const LoadedObject& object) { return object.function(reference.name) != nullptr; });
  return library ? library->function(reference.name) : nullptr;
}

// Other kinds of reference are left alone. Compilers compare a virtual function with those to run an inlined
// copy.
void hook_references(const LoadedObject& object) {
  if (!object.needs("librmm.so") && object.name() != "librmm.so") return;
  std::vector<std::pair<uintptr_t*, void*>> changes;
  std::set<const Hook*> found;
  object.for_each_reference([&](const LoadedObject::Reference& reference) {
    if ((reference.type != R_X86_64_64 && reference.type != R_X86_64_JUMP_SLOT) ||
        !std::string_view(reference.name).starts_with("_ZN3rmm"))
      return;
    for (const auto& [pattern, hook] : kFunctions) {
      void* const real = fnmatch(pattern, reference.name, 0) == 0 ? target_of(object, reference) : nullptr;
      void* const wrapper = real != nullptr ? wrap(*hook, real) : nullptr;
      if (wrapper == real) continue;
      changes.emplace_back(reference.slot, wrapper);
      found.insert(hook);
    }
  });
  // Blocks whose frees go unseen would look like a leak.
  if (found.contains(&allocate_hook) != found.contains(&deallocate_hook) ||
      (found.contains(&split_hook) && !found.contains(&free_block_hook)))
    return;
  for (const auto& [slot, wrapper] : changes) object.overwrite(slot, number(wrapper));
  if (found.contains(&allocate_hook) || (found.contains(&split_hook) && found.contains(&expand_hook)))
    pool.is_hooked = true;
}

}  // namespace
}  // namespace vramtrace::interpose::pools::rmm
