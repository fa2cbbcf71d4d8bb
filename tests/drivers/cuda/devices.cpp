// Initialisation, the devices, and how much of each is taken.
#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <cstring>

#include <thread>

#include "tests/drivers/cuda/driver.h"
#include "tests/drivers/cuda/extras.h"

namespace sim {
namespace {

// cuMemGetInfo counts this much more as used than NVML does.
constexpr uint64_t kDriverReserve = 8 * kMiB;
// The least that a call lasts when it takes memory. A tracer may skip its reading after a faster one.
constexpr std::chrono::microseconds kTimeToTakeMemory{36};

enum class Stage { kFresh, kReady, kForked };
std::atomic<Stage> stage = Stage::kFresh;

struct Devices {
  uint64_t free_bytes(CUdevice device) const {
    return total - std::min(total, taken_by_others + footprints[device]);
  }

  const uint64_t total = capacity();
  const uint64_t taken_by_others = kDriverReserve + other_process_bytes();
  std::vector<uint64_t> footprints = std::vector<uint64_t>(device_count());
};

void initialise(unsigned flags) {
  require(flags == 0, CUDA_ERROR_INVALID_VALUE);
  require(stage != Stage::kForked, CUDA_ERROR_NOT_INITIALIZED);
  require(!global<Devices>().footprints.empty(), CUDA_ERROR_NO_DEVICE);
  if (stage.exchange(Stage::kReady) == Stage::kFresh) {
    pthread_atfork(nullptr, nullptr, [] { stage = Stage::kForked; });
    dlerror();  // The real one loads libraries here, which drops a pending message.
  }
}

template <class Size>
Size clamped(uint64_t bytes) {
  return static_cast<Size>(std::min<uint64_t>(bytes, ~Size{0}));
}

void get_device(CUdevice* device, int ordinal) { checked(device) = checked_device(ordinal); }

void get_device_count(int* count) { checked(count) = static_cast<int>(global<Devices>().footprints.size()); }

void get_device_name(char* name, int length, CUdevice device) {
  checked_device(device);
  std::snprintf(&checked(name), length, "Simulated GPU");
}

void get_uuid(CUuuid* uuid, CUdevice device) {
  std::memcpy(checked(uuid).bytes, device_uuid(checked_device(device)).data(), sizeof(CUuuid));
}

template <class Size>
void get_total_memory(Size* bytes, CUdevice device) {
  checked_device(device);
  checked(bytes) = clamped<Size>(global<Devices>().total);
}

template <class Size>
void get_memory_info(Size* free, Size* total) {
  const CUdevice device = current_context().device;
  if (free != nullptr) *free = clamped<Size>(global<Devices>().free_bytes(device));
  if (total != nullptr) get_total_memory(total, device);
}

void get_error_name(CUresult error, const char** name) {
  checked(name) = [&]() -> const char* {
    switch (error) {
      case CUDA_SUCCESS: return "CUDA_SUCCESS";
      case CUDA_ERROR_INVALID_VALUE: return "CUDA_ERROR_INVALID_VALUE";
      case CUDA_ERROR_OUT_OF_MEMORY: return "CUDA_ERROR_OUT_OF_MEMORY";
      case CUDA_ERROR_NOT_INITIALIZED: return "CUDA_ERROR_NOT_INITIALIZED";
      case CUDA_ERROR_NO_DEVICE: return "CUDA_ERROR_NO_DEVICE";
      case CUDA_ERROR_INVALID_CONTEXT: return "CUDA_ERROR_INVALID_CONTEXT";
      default: return "CUDA_ERROR_UNKNOWN";
    }
  }();
}

}  // namespace

// "Not supported" stands for a function that the driver lacks, which a real driver could not log.
template <>
CUresult logged(const char* name, CUresult failure) {
  const char* const log = std::getenv("CUDA_LOG_FILE");
  if (log != nullptr && std::string_view(log) == "stderr" && driver_version() >= 12090 &&
      failure != CUDA_ERROR_NOT_INITIALIZED && failure != CUDA_ERROR_NOT_SUPPORTED)
    std::fprintf(stderr, "[CUDA][E] Returning %d from %s\n", failure, name);
  return failure;
}

Unlocked::Unlocked() { require(stage == Stage::kReady, CUDA_ERROR_NOT_INITIALIZED); }

std::mutex& driver_mutex() { return global<std::mutex>(); }

CUdevice checked_device(CUdevice device) {
  require(static_cast<size_t>(device) < global<Devices>().footprints.size(), CUDA_ERROR_INVALID_DEVICE);
  return device;
}

void Holding::grow_to(uint64_t bytes) {
  if (bytes <= bytes_) return;
  auto& devices = global<Devices>();
  const uint64_t growth = round_up(bytes, step_) - bytes_;
  require(bytes <= devices.total && growth <= devices.free_bytes(device_), CUDA_ERROR_OUT_OF_MEMORY);
  devices.footprints[device_] += growth;
  bytes_ += growth;
  const auto done = std::chrono::steady_clock::now() + kTimeToTakeMemory;
  while (std::chrono::steady_clock::now() < done) {
  }
}

void Holding::shrink_to(uint64_t bytes) noexcept {
  if (bytes >= bytes_) return;
  const uint64_t kept = round_up(bytes, step_);
  global<Devices>().footprints[device_] -= bytes_.exchange(kept) - kept;
}

void page_if_tight(CUdevice device) {
  static const uint64_t tight_below = number_setting("SIM_PAGING_BELOW", 0);
  if (global<Devices>().free_bytes(device) >= tight_below) return;
  take_host_memory(32 * kMiB);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

void Holding::resize(uint64_t bytes) {
  grow_to(bytes);
  shrink_to(bytes);
}

}  // namespace sim

size_t simFootprint(int device) {
  if (sim::stage != sim::Stage::kReady) return 0;
  const std::lock_guard lock(sim::driver_mutex());
  return sim::global<sim::Devices>().footprints[device];
}

SIM_CUDA(Unguarded, cuInit, 2000, 1, initialise)
SIM_CUDA(Unguarded, cuGetErrorName, 6000, 2, get_error_name)
SIM_CUDA(Unguarded, cuGetErrorString, 6000, 2, get_error_name)
SIM_CUDA(Unlocked, cuDeviceGet, 2000, 2, get_device)
SIM_CUDA(Unlocked, cuDeviceGetCount, 2000, 1, get_device_count)
SIM_CUDA(Unlocked, cuDeviceGetName, 2000, 3, get_device_name)
SIM_CUDA(Unlocked, cuDeviceGetUuid, 9020, 2, get_uuid)
SIM_CUDA(Unlocked, cuDeviceGetUuid_v2, 11040, 2, get_uuid)
SIM_CUDA(Unlocked, cuDeviceTotalMem, 2000, 2, get_total_memory)
SIM_CUDA(Unlocked, cuDeviceTotalMem_v2, 3020, 2, get_total_memory)
SIM_CUDA(Locked, cuMemGetInfo, 2000, 2, get_memory_info)
SIM_CUDA(Locked, cuMemGetInfo_v2, 3020, 2, get_memory_info)
