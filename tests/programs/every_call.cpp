// every_call FAMILY ROUTE: each signature of one family of calls, reached by one way of finding them.
#include "tests/programs/versioned.h"

namespace {

const char* route = "";

bool route_is(const char* name) { return std::strcmp(route, name) == 0; }

void* ask_driver(void* driver, const char* name, int version) {
  char base[64] = {};
  std::memcpy(base, name, std::strcspn(name, "_"));
  const cuuint64_t flags =
      std::strstr(name, "_ptsz") != nullptr ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
  void* function = nullptr;
  if (route_is("proc_address_v1")) {
    CHECK(FIND(driver, cuGetProcAddress)(base, &function, version, flags));
    return function;
  }
  auto* lookup = route_is("proc_address_linked") ? cuGetProcAddress_v2 : FIND(driver, cuGetProcAddress_v2);
  if (route_is("proc_address_of_itself")) {
    CHECK(lookup("cuGetProcAddress", reinterpret_cast<void**>(&lookup), 12000, 0, nullptr));
  }
  CHECK(lookup(base, &function, version, flags, nullptr));
  return function;
}

void* resolve(void* linked, const char* name, int version) {
  if (route_is("linked")) return linked;
  void* driver = load("libcuda.so.1");
  if (route_is("dlsym")) return dlsym(driver, name);
  EXPECT(std::strncmp(route, "proc_address", std::strlen("proc_address")) == 0);
  return ask_driver(driver, name, version);
}

#define CALL(name, version, ...)                                                                        \
  CHECK(reinterpret_cast<decltype(&(name))>(resolve(reinterpret_cast<void*>(&(name)), #name, version))( \
      __VA_ARGS__))

void start() {
  CUcontext context = nullptr;
  CALL(cuInit, 2000, 0);
  CALL(cuDevicePrimaryCtxRetain, 7000, &context, 0);
  CHECK(cuCtxSetCurrent(context));
}

void plain() {
  start();
  CUdeviceptr wide[2] = {};
  CUdeviceptr_v1 narrow[2] = {};
  size_t wide_pitch = 0;
  unsigned narrow_pitch = 0;
  CALL(cuMemAlloc, 2000, &narrow[0], 1 * kMiB);
  CALL(cuMemAlloc_v2, 3020, &wide[0], 2 * kMiB);
  CALL(cuMemAllocPitch, 2000, &narrow[1], &narrow_pitch, 4096, 1024, 4);
  CALL(cuMemAllocPitch_v2, 3020, &wide[1], &wide_pitch, 4096, 2048, 4);
  for (const CUdeviceptr_v1 address : narrow) CALL(cuMemFree, 2000, address);
  for (const CUdeviceptr address : wide) CALL(cuMemFree_v2, 3020, address);
}

void pools() {
  start();
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = on_first_device().location;
  CUmemoryPool pool = nullptr;
  cuuint64_t threshold = kGiB;
  CUdeviceptr addresses[4] = {};
  CALL(cuMemPoolCreate, 11020, &pool, &properties);
  CALL(cuMemPoolSetAttribute, 11020, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
  CALL(cuMemAllocAsync, 11020, &addresses[0], 1 * kMiB, nullptr);
  CALL(cuMemAllocAsync_ptsz, 11020, &addresses[1], 2 * kMiB, nullptr);
  CALL(cuMemAllocFromPoolAsync, 11020, &addresses[2], 4 * kMiB, pool, nullptr);
  CALL(cuMemAllocFromPoolAsync_ptsz, 11020, &addresses[3], 8 * kMiB, pool, nullptr);
  for (const int i : {0, 1, 2}) CALL(cuMemFreeAsync, 11020, addresses[i], nullptr);
  CALL(cuMemFreeAsync_ptsz, 11020, addresses[3], nullptr);
  CALL(cuMemPoolTrimTo, 11020, pool, 0);
  CALL(cuMemPoolDestroy, 11020, pool);
}

void virtual_memory() {
  start();
  const CUmemAllocationProp properties = on_first_device();
  CUdeviceptr address = 0;
  CUmemGenericAllocationHandle handle = 0;
  CALL(cuMemAddressReserve, 10020, &address, kGiB, 0, 0, 0);
  CALL(cuMemCreate, 10020, &handle, 6 * kMiB, &properties, 0);
  CALL(cuMemMap, 10020, address, 6 * kMiB, 0, handle, 0);
  CALL(cuMemUnmap, 10020, address, 6 * kMiB);
  CALL(cuMemRelease, 10020, handle);
  CALL(cuMemAddressFree, 10020, address, kGiB);
}

void pinned() {
  start();
  void* allocated[3] = {};
  void* registered[2] = {std::aligned_alloc(4096, 8 * kMiB), std::aligned_alloc(4096, 16 * kMiB)};
  CALL(cuMemAllocHost, 2000, &allocated[0], 1 * kMiB);
  CALL(cuMemAllocHost_v2, 3020, &allocated[1], 2 * kMiB);
  CALL(cuMemHostAlloc, 2020, &allocated[2], 4 * kMiB, 0);
  CALL(cuMemHostRegister, 4000, registered[0], 8 * kMiB, 0);
  CALL(cuMemHostRegister_v2, 6050, registered[1], 16 * kMiB, 0);
  for (void* pointer : allocated) CALL(cuMemFreeHost, 2000, pointer);
  for (void* pointer : registered) CALL(cuMemHostUnregister, 4000, pointer);
}

void managed() {
  start();
  CUmemLocation gpu = on_first_device().location;
  CUdeviceptr address = 0;
  CALL(cuMemAllocManaged, 6000, &address, 3 * kMiB, CU_MEM_ATTACH_GLOBAL);
  CALL(cuMemAdvise, 8000, address, kMiB, CU_MEM_ADVISE_SET_ACCESSED_BY, 0);
  CALL(cuMemAdvise_v2, 12020, address, kMiB, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, gpu);
  CALL(cuMemPrefetchAsync, 8000, address, kMiB, 0, nullptr);
  CALL(cuMemPrefetchAsync_ptsz, 8000, address, kMiB, 0, nullptr);
  CALL(cuMemPrefetchAsync_v2, 12020, address, kMiB, gpu, 0, nullptr);
  CALL(cuMemPrefetchAsync_v2_ptsz, 12020, address, kMiB, gpu, 0, nullptr);
  size_t bytes = kMiB;
  size_t first = 0;
  CALL(cuMemPrefetchBatchAsync, 13000, &address, &bytes, 1, &gpu, &first, 1, 0, CU_STREAM_PER_THREAD);
  CALL(cuMemPrefetchBatchAsync_ptsz, 13000, &address, &bytes, 1, &gpu, &first, 1, 0, nullptr);
  CALL(cuMemFree_v2, 3020, address);
}

void arrays() {
  start();
  const CUDA_ARRAY_DESCRIPTOR_v1 old_1_mib{1024, 1024, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  const CUDA_ARRAY_DESCRIPTOR flat_2_mib{512, 512, CU_AD_FORMAT_HALF, 4};
  const CUDA_ARRAY3D_DESCRIPTOR_v1 old_4_mib{256, 256, 16, CU_AD_FORMAT_FLOAT, 1, 0};
  const CUDA_ARRAY3D_DESCRIPTOR cube_8_mib{128, 128, 128, CU_AD_FORMAT_FLOAT, 1, 0};
  CUarray handles[4] = {};
  CUmipmappedArray two_levels_9_mib = nullptr;
  CALL(cuArrayCreate, 2000, &handles[0], &old_1_mib);
  CALL(cuArrayCreate_v2, 3020, &handles[1], &flat_2_mib);
  CALL(cuArray3DCreate, 2000, &handles[2], &old_4_mib);
  CALL(cuArray3DCreate_v2, 3020, &handles[3], &cube_8_mib);
  CALL(cuMipmappedArrayCreate, 5000, &two_levels_9_mib, &cube_8_mib, 2);
  for (CUarray handle : handles) CALL(cuArrayDestroy, 2000, handle);
  CALL(cuMipmappedArrayDestroy, 5000, two_levels_9_mib);
}

// The driver refuses to open a handle in the process that made it, so a child makes it and stays until it is
// used.
void ipc() {
  int handles[2] = {};
  int finished[2] = {};
  CHECK(pipe(handles) + pipe(finished));
  CUipcMemHandle handle{};
  const pid_t exporter = start_child([&] {
    start();
    CALL(cuIpcGetMemHandle, 4010, &handle, allocate(4 * kMiB));
    EXPECT(write(handles[1], &handle, sizeof handle) == sizeof handle && read(finished[0], &handle, 1) == 1);
  });
  EXPECT(read(handles[0], &handle, sizeof handle) == sizeof handle);
  start();
  CUdeviceptr address = 0;
  CALL(cuIpcOpenMemHandle, 4010, &address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  CALL(cuIpcCloseMemHandle, 4010, address);
  CALL(cuIpcOpenMemHandle_v2, 11000, &address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  // Held beside the import, so that the peak shows whether that was counted.
  CALL(cuMemFree_v2, 3020, allocate(2 * kMiB));
  CALL(cuIpcCloseMemHandle, 4010, address);
  EXPECT(write(finished[1], "", 1) == 1);
  wait_for_child(exporter);
}

void external() {
  start();
  CUDA_EXTERNAL_MEMORY_HANDLE_DESC whole{};
  whole.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
  whole.size = 64 * kMiB;
  CUDA_EXTERNAL_MEMORY_BUFFER_DESC part{};
  part.size = 32 * kMiB;
  CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC image{};
  image.arrayDesc = {256, 256, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  image.numLevels = 1;
  CUexternalMemory memory = nullptr;
  CUdeviceptr address = 0;
  CUmipmappedArray array = nullptr;
  CALL(cuImportExternalMemory, 10000, &memory, &whole);
  CALL(cuExternalMemoryGetMappedBuffer, 10000, &address, memory, &part);
  CALL(cuExternalMemoryGetMappedMipmappedArray, 10000, &array, memory, &image);
  CALL(cuMipmappedArrayDestroy, 5000, array);
  CALL(cuMemFree_v2, 3020, address);
  CALL(cuDestroyExternalMemory, 10000, memory);
}

// Leaks 1 MiB into each context, so the peak rises if any way of ending one is missed.
void contexts() {
  CUcontext context = nullptr;
  CALL(cuInit, 2000, 0);
  const auto leak = [&] {
    CHECK(cuCtxSetCurrent(context));
    allocate(kMiB);
  };
  const auto leak_into_primary = [&] {
    CALL(cuDevicePrimaryCtxRetain, 7000, &context, 0);
    leak();
  };
  CALL(cuCtxCreate, 2000, &context, 0, 0);
  leak();
  CALL(cuCtxDestroy, 2000, context);
  CALL(cuCtxCreate_v2, 3020, &context, 0, 0);
  leak();
  CALL(cuCtxDestroy_v2, 4000, context);
  CALL(cuCtxCreate_v3, 11040, &context, nullptr, 0, 0, 0);
  leak();
  CALL(cuCtxDestroy_v2, 4000, context);
  CALL(cuCtxCreate_v4, 12050, &context, nullptr, 0, 0);
  leak();
  CALL(cuCtxDestroy_v2, 4000, context);
  leak_into_primary();
  CALL(cuDevicePrimaryCtxRelease, 7000, 0);
  leak_into_primary();
  CALL(cuDevicePrimaryCtxRelease_v2, 11000, 0);
  leak_into_primary();
  CALL(cuDevicePrimaryCtxReset, 7000, 0);
  leak_into_primary();
  CALL(cuDevicePrimaryCtxReset_v2, 11000, 0);
  leak_into_primary();
}

}  // namespace

int main(int count, char** arguments) {
  route = count > 2 ? arguments[2] : "linked";
  return play(arguments,
              {SCENARIO(plain), SCENARIO(pools), SCENARIO(virtual_memory), SCENARIO(pinned),
               SCENARIO(managed), SCENARIO(arrays), SCENARIO(ipc), SCENARIO(external), SCENARIO(contexts)});
}
