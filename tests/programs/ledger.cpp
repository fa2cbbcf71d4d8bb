// One scenario for each rule about what counts as usage. A last allocation shows in the peak what was still
// held.
#include "tests/programs/support.h"

namespace {

using Handle = CUmemGenericAllocationHandle;
constexpr size_t kBlock = 8 * kMiB;

// One block of physical memory, mapped twice into a far larger reservation.
struct MappedTwice {
  MappedTwice() {
    const CUmemAllocationProp properties = on_first_device();
    CHECK(cuMemAddressReserve(&address, kGiB, 0, 0, 0));
    CHECK(cuMemCreate(&handle, kBlock, &properties, 0));
    for (const size_t offset : {size_t{0}, kBlock}) CHECK(cuMemMap(address + offset, kBlock, 0, handle, 0));
  }
  void unmap_both_at_once() const { CHECK(cuMemUnmap(address, 2 * kBlock)); }

  CUdeviceptr address = 0;
  Handle handle = 0;
};

void mapped_twice() { const MappedTwice memory; }

void released_with_one_mapping_left() {
  const MappedTwice memory;
  CHECK(cuMemRelease(memory.handle));
  CHECK(cuMemUnmap(memory.address, kBlock));
  allocate(kMiB);
}

void unmapped_but_not_released() {
  MappedTwice().unmap_both_at_once();
  allocate(kMiB);
}

void released_then_unmapped() {
  const MappedTwice memory;
  CHECK(cuMemRelease(memory.handle));
  memory.unmap_both_at_once();
  allocate(kMiB);
}

void retained_after_release() {
  const MappedTwice memory;
  Handle retained = 0;
  CHECK(cuMemRelease(memory.handle));
  CHECK(cuMemRetainAllocationHandle(&retained, reinterpret_cast<void*>(memory.address + 100)));
  memory.unmap_both_at_once();
  allocate(kMiB);
  CHECK(cuMemRelease(retained));
}

void imported_handle() {
  const MappedTwice memory;
  int file = -1;
  Handle imported = 0;
  CHECK(cuMemExportToShareableHandle(&file, memory.handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
  CHECK(cuMemImportFromShareableHandle(&imported, reinterpret_cast<void*>(file),
                                       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
  CHECK(cuMemMap(memory.address + 2 * kBlock, kBlock, 0, imported, 0));
}

void physical_memory_on_the_host() {
  CUmemAllocationProp properties = on_first_device();
  properties.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
  Handle handle = 0;
  CHECK(cuMemCreate(&handle, kBlock, &properties, 0));
  allocate(kMiB);
}

void other_context_destroyed() {
  allocate(2 * kMiB);
  CUcontext context = nullptr;
  CHECK(cuCtxCreate(&context, nullptr, 0, 0));
  allocate(kBlock);
  CHECK(cuCtxDestroy(context));
  allocate(kMiB);
}

void primary_context_still_retained() {
  start_cuda();
  allocate(kBlock);
  CHECK(cuDevicePrimaryCtxRelease(0));
  allocate(kMiB);
}

// cuda.h promises that these two kinds outlive a context.
void reset_spares_pools_and_physical_memory() {
  const MappedTwice memory;
  CUdeviceptr pooled = 0;
  CHECK(cuMemAllocAsync(&pooled, 2 * kMiB, nullptr));
  allocate(4 * kMiB);
  CHECK(cuDevicePrimaryCtxReset(0));
  start_cuda();
  allocate(kMiB);
}

// The test makes the driver refuse the free.
void failed_free() {
  EXPECT(cuMemFree(allocate(kBlock)) != CUDA_SUCCESS);
  allocate(kMiB);
}

void freed_by_the_other_kind_of_free() {
  CUdeviceptr pooled = 0;
  CHECK(cuMemAllocAsync(&pooled, 2 * kMiB, nullptr));
  CHECK(cuMemFree(pooled));
  CHECK(cuMemFreeAsync(allocate(kBlock), nullptr));
  allocate(kMiB);
}

// As the CUDA runtime does.
void context_released_at_exit() {
  allocate(kBlock);
  CHECK(std::atexit([] { CHECK(cuDevicePrimaryCtxRelease(0)); }));
}

void two_devices() {
  const CUdeviceptr first = allocate(kBlock);
  start_cuda(1);
  allocate(2 * kMiB);
  start_cuda(0);
  CHECK(cuMemFree(first));
}

// The stream's device counts, not the thread's.
void stream_of_another_device() {
  CUstream stream = nullptr;
  CHECK(cuStreamCreate(&stream, 0));
  start_cuda(1);
  CUdeviceptr pooled = 0;
  CHECK(cuMemAllocAsync(&pooled, kBlock, stream));
  allocate(2 * kMiB);
}

}  // namespace

int main(int, char** arguments) {
  start_cuda();
  return play(
      arguments,
      {SCENARIO(mapped_twice), SCENARIO(released_with_one_mapping_left), SCENARIO(unmapped_but_not_released),
       SCENARIO(released_then_unmapped), SCENARIO(retained_after_release), SCENARIO(imported_handle),
       SCENARIO(physical_memory_on_the_host), SCENARIO(other_context_destroyed),
       SCENARIO(primary_context_still_retained), SCENARIO(reset_spares_pools_and_physical_memory),
       SCENARIO(failed_free), SCENARIO(freed_by_the_other_kind_of_free), SCENARIO(context_released_at_exit),
       SCENARIO(two_devices), SCENARIO(stream_of_another_device)});
}
