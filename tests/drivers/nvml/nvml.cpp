// The simulated NVML. It reads this process's footprint from the simulated libcuda, if that was loaded first.
#include <dlfcn.h>
#include <nvml.h>
#include <unistd.h>

#include <atomic>

#include "tests/drivers/common/export.h"
#include "tests/drivers/common/settings.h"
#include "tests/drivers/cuda/extras.h"

struct nvmlDevice_st {
  int ordinal;
};

namespace sim {
namespace {

// Both lie above the largest pid that Linux gives out.
constexpr unsigned kOtherPid = 5'000'001;
constexpr unsigned kPidOutsideContainer = 5'000'002;

std::atomic<int> users = 0;

struct Initialised {
  Initialised() { require(users > 0, NVML_ERROR_UNINITIALIZED); }
};

struct Devices : std::vector<nvmlDevice_st> {
  Devices() {
    for (int ordinal = 0; ordinal < device_count(); ++ordinal) push_back({ordinal});
  }
};

std::string uuid_text(int ordinal) {
  std::string text = "GPU";
  const auto uuid = device_uuid(ordinal);
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    for (const int digit : {uuid[i] / 16, uuid[i] % 16}) text += "0123456789abcdef"[digit];
  }
  return text;
}

using Query = std::atomic<size_t (*)(int)>;
Query footprint = nullptr;
Query managed_pages = nullptr;

uint64_t ask(const Query& query, nvmlDevice_t device) {
  require(device != nullptr, NVML_ERROR_INVALID_ARGUMENT);
  return query != nullptr ? query.load()(device->ordinal) : 0;
}

// Later calls stay out of the loader, so they leave a pending dlerror alone.
void initialise() {
  ++users;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return;
  footprint = reinterpret_cast<decltype(&simFootprint)>(dlsym(driver, "simFootprint"));
  managed_pages = reinterpret_cast<decltype(&simManagedPages)>(dlsym(driver, "simManagedPages"));
}

void shut_down() { --users; }

void find_by_uuid(const char* uuid, nvmlDevice_t* handle) {
  require(uuid != nullptr && handle != nullptr, NVML_ERROR_INVALID_ARGUMENT);
  for (nvmlDevice_st& device : global<Devices>()) {
    if (uuid_text(device.ordinal) != uuid) continue;
    *handle = &device;
    return;
  }
  throw Failure{NVML_ERROR_NOT_FOUND};
}

void get_memory(nvmlDevice_t device, nvmlMemory_t* memory) {
  require(memory != nullptr, NVML_ERROR_INVALID_ARGUMENT);
  memory->total = capacity();
  memory->used = ask(footprint, device) + other_process_bytes();
  memory->free = memory->total - memory->used;
}

void get_processes(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* processes) {
  require(count != nullptr, NVML_ERROR_INVALID_ARGUMENT);
  const unsigned own_pid = number_setting("SIM_NVML_HIDE_PID", 0) != 0 ? kPidOutsideContainer : getpid();
  // Managed pages count for the device, but for no process.
  const uint64_t own_bytes = ask(footprint, device) - ask(managed_pages, device);
  std::vector<nvmlProcessInfo_t> running = {{kOtherPid, other_process_bytes(), ~0U, ~0U},
                                            {own_pid, own_bytes, ~0U, ~0U}};
  std::erase_if(running, [](const auto& process) { return process.usedGpuMemory == 0; });
  const unsigned room = processes != nullptr ? *count : 0;
  *count = running.size();
  require(running.size() <= room, NVML_ERROR_INSUFFICIENT_SIZE);
  std::copy(running.begin(), running.end(), processes);
}

}  // namespace
}  // namespace sim

#define SIM_NVML(Guard, name, arity, body) \
  SIM_EXPORT(NVML_ERROR_NOT_SUPPORTED, ::sim::Guard, name, arity, ::sim::body)

SIM_NVML(Unguarded, nvmlInit_v2, 0, initialise)
SIM_NVML(Initialised, nvmlShutdown, 0, shut_down)
SIM_NVML(Initialised, nvmlDeviceGetHandleByUUID, 2, find_by_uuid)
SIM_NVML(Initialised, nvmlDeviceGetMemoryInfo, 2, get_memory)
SIM_NVML(Initialised, nvmlDeviceGetComputeRunningProcesses_v3, 3, get_processes)
