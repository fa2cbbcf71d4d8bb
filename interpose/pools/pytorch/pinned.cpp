// PyTorch rounds pinned memory up to a power of two, and tells no profiler. So its host allocator is hooked,
// to learn what was asked for when it takes memory from the driver.
#include "interpose/device/allocation.h"
#include "interpose/loader/local_symbols.h"
#include "interpose/pools/pytorch/tensors.h"

namespace vramtrace::interpose::pools::pytorch {
namespace {

// The first argument is where the result goes.
using AllocatePinned = void*(void*, void*, size_t);
void* allocate_pinned(const Entry& /*entry*/, AllocatePinned* real, void* result, void* allocator,
                      size_t bytes) {
  device::pinned_bytes_asked_for = bytes;
  real(result, allocator, bytes);
  device::pinned_bytes_asked_for = 0;
  return result;
}
VRAMTRACE_PRIVATE_HOOK(allocate_pinned_hook, AllocatePinned, allocate_pinned);

// `allocate` follows the two destructors, which its name must confirm.
void hook_host_allocator(const void* allocator) {
  void* const function = (*static_cast<void* const* const*>(allocator))[2];
  const std::optional<LoadedObject> object = object_containing(function);
  if (!object) return;
  const LocalSymbols symbols(*object);
  const std::string_view name = symbols.name_at(function);
  if (name.starts_with("_ZN2at29CachingHostAllocatorInterface") && name.ends_with("8allocateEm"))
    object->divert(function, wrap(allocate_pinned_hook, function));
}

using GetHostAllocator = uintptr_t(int8_t);
uintptr_t get_host_allocator(const Entry& /*entry*/, GetHostAllocator* real, int8_t device_type) {
  static constinit std::atomic<bool> has_tried{false};
  const uintptr_t allocator = real(device_type);
  if (allocator != 0 && !has_tried.load(std::memory_order_relaxed) && !has_tried.exchange(true)) {
    const int saved_errno = errno;
    contain([allocator] { hook_host_allocator(reinterpret_cast<const void*>(allocator)); });
    errno = saved_errno;
  }
  return allocator;
}

}  // namespace

VRAMTRACE_RAW_HOOK(kTorchCpu, _ZN2at16getHostAllocatorEN3c1010DeviceTypeE, GetHostAllocator,
                   get_host_allocator);

}  // namespace vramtrace::interpose::pools::pytorch
