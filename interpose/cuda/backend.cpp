// Answers the device layer's questions from the CUDA driver and NVML.
#include "interpose/cuda/contexts.h"
#include "interpose/cuda/nvml.h"
#include "interpose/recorder/records.h"

namespace vramtrace::interpose::cuda {
namespace {

constexpr uint64_t kPageBytes = uint64_t{2} << 20;

std::string uuid_of(CUdevice ordinal) {
  CUuuid uuid{};
  return ask::cuDeviceGetUuid_v2(&uuid, ordinal) ? format_uuid(uuid.bytes) : "";
}

Device* describe(CUdevice ordinal) {
  Device* device = nullptr;
  if (static_cast<size_t>(ordinal) >= kMaxDevices || !is_in_use()) return device;
  contain([&] {
    int count = 0;
    const bool counted = ask::cuDeviceGetCount(&count);
    if (counted && ordinal >= count) return;
    std::array<char, 128> name{};
    size_t capacity = 0;
    ask::cuDeviceGetName(name.data(), static_cast<int>(name.size()) - 1, ordinal);
    ask::cuDeviceTotalMem_v2(&capacity, ordinal);
    device = device::define(kBackend, {.ordinal = static_cast<uint32_t>(ordinal),
                                       .uuid = uuid_of(ordinal),
                                       .name = name.data(),
                                       .capacity = capacity,
                                       .page_bytes = kPageBytes});
    if (counted && count == 1) device::devices_of(kBackend.vendor).only = device;
  });
  return device;
}

// Without NVML, only a context on that device can tell.
std::optional<uint64_t> free_bytes(const Device& device, uint64_t new_context) {
  if (const std::optional<uint64_t> free = nvml::free_bytes(device)) return free;
  auto* const context = reinterpret_cast<CUcontext>(new_context);
  size_t free = 0;
  size_t total = 0;
  bool known = false;
  in_context(device_of_context(context) != nullptr ? context : nullptr, [&] {
    known = device_of_context(current_handle()) == &device && ask::cuMemGetInfo_v2(&free, &total);
  });
  return known ? std::optional(free) : std::nullopt;
}

// Unlike its singular twin, this query succeeds for an address that the driver does not know.
Device* device_holding(const void* address) {
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0;
  int ordinal = -1;
  std::array<void*, 2> values{&type, &ordinal};
  const bool known =
      ask::cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), number(address));
  return known && type == CU_MEMORYTYPE_DEVICE ? device::at(kBackend.vendor, ordinal) : nullptr;
}

uint64_t current_pool(const Device& device) {
  CUmemoryPool pool = nullptr;
  return ask::cuDeviceGetMemPool(&pool, device.ordinal) ? number(pool) : 0;
}

std::optional<uint64_t> attribute_of(uint64_t pool, CUmemPool_attribute attribute) {
  uint64_t value = 0;
  const bool known = ask::cuMemPoolGetAttribute(reinterpret_cast<CUmemoryPool>(pool), attribute, &value);
  return known ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> pool_reserve(uint64_t pool) {
  return attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
}

uint64_t release_threshold(uint64_t pool) {
  return attribute_of(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD).value_or(0);
}

std::optional<uint64_t> graph_reserve(const Device& device) {
  uint64_t bytes = 0;
  const bool known =
      ask::cuDeviceGetGraphMemAttribute(device.ordinal, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
  return known ? std::optional(bytes) : std::nullopt;
}

std::optional<int> exchange_capture_mode(CUstreamCaptureMode mode) {
  return ask::cuThreadExchangeStreamCaptureMode(&mode) ? std::optional<int>(mode) : std::nullopt;
}

}  // namespace

constinit const device::Backend kBackend{
    .vendor = trace::Vendor::Cuda,
    .api = kCuda,
    .describe = describe,
    .free_bytes = free_bytes,
    .processes = nvml::processes,
    .current_device = current_device,
    .current_context = [] { return number(current_context()); },
    .device_holding = device_holding,
    .current_pool = current_pool,
    .pool_reserve = pool_reserve,
    .release_threshold = release_threshold,
    .graph_reserve = graph_reserve,
    .relax_capture_mode = [] { return exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED); },
    .restore_capture_mode = [](int mode) { exchange_capture_mode(static_cast<CUstreamCaptureMode>(mode)); },
};

}  // namespace vramtrace::interpose::cuda
