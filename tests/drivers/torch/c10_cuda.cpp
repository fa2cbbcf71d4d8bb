// A caching allocator for one thread and the first device. A segment holds one tensor at a time.
#include <cuda.h>

#include <algorithm>
#include <vector>

#include "tests/drivers/torch/c10.h"

namespace {

constexpr size_t kSegmentStep = size_t{20} << 20;
constexpr c10::Device kGpu{c10::DeviceType::CUDA, 0};

struct Segment {
  CUdeviceptr address;
  size_t bytes;
  int64_t used;
};

std::vector<Segment> segments;
size_t allocated = 0;
size_t reserved = 0;
size_t most_reserved = SIZE_MAX;

void report(const Segment& segment, int64_t bytes) {
  allocated += bytes;
  c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(segment.address), bytes, allocated, reserved,
                                   kGpu);
}

bool add_segment(size_t wanted) {
  Segment segment{0, (wanted + kSegmentStep - 1) / kSegmentStep * kSegmentStep, 0};
  if (reserved + segment.bytes > most_reserved || cuMemAlloc(&segment.address, segment.bytes) != CUDA_SUCCESS)
    return false;
  segments.push_back(segment);
  reserved += segment.bytes;
  return true;
}

}  // namespace

extern "C" {

// Like set_per_process_memory_fraction: a request beyond it fails with no driver call.
void limit_cache(size_t bytes) { most_reserved = bytes; }

void empty_cache() {
  std::erase_if(segments, [](const Segment& segment) {
    if (segment.used != 0 || cuMemFree(segment.address) != CUDA_SUCCESS) return false;
    reserved -= segment.bytes;
    return true;
  });
}

// 0 stands for an OutOfMemoryError. As in PyTorch, the cache is emptied and the driver asked again first.
CUdeviceptr allocate_tensor(size_t bytes) {
  const auto fits = [bytes](const Segment& segment) { return segment.used == 0 && segment.bytes >= bytes; };
  if (std::ranges::none_of(segments, fits) && !add_segment(bytes)) {
    empty_cache();
    if (!add_segment(bytes)) {
      c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(bytes), allocated, reserved, kGpu);
      return 0;
    }
  }
  Segment& segment = *std::ranges::find_if(segments, fits);
  segment.used = static_cast<int64_t>(bytes);
  report(segment, segment.used);
  return segment.address;
}

void free_tensor(CUdeviceptr address) {
  Segment& segment = *std::ranges::find(segments, address, &Segment::address);
  report(segment, -segment.used);
  segment.used = 0;
}

void allocate_cpu_tensor(size_t bytes) {
  static char storage = 0;
  c10::reportMemoryUsageToProfiler(&storage, static_cast<int64_t>(bytes), bytes, 0,
                                   {c10::DeviceType::CPU, -1});
}
}
