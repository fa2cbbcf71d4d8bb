// Memory that crosses between processes or APIs. What is imported is its exporter's usage, not ours.
#include "interpose/cuda/contexts.h"
#include "interpose/device/allocation.h"
#include "interpose/recorder/share_id.h"

namespace vramtrace::interpose::cuda {
namespace {

using trace::Memory;
using trace::Space;

constexpr auto export_pointer = [](HookCall& call, auto* handle, CUdeviceptr address) {
  trace::Operation record = operation(trace::Action::Export, address);
  record.device = id_of(current_device());
  return call.record(record, Stack::Always, [&] {
    if (!record.failed() && handle != nullptr) record.value = share_id(*handle);
  });
};

// These yield a file descriptor, which says nothing in another process.
constexpr auto export_object = [](HookCall& call, void* /*shareable*/, auto object, auto... /*how*/) {
  return device::record_plain(call, operation(trace::Action::Export, number(object)));
};

int import_pointer(HookCall& call, CUdeviceptr* address, uint64_t share) {
  trace::Acquire record = request(Space::Address, Memory::Imported, 0);
  record.share = share;
  return device::acquire(call, record, current_device(), [&] {
    record.address = output(record, address);
    size_t bytes = 0;
    if (current_handle() != nullptr && ask::cuMemGetAddressRange_v2(nullptr, &bytes, record.address))
      record.bytes = bytes;
  });
}

int open_ipc_handle(HookCall& call, CUdeviceptr* address, const CUipcMemHandle& handle, unsigned /*flags*/) {
  return import_pointer(call, address, share_id(handle));
}

int import_pool_pointer(HookCall& call, CUdeviceptr* address, CUmemoryPool /*pool*/,
                        CUmemPoolPtrExportData* data) {
  return import_pointer(call, address, data != nullptr ? share_id(*data) : 0);
}

int import_physical(HookCall& call, CUmemGenericAllocationHandle* handle, void* /*shareable*/,
                    CUmemAllocationHandleType /*type*/) {
  trace::Acquire record = request(Space::Physical, Memory::Imported, 0);
  return device::acquire(call, record, current_device(), [&] { record.address = output(record, handle); });
}

int import_external(HookCall& call, CUexternalMemory* memory, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC* from) {
  return device::acquire_in_context(
      call, request(Space::Object, Memory::Imported, from != nullptr ? from->size : 0), memory);
}

// The imported object has the memory already, so these are only addresses.
int map_external_buffer(HookCall& call, CUdeviceptr* address, CUexternalMemory /*memory*/,
                        const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* part) {
  return device::acquire_in_context(
      call, request(Space::Address, Memory::Reserved, part != nullptr ? part->size : 0), address);
}

constexpr auto map_external_array = [](HookCall& call, CUmipmappedArray* array, auto... /*from*/) {
  return device::acquire_in_context(call, request(Space::Object, Memory::Imported, 0), array);
};

}  // namespace

VRAMTRACE_CUDA(cuIpcGetMemHandle, export_pointer);
VRAMTRACE_CUDA(cuIpcOpenMemHandle, open_ipc_handle);
VRAMTRACE_CUDA(cuIpcOpenMemHandle_v2, open_ipc_handle);
VRAMTRACE_CUDA(cuIpcCloseMemHandle, device::release<Space::Address>);

VRAMTRACE_CUDA(cuMemPoolExportToShareableHandle, export_object);
VRAMTRACE_CUDA(cuMemPoolExportPointer, export_pointer);
VRAMTRACE_CUDA(cuMemPoolImportPointer, import_pool_pointer);
VRAMTRACE_CUDA(cuMemExportToShareableHandle, export_object);
VRAMTRACE_CUDA(cuMemImportFromShareableHandle, import_physical);

VRAMTRACE_CUDA(cuImportExternalMemory, import_external);
VRAMTRACE_CUDA(cuExternalMemoryGetMappedBuffer, map_external_buffer);
VRAMTRACE_CUDA(cuExternalMemoryGetMappedMipmappedArray, map_external_array);
VRAMTRACE_CUDA(cuDestroyExternalMemory, device::release<Space::Object>);

}  // namespace vramtrace::interpose::cuda
