// PyTorch's caching allocator tells its profiler about every tensor, whether or not one is running, through
// two functions of libc10. It holds its own lock meanwhile, and usually not the GIL.
#include "interpose/loader/hook.h"
#include "interpose/pools/blocks.h"
#include "interpose/pools/pytorch/slack.h"
#include "interpose/pools/pytorch/tensors.h"

namespace vramtrace::interpose::pools::pytorch {

// With the cudaMallocAsync back end it reports no tensor, so the reader needs the name of its binary.
VRAMTRACE_POOL(pool, .name = "PyTorch", .binary = "libc10_cuda.so", .attach = hook_allocator);

namespace {

// This is laid out like c10::Device.
struct TensorDevice {
  int8_t type;
  int8_t index;
};

using ReportUsage = void(void*, int64_t, size_t, size_t, TensorDevice);
using ReportFailure = void(int64_t, size_t, size_t, TensorDevice);

Place place_of(TensorDevice device) { return {trace::Vendor::Cuda, device.index}; }

// A free is reported with a negative size.
constexpr auto report_usage = [](const Entry& entry, ReportUsage* real, void* address, int64_t bytes,
                                 size_t allocated, size_t reserved, TensorDevice device) {
  if (device.type == kCudaType) [[likely]] {
    if (bytes > 0) {
      report_taken(pool, entry.frame, place_of(device), address, bytes, [&](trace::Acquire& record) {
        record.slack = slack_of(static_cast<uint8_t>(device.index),
                                {bytes, static_cast<int64_t>(allocated), static_cast<int64_t>(reserved)});
        if (is_tracking.load(std::memory_order_relaxed)) add_tracked_details(record);
        describe_tensor(record);
      });
    } else {
      report_freed(pool, entry.frame, address,
                   is_tracking.load(std::memory_order_relaxed) && is_free_delayed(address));
    }
  }
  real(address, bytes, allocated, reserved, device);
};

void report_failure(const Entry& entry, ReportFailure* real, int64_t bytes, size_t allocated, size_t reserved,
                    TensorDevice device) {
  if (device.type == kCudaType) {
    report_refused(pool, entry.frame, place_of(device), bytes, [](trace::Acquire& record) {
      if (is_tracking) add_tracked_details(record);
      describe_tensor(record);
    });
  }
  real(bytes, allocated, reserved, device);
}

}  // namespace

VRAMTRACE_HOOK_WITH(FlatThunks, kTorch, _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE, ReportUsage,
                    report_usage);
VRAMTRACE_RAW_HOOK(kTorch, _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE, ReportFailure,
                   report_failure);

}  // namespace vramtrace::interpose::pools::pytorch
