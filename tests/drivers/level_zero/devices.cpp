// Devices, their free memory, and the objects that a SYCL runtime makes without using memory.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/drivers/level_zero/driver.h"

namespace sim::ze {
namespace {

struct Machine {
  Machine() {
    const uint64_t tiles = number_setting("SIM_ZE_TILES", 0);
    for (int number = 0; number < device_count(); ++number) roots.push_back(add(capacity(), nullptr));
    for (Device* root : roots) {
      while (root->tiles.size() < tiles) root->tiles.push_back(add(capacity() / tiles, root));
    }
  }

  Device* add(uint64_t bytes, Device* parent) {
    return &all.emplace_back(Device{static_cast<int>(all.size()), bytes, 0, parent});
  }

  std::deque<Device> all;
  std::vector<Device*> roots;
  bool offers_usable_size = number_setting("SIM_ZE_USABLE_SIZE", 0) != 0;
  bool sysman_by_variable = number_setting("ZES_ENABLE_SYSMAN", 0) != 0;
  bool sysman_by_call = false;
};

Machine& machine() { return global<Machine>(); }

template <class Item, class Fill>
void list(uint32_t* count, Item* items, size_t available, Fill fill) {
  require(count != nullptr, ZE_RESULT_ERROR_INVALID_NULL_POINTER);
  if (*count == 0 || items == nullptr) {
    *count = available;
    return;
  }
  *count = std::min<size_t>(*count, available);
  for (uint32_t index = 0; index < *count; ++index) fill(items[index], index);
}

template <class Handle, class Object>
void list_handles(uint32_t* count, Handle* handles, const std::vector<Object*>& objects) {
  list(count, handles, objects.size(),
       [&](Handle& handle, uint32_t index) { handle = reinterpret_cast<Handle>(objects[index]); });
}

std::vector<Device*> modules_of(Device& device) {
  return device.tiles.empty() ? std::vector{&device} : device.tiles;
}

uint32_t tile_number(const Device& device) {
  return device.parent != nullptr ? device.number - device.parent->tiles[0]->number : 0;
}

void get_drivers(uint32_t* count, ze_driver_handle_t* drivers) {
  list_handles(count, drivers, std::vector{&machine()});
}

void get_version(ze_driver_handle_t /*driver*/, ze_api_version_t* version) { *version = ZE_API_VERSION_1_3; }

void get_driver_properties(ze_driver_handle_t /*driver*/, ze_driver_properties_t* properties) {
  properties->uuid = {{1}};
  properties->driverVersion = 0x0103'7800;
}

void get_extensions(ze_driver_handle_t /*driver*/, uint32_t* count,
                    ze_driver_extension_properties_t* extensions) {
  list(count, extensions, machine().offers_usable_size ? 1 : 0, [](auto& extension, uint32_t /*index*/) {
    extension = {{}, ZE_MAKE_VERSION(1, 0)};
    spec::kUsableSizeExtension.copy(extension.name, sizeof extension.name - 1);
  });
}

constexpr auto unsupported = [](auto... /*arguments*/) {
  require(false, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
};

void get_devices(ze_driver_handle_t /*driver*/, uint32_t* count, ze_device_handle_t* devices) {
  list_handles(count, devices, machine().roots);
}

void get_tiles(ze_device_handle_t device, uint32_t* count, ze_device_handle_t* tiles) {
  list_handles(count, tiles, device_of(device).tiles);
}

void get_properties(ze_device_handle_t handle, ze_device_properties_t* properties) {
  const Device& device = device_of(handle);
  *properties = {.stype = properties->stype,
                 .pNext = properties->pNext,
                 .type = ZE_DEVICE_TYPE_GPU,
                 .vendorId = 0x8086,
                 .deviceId = 0x0bd5,
                 .flags = device.parent != nullptr ? uint32_t{ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE} : 0,
                 .subdeviceId = tile_number(device),
                 .maxMemAllocSize = device.largest_request(),
                 .timerResolution = 1};
  std::ranges::copy(device_uuid(0x80 + device.number), properties->uuid.id);
  std::snprintf(properties->name, sizeof properties->name, "Simulated Max GPU");
  auto* const usable =
      static_cast<spec::UsableSize*>(spec::find_in_chain(properties->pNext, spec::UsableSize::kType));
  if (usable != nullptr && machine().offers_usable_size) usable->bytes = device.free();
}

void get_memories(ze_device_handle_t device, uint32_t* count, ze_device_memory_properties_t* memories) {
  const std::vector<Device*> modules = modules_of(device_of(device));
  list(count, memories, modules.size(),
       [&](auto& memory, uint32_t index) { memory.totalSize = modules[index]->capacity; });
}

void get_access(ze_device_handle_t /*device*/, ze_device_memory_access_properties_t* access) {
  access->hostAllocCapabilities = access->deviceAllocCapabilities =
      access->sharedSingleDeviceAllocCapabilities =
          ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
}

void get_queue_groups(ze_device_handle_t /*device*/, uint32_t* count,
                      ze_command_queue_group_properties_t* groups) {
  list(count, groups, 1, [](auto& group, uint32_t /*index*/) {
    group.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    group.maxMemoryFillPatternSize = 128;
    group.numQueues = 1;
  });
}

constexpr auto create_module = [](auto /*context*/, auto /*device*/, auto /*image*/,
                                  ze_module_handle_t* module, auto /*log*/) { make_handle(module); };

void start_sysman(uint32_t /*flags*/) {
  require(!machine().sysman_by_variable, ZE_RESULT_ERROR_UNINITIALIZED);
  machine().sysman_by_call = true;
}

void get_by_uuid(zes_driver_handle_t /*driver*/, ze_device_uuid_t uuid, zes_device_handle_t* handle,
                 ze_bool_t* on_tile, uint32_t* tile) {
  require(machine().sysman_by_call, ZE_RESULT_ERROR_UNINITIALIZED);
  Device& device = machine().all.at(uuid.id[ZE_MAX_DEVICE_UUID_SIZE - 1] - 0x80);
  *handle = reinterpret_cast<zes_device_handle_t>(device.parent != nullptr ? device.parent : &device);
  *on_tile = device.parent != nullptr;
  *tile = tile_number(device);
}

void get_modules(zes_device_handle_t device, uint32_t* count, zes_mem_handle_t* modules) {
  require(machine().sysman_by_variable || machine().sysman_by_call, ZE_RESULT_ERROR_UNINITIALIZED);
  list_handles(count, modules, modules_of(device_of(device)));
}

void get_module_properties(zes_mem_handle_t module, zes_mem_properties_t* properties) {
  properties->location = ZES_MEM_LOC_DEVICE;
  properties->onSubdevice = device_of(module).parent != nullptr;
  properties->subdeviceId = tile_number(device_of(module));
  properties->physicalSize = device_of(module).capacity;
}

void get_module_state(zes_mem_handle_t module, zes_mem_state_t* state) {
  state->size = device_of(module).capacity;
  state->free = device_of(module).free();
}

}  // namespace

// A device's own allocations are spread evenly over its tiles.
uint64_t Device::free() const {
  uint64_t taken = used + (parent != nullptr ? (parent->used + other_process_bytes()) / parent->tiles.size()
                                             : other_process_bytes());
  for (const Device* tile : tiles) taken += tile->used;
  return capacity - std::min(capacity, taken);
}

SIM_ZE_TABLE(zeGetGlobalProcAddrTable, ze_global_dditable_t) { SIM_ZE(ze, Init, succeed); }

SIM_ZE_TABLE(zeGetDriverProcAddrTable, ze_driver_dditable_t) {
  SIM_ZE(zeDriver, Get, get_drivers);
  SIM_ZE(zeDriver, GetApiVersion, get_version);
  SIM_ZE(zeDriver, GetProperties, get_driver_properties);
  SIM_ZE(zeDriver, GetExtensionProperties, get_extensions);
  SIM_ZE(zeDriver, GetExtensionFunctionAddress, unsupported);
}

SIM_ZE_TABLE(zeGetDeviceProcAddrTable, ze_device_dditable_t) {
  SIM_ZE(zeDevice, Get, get_devices);
  SIM_ZE(zeDevice, GetSubDevices, get_tiles);
  SIM_ZE(zeDevice, GetProperties, get_properties);
  SIM_ZE(zeDevice, GetMemoryProperties, get_memories);
  SIM_ZE(zeDevice, GetMemoryAccessProperties, get_access);
  SIM_ZE(zeDevice, GetCommandQueueGroupProperties, get_queue_groups);
}

SIM_ZE_TABLE(zeGetCommandListProcAddrTable, ze_command_list_dditable_t) {
  SIM_ZE(zeCommandList, CreateImmediate, create);
  SIM_ZE(zeCommandList, Destroy, succeed);
  SIM_ZE(zeCommandList, AppendMemAdvise, succeed);
  SIM_ZE(zeCommandList, AppendMemoryPrefetch, succeed);
}

SIM_ZE_TABLE(zeGetEventPoolProcAddrTable, ze_event_pool_dditable_t) {
  SIM_ZE(zeEventPool, Create, create);
  SIM_ZE(zeEventPool, Destroy, succeed);
}

SIM_ZE_TABLE(zeGetEventProcAddrTable, ze_event_dditable_t) {
  SIM_ZE(zeEvent, Create, create);
  SIM_ZE(zeEvent, Destroy, succeed);
}

SIM_ZE_TABLE(zeGetModuleProcAddrTable, ze_module_dditable_t) {
  SIM_ZE(zeModule, Create, create_module);
  SIM_ZE(zeModule, Destroy, succeed);
}

SIM_ZE_TABLE(zesGetDeviceProcAddrTable, zes_device_dditable_t) {
  SIM_ZE(zesDevice, EnumMemoryModules, get_modules);
}

SIM_ZE_TABLE(zesGetMemoryProcAddrTable, zes_memory_dditable_t) {
  SIM_ZE(zesMemory, GetProperties, get_module_properties);
  SIM_ZE(zesMemory, GetState, get_module_state);
}

// Tables and entries that are newer than the oldest headers.
struct SysmanGlobalTable {
  spec::Init* pfnInit;
};
struct SysmanDriverTable {
  std::array<void*, 2> event_functions;
  spec::DriverGet* pfnGet;
};
struct SysmanDriverExpTable {
  spec::DeviceByUuid* pfnGetDeviceByUuidExp;
};

SIM_ZE_TABLE(zesGetGlobalProcAddrTable, SysmanGlobalTable) { SIM_ZE(zes, Init, start_sysman); }
SIM_ZE_TABLE(zesGetDriverExpProcAddrTable, SysmanDriverExpTable) {
  SIM_ZE(zesDriver, GetDeviceByUuidExp, get_by_uuid);
}
SIM_ZE_TABLE(zesGetDriverProcAddrTable, SysmanDriverTable) {
  if (version >= ZE_MAKE_VERSION(1, 5)) SIM_ZE(zesDriver, Get, get_drivers);
}

}  // namespace sim::ze
