// Uses each family of memory calls, and prints "call NAME [BYTES]" for every call that a trace must hold.
#include "driver.h"

// Two steps, so that the text is the exported name, after cuda.h has added _v2 or _ptsz.
#define TEXT(name) #name
#define EXPORTED(name) TEXT(name)
#define CALL(name, ...) (CHECK(name(__VA_ARGS__)), std::printf("call %s\n", EXPORTED(name)))
#define ALLOCATE(bytes, name, ...) \
  (CHECK(name(__VA_ARGS__)), std::printf("call %s %zu\n", EXPORTED(name), size_t{bytes}))

namespace {

constexpr size_t kMiB = 1 << 20;

void plain_memory() {
  CUdeviceptr address = 0;
  CUipcMemHandle exported;
  ALLOCATE(32 * kMiB + 1, cuMemAlloc, &address, 32 * kMiB + 1);
  CALL(cuIpcGetMemHandle, &exported, address);
  CALL(cuMemFree, address);

  size_t pitch = 0;
  ALLOCATE(pitch * 300, cuMemAllocPitch, &address, &pitch, 1000, 300, 4);
  CALL(cuMemFree, address);

  ALLOCATE(kMiB + 3, cuMemAllocManaged, &address, kMiB + 3, CU_MEM_ATTACH_GLOBAL);
  CALL(cuMemFree, address);
}

void pooled_memory(CUmemLocation gpu) {
  CUdeviceptr address = 0;
  ALLOCATE(3 * kMiB + 5, cuMemAllocAsync, &address, 3 * kMiB + 5, nullptr);
  CALL(cuMemFreeAsync, address, nullptr);

  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = gpu;
  CUmemoryPool pool = nullptr;
  CALL(cuMemPoolCreate, &pool, &properties);
  ALLOCATE(5 * kMiB + 7, cuMemAllocFromPoolAsync, &address, 5 * kMiB + 7, pool, nullptr);
  CALL(cuMemFreeAsync, address, nullptr);
  CHECK(cuStreamSynchronize(nullptr));
  CALL(cuMemPoolTrimTo, pool, 0);
  CALL(cuMemPoolDestroy, pool);
}

void virtual_memory(CUmemLocation gpu) {
  constexpr size_t kBytes = 6 * kMiB;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = gpu;
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr address = 0;
  CALL(cuMemAddressReserve, &address, 4 * kBytes, 0, 0, 0);
  ALLOCATE(kBytes, cuMemCreate, &handle, kBytes, &properties, 0);
  CALL(cuMemMap, address, kBytes, 0, handle, 0);
  CALL(cuMemRelease, handle);
  CALL(cuMemUnmap, address, kBytes);
  CALL(cuMemAddressFree, address, 4 * kBytes);
}

void host_memory() {
  void* host = nullptr;
  ALLOCATE(kMiB + 11, cuMemAllocHost, &host, kMiB + 11);
  CALL(cuMemFreeHost, host);
  ALLOCATE(kMiB + 13, cuMemHostAlloc, &host, kMiB + 13, CU_MEMHOSTALLOC_PORTABLE);
  CALL(cuMemFreeHost, host);

  host = std::aligned_alloc(4096, 2 * kMiB);
  ALLOCATE(2 * kMiB, cuMemHostRegister, host, 2 * kMiB, 0);
  CALL(cuMemHostUnregister, host);
  std::free(host);
}

void arrays() {
  CUarray array = nullptr;
  const CUDA_ARRAY_DESCRIPTOR image{512, 256, CU_AD_FORMAT_FLOAT, 2};
  ALLOCATE(image.Width * image.Height * 2 * sizeof(float), cuArrayCreate, &array, &image);
  CALL(cuArrayDestroy, array);

  const CUDA_ARRAY3D_DESCRIPTOR volume{100, 60, 30, CU_AD_FORMAT_FLOAT, 1, 0};
  const size_t volume_bytes = volume.Width * volume.Height * volume.Depth * sizeof(float);
  ALLOCATE(volume_bytes, cuArray3DCreate, &array, &volume);
  CALL(cuArrayDestroy, array);

  CUmipmappedArray levels = nullptr;
  ALLOCATE(volume_bytes + volume_bytes / 8, cuMipmappedArrayCreate, &levels, &volume, 2);
  CALL(cuMipmappedArrayDestroy, levels);
}

void memory_freed_with_its_context(CUdevice device) {
  CUcontext context = nullptr;
  CUdeviceptr address = 0;
  CALL(cuCtxCreate_v4, &context, nullptr, 0, device);
  ALLOCATE(7 * kMiB, cuMemAlloc, &address, 7 * kMiB);
  CALL(cuCtxDestroy, context);
}

}  // namespace

int main() {
  CUmemLocation gpu{};
  gpu.type = CU_MEM_LOCATION_TYPE_DEVICE;
  gpu.id = use_first_device();
  plain_memory();
  pooled_memory(gpu);
  virtual_memory(gpu);
  host_memory();
  arrays();
  memory_freed_with_its_context(gpu.id);
}
