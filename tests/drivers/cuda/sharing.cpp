// Memory that another process or API owns. Handles describe themselves, so processes need no common state.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "tests/drivers/cuda/addresses.h"
#include "tests/drivers/cuda/arrays.h"

namespace sim {
namespace {

struct SharedMemory {
  uint64_t process;
  uint64_t start;
  uint64_t bytes;
};

struct IpcMapping : Range {};

struct ExternalMemory : Object {
  explicit ExternalMemory(uint64_t length) : bytes(length) {}
  uint64_t bytes;
};

void describe(auto* handle, uint64_t start, uint64_t bytes) {
  const SharedMemory shared{static_cast<uint64_t>(getpid()), start, bytes};
  checked(handle) = {};
  std::memcpy(handle->reserved, &shared, sizeof shared);
}

template <class Base>
void open_shared(CUdeviceptr* address, const auto& handle) {
  SharedMemory shared{};
  std::memcpy(&shared, handle.reserved, sizeof shared);
  require(address != nullptr && shared.bytes > 0, CUDA_ERROR_INVALID_VALUE);
  require(shared.process != static_cast<uint64_t>(getpid()), CUDA_ERROR_INVALID_CONTEXT);
  *address = create_range<Window<Base>>(&current_context(), shared.bytes);
}

void get_ipc_handle(CUipcMemHandle* handle, CUdeviceptr address) {
  const auto& allocation = range_holding<Allocation>(address, 1);
  describe(handle, allocation.start, allocation.bytes);
}

void open_ipc_handle(CUdeviceptr* address, const CUipcMemHandle& handle, unsigned /*flags*/) {
  open_shared<IpcMapping>(address, handle);
}

// Only the addresses matter to an importer, so every shared pool allocation spans one page.
void export_pool_pointer(CUmemPoolPtrExportData* handle, CUdeviceptr address) {
  describe(handle, address, kPage);
}

void import_pool_pointer(CUdeviceptr* address, CUmemoryPool /*pool*/, const CUmemPoolPtrExportData* handle) {
  open_shared<Allocation>(address, checked(handle));
}

void export_pool(void* shared, auto... /*pool*/) {
  checked(static_cast<int*>(shared)) = memfd_create("sim-pool", 0);
}

void import_external(CUexternalMemory* handle, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC* description) {
  create_object<ExternalMemory>(handle, &current_context(), checked(description).size);
}

void map_external_buffer(CUdeviceptr* address, CUexternalMemory handle,
                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* part) {
  require(
      address != nullptr && checked(part).offset + part->size <= find_object<ExternalMemory>(handle).bytes,
      CUDA_ERROR_INVALID_VALUE);
  *address = create_range<Window<Allocation>>(&current_context(), part->size);
}

void map_external_array(CUmipmappedArray* array, CUexternalMemory handle, const auto* /*shape*/) {
  Context* context = find_object<ExternalMemory>(handle).owner;
  create_object<Array>(array, context, context->device, 0);
}

}  // namespace
}  // namespace sim

SIM_CUDA(Locked, cuIpcGetMemHandle, 4010, 2, get_ipc_handle)
SIM_CUDA(Locked, cuIpcOpenMemHandle, 4010, 3, open_ipc_handle)
SIM_CUDA(Locked, cuIpcOpenMemHandle_v2, 11000, 3, open_ipc_handle)
SIM_CUDA(Locked, cuIpcCloseMemHandle, 4010, 1, destroy_object<sim::IpcMapping>)
SIM_CUDA(Locked, cuMemPoolExportToShareableHandle, 11020, 4, export_pool)
SIM_CUDA(Locked, cuMemPoolExportPointer, 11020, 2, export_pool_pointer)
SIM_CUDA(Locked, cuMemPoolImportPointer, 11020, 3, import_pool_pointer)
SIM_CUDA(Locked, cuImportExternalMemory, 10000, 2, import_external)
SIM_CUDA(Locked, cuExternalMemoryGetMappedBuffer, 10000, 3, map_external_buffer)
SIM_CUDA(Locked, cuExternalMemoryGetMappedMipmappedArray, 10000, 3, map_external_array)
SIM_CUDA(Locked, cuDestroyExternalMemory, 10000, 1, destroy_object<sim::ExternalMemory>)
