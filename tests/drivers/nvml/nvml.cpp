// The simulated NVML. It reads this process's footprint from the simulated libcuda, if that was loaded first.
#include <dlfcn.h>
// Declares every version of a function under its exported name.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "tests/drivers/common/export.h"
#include "tests/drivers/common/settings.h"
#include "tests/drivers/cuda/extras.h"

struct nvmlDevice_st {
  int ordinal;
};

namespace sim {
namespace {

// Both lie above the largest pid that Linux gives out.
constexpr unsigned kPidOutsideContainer = 5'000'000;
constexpr unsigned kFirstOtherPid = 5'000'001;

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

void get_count(unsigned* count) { *count = global<Devices>().size(); }

void find_by_index(unsigned index, nvmlDevice_t* handle) {
  require(index < global<Devices>().size(), NVML_ERROR_INVALID_ARGUMENT);
  *handle = &global<Devices>()[index];
}

// The bus of a device is its ordinal.
void find_by_bus(const char* address, nvmlDevice_t* handle) {
  require(address != nullptr && std::strchr(address, ':') != nullptr, NVML_ERROR_INVALID_ARGUMENT);
  find_by_index(std::strtoul(std::strchr(address, ':') + 1, nullptr, 16), handle);
}

void refuse(auto... /*arguments*/) { throw Failure{NVML_ERROR_NOT_SUPPORTED}; }

void list_nothing(nvmlDevice_t /*device*/, unsigned* count, void* /*entries*/) { *count = 0; }

void get_memory(nvmlDevice_t device, nvmlMemory_t* memory) {
  require(memory != nullptr, NVML_ERROR_INVALID_ARGUMENT);
  memory->total = capacity();
  memory->used = ask(footprint, device) + other_process_bytes();
  memory->free = memory->total - memory->used;
}

constexpr std::string_view kCompute = "compute";
constexpr std::string_view kGraphics = "graphics";
constexpr std::string_view kMps = "mps";

bool is_in(std::string_view list, const char* variable) {
  const std::vector<std::string> lists = list_setting(variable);
  return lists.empty() ? list == kCompute : std::ranges::count(lists, list) != 0;
}

// Read at each call, since a test learns a pid only after it has started the process.
std::vector<unsigned> pids_from_file() {
  const char* path = std::getenv("SIM_NVML_PIDS_FILE");
  std::FILE* const file = path != nullptr ? std::fopen(path, "re") : nullptr;
  if (file == nullptr) return {};
  std::vector<unsigned> pids;
  for (std::array<char, 32> line{}; std::fgets(line.data(), line.size(), file) != nullptr;)
    pids.push_back(std::strtoul(line.data(), nullptr, 10));
  std::fclose(file);
  return pids;
}

std::vector<nvmlProcessInfo_v2_t> processes_in(std::string_view list, nvmlDevice_t device) {
  std::vector<nvmlProcessInfo_v2_t> running;
  const auto add = [&running](unsigned pid, uint64_t bytes) {
    if (bytes != 0) running.push_back({pid, bytes, ~0U, ~0U});
  };
  if (is_in(list, "SIM_NVML_OTHER_LISTS")) {
    const uint64_t others = number_setting("SIM_NVML_OTHER_COUNT", 1);
    for (unsigned other = 0; other < others; ++other)
      add(kFirstOtherPid + other, other_process_bytes() / others);
    for (const unsigned pid : pids_from_file()) add(pid, NVML_VALUE_NOT_AVAILABLE);
  }
  if (!is_in(list, "SIM_NVML_OWN_LISTS")) return running;
  const unsigned pid = number_setting("SIM_NVML_HIDE_PID", 0) != 0 ? kPidOutsideContainer : getpid();
  // Managed pages count for the device, but for no process.
  const uint64_t bytes = ask(footprint, device) - ask(managed_pages, device);
  // Before its first context, an MPS client is listed with nothing, and a process that draws with its window.
  if (bytes != 0 || list != kCompute)
    running.push_back({pid, std::max(bytes, list == kGraphics ? kMiB : 0), ~0U, ~0U});
  return running;
}

template <const std::string_view& kList>
void get_processes(nvmlDevice_t device, unsigned* count, void* entries,
                   size_t entry_bytes = sizeof(nvmlProcessInfo_v2_t)) {
  require(count != nullptr, NVML_ERROR_INVALID_ARGUMENT);
  const std::vector<nvmlProcessInfo_v2_t> running = processes_in(kList, device);
  const unsigned room = entries != nullptr ? *count : 0;
  *count = running.size();
  require(running.size() <= room, NVML_ERROR_INSUFFICIENT_SIZE);
  for (size_t index = 0; index < running.size(); ++index)
    std::memcpy(static_cast<char*>(entries) + index * entry_bytes, &running[index], sizeof running[index]);
}

void get_compute_processes_v3(nvmlDevice_t device, unsigned* count, void* entries) {
  get_processes<kCompute>(device, count, entries,
                          number_setting("SIM_NVML_V3_ENTRY", sizeof(nvmlProcessInfo_t)));
}

}  // namespace
}  // namespace sim

#define SIM_NVML(Guard, name, arity, body) \
  SIM_EXPORT(NVML_ERROR_NOT_SUPPORTED, ::sim::Guard, name, arity, ::sim::body)

SIM_NVML(Unguarded, nvmlInit_v2, 0, initialise)
SIM_NVML(Initialised, nvmlShutdown, 0, shut_down)
SIM_NVML(Initialised, nvmlDeviceGetHandleByUUID, 2, find_by_uuid)
SIM_NVML(Initialised, nvmlDeviceGetMemoryInfo, 2, get_memory)
SIM_NVML(Initialised, nvmlDeviceGetCount_v2, 1, get_count)
SIM_NVML(Initialised, nvmlDeviceGetHandleByIndex_v2, 2, find_by_index)
SIM_NVML(Initialised, nvmlDeviceGetComputeRunningProcesses_v2, 3, get_processes<sim::kCompute>)
SIM_NVML(Initialised, nvmlDeviceGetComputeRunningProcesses_v3, 3, get_compute_processes_v3)
SIM_NVML(Initialised, nvmlDeviceGetGraphicsRunningProcesses_v2, 3, get_processes<sim::kGraphics>)
SIM_NVML(Initialised, nvmlDeviceGetMPSComputeRunningProcesses_v2, 3, get_processes<sim::kMps>)
// PyTorch does not start without these.
SIM_NVML(Initialised, nvmlDeviceGetHandleByPciBusId_v2, 2, find_by_bus)
SIM_NVML(Initialised, nvmlDeviceGetComputeRunningProcesses, 3, list_nothing)
SIM_NVML(Initialised, nvmlDeviceGetNvLinkRemoteDeviceType, 3, refuse)
SIM_NVML(Initialised, nvmlDeviceGetNvLinkRemotePciInfo_v2, 3, refuse)
SIM_NVML(Initialised, nvmlDeviceGetGpuFabricInfoV, 2, refuse)
SIM_NVML(Unguarded, nvmlSystemGetCudaDriverVersion_v2, 1, refuse)
