// PyTorch's caching allocator tells its profiler about every tensor, whether or not one is running, through
// two functions of libc10. It holds its own lock meanwhile, and usually not the GIL.
#include "interpose/cuda/footprint.h"
#include "interpose/recorder/hook_call.h"

namespace vramtrace::interpose::torch {
namespace {

constexpr Api kTorch{.library = "libc10.so", .bit = 0, .not_initialised = 0};

// c10::Device
struct TensorDevice {
  int8_t type;
  int8_t index;
};
constexpr int8_t kCudaType = 1;

using ReportUsage = void(void*, int64_t, size_t, size_t, TensorDevice);
using ReportFailure = void(int64_t, size_t, size_t, TensorDevice);

template <class Write>
[[gnu::always_inline]] inline void if_on_gpu(TensorDevice place, Write&& write) {
  if (place.type != kCudaType || this_thread.open_apis != 0) return;
  const int saved_errno = errno;
  if (Lane* const lane = this_threads_lane()) write(*lane, cuda::device_at(place.index));
  errno = saved_errno;
}

trace::Acquire tensor(const Entry& entry, Lane& lane, const cuda::Device* device, int64_t bytes) {
  trace::Acquire record;
  record.space = trace::Space::Tensor;
  record.layer = trace::Layer::Tensor;
  record.bytes = number(bytes);
  record.device = cuda::id_of(device);
  record.stack = lane.stack(entry.frame);
  record.start = ticks();
  return record;
}

void report_usage(const Entry& entry, ReportUsage* real, void* address, int64_t bytes, size_t allocated,
                  size_t reserved, TensorDevice place) {
  if_on_gpu(place, [&](Lane& lane, const cuda::Device* device) {
    if (bytes > 0) {
      trace::Acquire record = tensor(entry, lane, device, bytes);
      record.address = number(address);
      lane.append(record);
      lane.tend(record);
      cuda::read_if_due(lane, record.start);
    } else {
      trace::Release record;
      record.space = trace::Space::Tensor;
      record.address = number(address);
      record.start = ticks();
      lane.append(record);
    }
  });
  real(address, bytes, allocated, reserved, place);
}

void report_failure(const Entry& entry, ReportFailure* real, int64_t bytes, size_t allocated, size_t reserved,
                    TensorDevice place) {
  if_on_gpu(place, [&](Lane& lane, cuda::Device* device) {
    cuda::record_failure_evidence(lane, device);
    trace::Acquire record = tensor(entry, lane, device, bytes);
    record.outcome = trace::Outcome::OutOfMemory;
    lane.append(record);
    lane.tend(record);
  });
  real(bytes, allocated, reserved, place);
}

}  // namespace

VRAMTRACE_HOOK_WITH(FlatThunks, kTorch, _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE, ReportUsage,
                    report_usage);
VRAMTRACE_RAW_HOOK(kTorch, _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE, ReportFailure,
                   report_failure);

}  // namespace vramtrace::interpose::torch
