#include "interpose/cuda/nvml.h"

#include <dlfcn.h>
#include <nvml.h>

#include <string>

namespace vramtrace::interpose::cuda::nvml {
namespace {

constexpr Api kNvml{.library = "libnvidia-ml.so", .bit = 0, .not_initialised = NVML_ERROR_UNINITIALIZED};

VRAMTRACE_QUERY(kNvml, nvmlInit_v2);
VRAMTRACE_QUERY(kNvml, nvmlDeviceGetHandleByUUID);
VRAMTRACE_QUERY(kNvml, nvmlDeviceGetMemoryInfo);
VRAMTRACE_QUERY(kNvml, nvmlDeviceGetComputeRunningProcesses_v3);

struct State {
  std::atomic<bool> tried{false};
  std::atomic<bool> ready{false};
  std::array<std::atomic<nvmlDevice_t>, kMaxDevices> handles{};
  std::array<std::atomic<bool>, kMaxDevices> missing{};
};

nvmlDevice_t handle_of(const Device& device) {
  auto& state = per_process<State>();
  nvmlDevice_t handle = state.handles[device.ordinal];
  if (handle != nullptr || !state.ready || state.missing[device.ordinal]) return handle;
  for (const std::string prefix : {"GPU-", "MIG-"}) {
    if (nvmlDeviceGetHandleByUUID((prefix + device.uuid.data()).c_str(), &handle))
      return state.handles[device.ordinal] = handle;
  }
  state.missing[device.ordinal] = true;
  return nullptr;
}

}  // namespace

void load() {
  auto& state = per_process<State>();
  if (state.tried.exchange(true)) return;
  // The real cuInit, which has just run, loads libraries too, so no message of the program's is lost here.
  if (dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL) == nullptr) dlerror();
  state.ready = nvmlInit_v2();
}

std::optional<uint64_t> free_bytes(const Device& device) {
  nvmlDevice_t handle = handle_of(device);
  nvmlMemory_t memory{};
  if (handle == nullptr || !nvmlDeviceGetMemoryInfo(handle, &memory)) return std::nullopt;
  return memory.free;
}

std::vector<ProcessUse> processes(const Device& device) {
  constexpr unsigned kMostProcesses = 256;
  nvmlDevice_t handle = handle_of(device);
  std::vector<nvmlProcessInfo_t> listed(kMostProcesses);
  unsigned count = kMostProcesses;
  if (handle == nullptr || !nvmlDeviceGetComputeRunningProcesses_v3(handle, &count, listed.data())) return {};
  listed.resize(count);
  std::vector<ProcessUse> uses;
  for (const nvmlProcessInfo_t& process : listed) {
    if (process.usedGpuMemory != static_cast<uint64_t>(NVML_VALUE_NOT_AVAILABLE))
      uses.push_back({process.pid, process.usedGpuMemory});
  }
  return uses;
}

}  // namespace vramtrace::interpose::cuda::nvml
