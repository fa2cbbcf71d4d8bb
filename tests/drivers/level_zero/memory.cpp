// Allocations of every kind, and their residency.
#include <sys/mman.h>

#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "tests/drivers/level_zero/driver.h"

namespace sim::ze {
namespace {

struct Block {
  ze_context_handle_t context = nullptr;
  ze_memory_type_t type = ZE_MEMORY_TYPE_UNKNOWN;
  uint64_t bytes = 0;
  Device* device = nullptr;
  bool is_resident = false;
};

// Images and physical memory get addresses too, which serve as their handles.
using Blocks = std::map<const void*, Block>;

Blocks::value_type& block_at(const void* address) {
  auto after = global<Blocks>().upper_bound(address);
  require(after != global<Blocks>().begin(), ZE_RESULT_ERROR_INVALID_ARGUMENT);
  auto& found = *--after;
  require(address < static_cast<const char*>(found.first) + found.second.bytes,
          ZE_RESULT_ERROR_INVALID_ARGUMENT);
  return found;
}

void back(Block& block) {
  if (block.is_resident || block.type != ZE_MEMORY_TYPE_DEVICE) return;
  if (block.bytes > block.device->free()) throw DeviceIsFull{};
  block.device->used += block.bytes;
  block.is_resident = true;
}

void evict(Block& block) {
  if (std::exchange(block.is_resident, false)) block.device->used -= block.bytes;
}

template <class Handle>
void add(Block block, bool backed, Handle* handle) {
  require(handle != nullptr, ZE_RESULT_ERROR_INVALID_NULL_POINTER);
  require(block.bytes != 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  if (backed) back(block);
  const bool on_host = block.type == ZE_MEMORY_TYPE_HOST || block.type == ZE_MEMORY_TYPE_SHARED;
  void* const address = mmap(nullptr, block.bytes, on_host ? PROT_READ | PROT_WRITE : PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(address != MAP_FAILED, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
  global<Blocks>()[address] = block;
  *handle = static_cast<Handle>(address);
}

void remove(const void* address) {
  auto block = global<Blocks>().extract(address);
  require(!block.empty(), ZE_RESULT_ERROR_INVALID_ARGUMENT);
  evict(block.mapped());
  munmap(const_cast<void*>(address), block.mapped().bytes);
}

void allocate_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* description, size_t bytes,
                     size_t /*alignment*/, ze_device_handle_t handle, void** address) {
  require(description != nullptr, ZE_RESULT_ERROR_INVALID_NULL_POINTER);
  const auto has = [&](uint32_t type) { return spec::find_in_chain(description->pNext, type) != nullptr; };
  Device& device = device_of(handle);
  require(bytes <= device.largest_request() || has(ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC),
          ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  const bool backed =
      number_setting("SIM_ZE_LATE_RESIDENCY", 0) == 0 && !has(ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD);
  add({context, ZE_MEMORY_TYPE_DEVICE, bytes, &device}, backed, address);
}

constexpr auto allocate_shared = [](ze_context_handle_t context, auto /*on_device*/, auto /*on_host*/,
                                    size_t bytes, size_t /*alignment*/, ze_device_handle_t device,
                                    void** address) {
  add({context, ZE_MEMORY_TYPE_SHARED, bytes, reinterpret_cast<Device*>(device)}, false, address);
};

constexpr auto allocate_host = [](ze_context_handle_t context, auto /*description*/, size_t bytes,
                                  size_t /*alignment*/, void** address) {
  add({context, ZE_MEMORY_TYPE_HOST, bytes}, false, address);
};

constexpr auto release = [](ze_context_handle_t /*context*/, const void* address, auto... /*bytes*/) {
  remove(address);
};
constexpr auto release_with_policy = [](auto /*context*/, auto /*policy*/, void* address) {
  remove(address);
};

void get_properties(ze_context_handle_t /*context*/, const void* address,
                    ze_memory_allocation_properties_t* properties, ze_device_handle_t* device) {
  const Block& block = block_at(address).second;
  properties->type = block.type;
  properties->pageSize = 64 * kKiB;
  if (device != nullptr) *device = reinterpret_cast<ze_device_handle_t>(block.device);
}

void get_range(ze_context_handle_t /*context*/, const void* address, void** base, size_t* bytes) {
  if (base != nullptr) *base = const_cast<void*>(block_at(address).first);
  if (bytes != nullptr) *bytes = block_at(address).second.bytes;
}

void export_pointer(ze_context_handle_t /*context*/, const void* address, ze_ipc_mem_handle_t* handle) {
  *handle = {};
  std::memcpy(handle->data, &block_at(address).second.bytes, sizeof(uint64_t));
}

void import_pointer(ze_context_handle_t context, ze_device_handle_t device, ze_ipc_mem_handle_t handle,
                    ze_ipc_memory_flags_t /*flags*/, void** address) {
  Block block{context, ZE_MEMORY_TYPE_DEVICE, 0, &device_of(device)};
  std::memcpy(&block.bytes, handle.data, sizeof block.bytes);
  add(block, false, address);
}

template <void (*Change)(Block&)>
constexpr auto change_residency = [](auto /*context*/, auto /*device*/, const void* address,
                                     auto... /*bytes*/) { Change(block_at(address).second); };

void create_physical(ze_context_handle_t context, ze_device_handle_t device,
                     ze_physical_mem_desc_t* description, ze_physical_mem_handle_t* handle) {
  add({context, ZE_MEMORY_TYPE_DEVICE, description->size, &device_of(device)}, true, handle);
}

void reserve(ze_context_handle_t context, const void* /*wanted*/, size_t bytes, void** address) {
  add({context, ZE_MEMORY_TYPE_UNKNOWN, bytes}, false, address);
}

// Every pixel takes 4 bytes.
void create_image(ze_context_handle_t context, ze_device_handle_t device, const ze_image_desc_t* description,
                  ze_image_handle_t* image) {
  add({context, ZE_MEMORY_TYPE_DEVICE, description->width * description->height * 4, &device_of(device)},
      true, image);
}

void get_image_size(ze_image_handle_t image, ze_image_memory_properties_exp_t* properties) {
  properties->size = block_at(image).second.bytes;
}

void destroy_context(ze_context_handle_t context) {
  for (const auto& [address, block] : Blocks(global<Blocks>())) {
    if (block.context == context) remove(address);
  }
}

}  // namespace

void block_before_failing() {
  std::this_thread::sleep_for(std::chrono::milliseconds(number_setting("SIM_ZE_BLOCK_MS", 0)));
}

SIM_ZE_TABLE(zeGetContextProcAddrTable, ze_context_dditable_t) {
  SIM_ZE(zeContext, Create, create);
  SIM_ZE(zeContext, CreateEx, create);
  SIM_ZE(zeContext, Destroy, destroy_context);
  SIM_ZE(zeContext, MakeMemoryResident, change_residency<back>);
  SIM_ZE(zeContext, EvictMemory, change_residency<evict>);
  SIM_ZE(zeContext, MakeImageResident, change_residency<back>);
  SIM_ZE(zeContext, EvictImage, change_residency<evict>);
}

SIM_ZE_TABLE(zeGetMemProcAddrTable, ze_mem_dditable_t) {
  SIM_ZE(zeMem, AllocDevice, allocate_device);
  SIM_ZE(zeMem, AllocShared, allocate_shared);
  SIM_ZE(zeMem, AllocHost, allocate_host);
  SIM_ZE(zeMem, Free, release);
  SIM_ZE(zeMem, FreeExt, release_with_policy);
  SIM_ZE(zeMem, GetAllocProperties, get_properties);
  SIM_ZE(zeMem, GetAddressRange, get_range);
  SIM_ZE(zeMem, GetIpcHandle, export_pointer);
  SIM_ZE(zeMem, OpenIpcHandle, import_pointer);
  SIM_ZE(zeMem, CloseIpcHandle, release);
}

SIM_ZE_TABLE(zeGetPhysicalMemProcAddrTable, ze_physical_mem_dditable_t) {
  SIM_ZE(zePhysicalMem, Create, create_physical);
  SIM_ZE(zePhysicalMem, Destroy, release);
}

SIM_ZE_TABLE(zeGetVirtualMemProcAddrTable, ze_virtual_mem_dditable_t) {
  SIM_ZE(zeVirtualMem, Reserve, reserve);
  SIM_ZE(zeVirtualMem, Free, release);
  SIM_ZE(zeVirtualMem, Map, succeed);
  SIM_ZE(zeVirtualMem, Unmap, succeed);
}

SIM_ZE_TABLE(zeGetImageProcAddrTable, ze_image_dditable_t) {
  SIM_ZE(zeImage, Create, create_image);
  SIM_ZE(zeImage, Destroy, remove);
}

SIM_ZE_TABLE(zeGetImageExpProcAddrTable, ze_image_exp_dditable_t) {
  SIM_ZE(zeImage, GetMemoryPropertiesExp, get_image_size);
}

}  // namespace sim::ze
