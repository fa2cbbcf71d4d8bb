// XLA's arena, tsl::BFCAllocator, under JAX and under TensorFlow. Its callers reach it through two virtual
// functions. JAX's plugin does not export them, but is not stripped.
#include "interpose/loader/local_symbols.h"
#include "interpose/pools/located_blocks.h"
#include "interpose/pools/xla/calls.h"

namespace vramtrace::interpose::pools::xla {
namespace {

// The beginning of tsl::AllocationAttributes. XLA clears this for scratch space that it can do without.
struct Attributes {
  bool retry_on_failure;
};

using Allocate = void*(void*, size_t, size_t, const Attributes*);
using Deallocate = void(void*, void*);
using AllocatedSize = size_t(void*, const void*);

// One library's copy of the allocator's code.
struct Copy {
  Pool* pool = nullptr;
  Allocate* allocate = nullptr;
  Deallocate* deallocate = nullptr;
  AllocatedSize* allocated_size = nullptr;
};
// The loader attaches one object at a time, and a copy is filled in before its hooks can be reached.
constinit std::array<Copy, kSlots> copies{};

void* allocate(const Entry& entry, Allocate* real, void* arena, size_t alignment, size_t bytes,
               const Attributes* attributes) {
  constexpr size_t kRounding = 256;
  const Copy& copy = *std::ranges::find(copies, real, &Copy::allocate);
  void* const block = real(arena, alignment, bytes, attributes);
  if (block != nullptr) {
    const size_t chunk = copy.allocated_size(arena, block);
    whereabouts.report_taken(*copy.pool, entry.frame, arena, block, chunk, [&](trace::Acquire& record) {
      record.slack = (chunk - std::min(chunk, bytes)) / kRounding * kRounding;
      record.stack = within_running_call(record.stack);
    });
  } else if (bytes != 0) {
    whereabouts.report_refused(*copy.pool, entry.frame, arena, bytes, [&](trace::Acquire& record) {
      record.is_optional = !attributes->retry_on_failure;
      record.stack = within_running_call(record.stack);
    });
  }
  return block;
}

void deallocate(const Entry& entry, Deallocate* real, void* arena, void* block) {
  if (block != nullptr)
    report_freed_anywhere(*std::ranges::find(copies, real, &Copy::deallocate)->pool, entry.frame, block);
  real(arena, block);
}

VRAMTRACE_PRIVATE_HOOK(allocate_hook, Allocate, allocate);
VRAMTRACE_PRIVATE_HOOK(deallocate_hook, Deallocate, deallocate);

// `find` gives the function of that name. The names spell out the arguments, so one that has changed is not
// found.
template <class Find>
void hook_arena(Pool& pool, const LoadedObject& object, const Find& find) {
  void* const allocate = find("_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE");
  void* const deallocate = find("_ZN3tsl12BFCAllocator13DeallocateRawEPv");
  void* const allocated_size = find("_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv");
  auto* const copy = std::ranges::find_if(copies, [allocate](const Copy& known) {
    return known.allocate == nullptr || reinterpret_cast<void*>(known.allocate) == allocate;
  });
  if (allocate == nullptr || deallocate == nullptr || allocated_size == nullptr || copy == copies.end())
    return;
  *copy = {&pool, reinterpret_cast<Allocate*>(allocate), reinterpret_cast<Deallocate*>(deallocate),
           reinterpret_cast<AllocatedSize*>(allocated_size)};
  // A free with no block does no harm, but a block with no free would be a leak.
  if (object.divert(deallocate, wrap(deallocate_hook, deallocate)) &&
      object.divert(allocate, wrap(allocate_hook, allocate)))
    pool.is_hooked = true;
}

void hook_plugin(const LoadedObject& object);
void hook_tensorflow(const LoadedObject& object);

VRAMTRACE_POOL(jax_pool, .name = "XLA", .attach = hook_plugin, .library = "xla_cuda_plugin");
VRAMTRACE_POOL(tensorflow_pool, .name = "TensorFlow", .attach = hook_tensorflow,
               .library = "libtensorflow_framework");

void hook_plugin(const LoadedObject& object) {
  if (!object.name().starts_with(jax_pool.library)) return;
  const LocalSymbols symbols(object);
  hook_arena(jax_pool, object, [&symbols](const char* name) { return symbols.function_beginning(name); });
}

// One of its libraries has the code, and any may have a class that inherits it.
void hook_tensorflow(const LoadedObject& object) {
  if (!object.name().starts_with("libtensorflow")) return;
  const std::optional<LoadedObject> framework = find_object(
      [](const LoadedObject& other) { return other.name().starts_with(tensorflow_pool.library); });
  if (framework)
    hook_arena(tensorflow_pool, object, [&framework](const char* name) { return framework->function(name); });
}

}  // namespace
}  // namespace vramtrace::interpose::pools::xla
