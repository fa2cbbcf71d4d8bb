// The parts of the specification that older headers lack. Types and constants have names of their own, so
// that newer headers do not clash with them.
#pragma once

#include <level_zero/ze_api.h>
#include <level_zero/zes_api.h>

#include <string_view>

namespace vramtrace::level_zero_spec {

constexpr uint32_t kPitchedImageType = 0x2001f;
constexpr uint32_t kMappedSystemMemoryType = 0x20037;
constexpr uint32_t kPhysicalMemoryOnHost = 1 << 1;

constexpr std::string_view kUsableSizeExtension = "ZE_extension_device_usablemem_size_properties";
struct UsableSize {
  static constexpr uint32_t kType = 0x20041;

  uint32_t type = kType;
  void* next = nullptr;
  uint64_t bytes = UINT64_MAX;  // A driver that does not know the structure leaves this.
};

using Init = ze_result_t(uint32_t flags);
using InitDrivers = ze_result_t(uint32_t* count, ze_driver_handle_t* drivers, void* description);
using DriverGet = ze_result_t(uint32_t* count, zes_driver_handle_t* drivers);
using DeviceByUuid = ze_result_t(zes_driver_handle_t driver, ze_device_uuid_t uuid,
                                 zes_device_handle_t* device, ze_bool_t* on_tile, uint32_t* tile);
using DeviceOfList = ze_result_t(ze_command_list_handle_t list, ze_device_handle_t* device);
using IpcHandleWithProperties = ze_result_t(ze_context_handle_t context, const void* address, void* next,
                                            ze_ipc_mem_handle_t* handle);

// The structure of that type in a `pNext` chain, or null.
inline void* find_in_chain(const void* next, uint32_t type) {
  struct Link {
    uint32_t type;
    Link* next;
  };
  auto* link = static_cast<Link*>(const_cast<void*>(next));
  while (link != nullptr && link->type != type) link = link->next;
  return link;
}

}  // namespace vramtrace::level_zero_spec
