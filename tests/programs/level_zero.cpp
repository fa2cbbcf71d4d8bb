// Every hooked Level Zero call. With a second argument, each is found with dlsym.
#include "tests/programs/level_zero.h"

namespace {

void* loader = nullptr;

#define CALL(name, ...) (loader != nullptr ? FIND(loader, name) : name)(__VA_ARGS__)

void* on_device(size_t bytes, const ze_device_mem_alloc_desc_t& description = kOnDevice) {
  void* address = nullptr;
  CHECK(CALL(zeMemAllocDevice, ze.context, &description, bytes, 0, ze.device, &address));  // site: device
  return address;
}

void release(void* address) { CHECK(CALL(zeMemFree, ze.context, address)); }

ze_result_t make_resident(void* address, size_t bytes) {
  return CALL(zeContextMakeMemoryResident, ze.context, ze.device, address, bytes);
}

void unified() {
  void* const device = on_device(8 * kMiB);
  void* shared = nullptr;
  void* host = nullptr;
  CHECK(CALL(zeMemAllocShared, ze.context, &kOnDevice, &kOnHost, 4 * kMiB, 0, ze.device, &shared));
  CHECK(CALL(zeMemAllocHost, ze.context, &kOnHost, 2 * kMiB, 0, &host));
  CHECK(make_resident(device, 8 * kMiB));
  CHECK(CALL(zeContextEvictMemory, ze.context, ze.device, device, 8 * kMiB));

  const ze_command_queue_desc_t queue{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
  ze_command_list_handle_t list = nullptr;
  CHECK(zeCommandListCreateImmediate(ze.context, ze.device, &queue, &list));
  CHECK(CALL(zeCommandListAppendMemAdvise, list, ze.device, shared, 4 * kMiB,
             ZE_MEMORY_ADVICE_SET_READ_MOSTLY));
  CHECK(CALL(zeCommandListAppendMemoryPrefetch, list, shared, 4 * kMiB));

  const ze_memory_free_ext_desc_t policy{ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC};
  CHECK(CALL(zeMemFreeExt, ze.context, &policy, device));
  release(shared);
  release(host);
}

void virtual_memory() {
  ze_physical_mem_desc_t description{ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, nullptr, 0, 6 * kMiB};
  ze_physical_mem_handle_t physical = nullptr;
  void* range = nullptr;
  CHECK(CALL(zeVirtualMemReserve, ze.context, nullptr, kGiB, &range));
  CHECK(CALL(zePhysicalMemCreate, ze.context, ze.device, &description, &physical));
  CHECK(
      CALL(zeVirtualMemMap, ze.context, range, 6 * kMiB, physical, 0, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE));
  CHECK(CALL(zeVirtualMemUnmap, ze.context, range, 6 * kMiB));
  CHECK(CALL(zePhysicalMemDestroy, ze.context, physical));
  CHECK(CALL(zeVirtualMemFree, ze.context, range, kGiB));
}

void images() {
  for (const auto layout : {ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8, ZE_IMAGE_FORMAT_LAYOUT_AYUV}) {
    const ze_image_desc_t description{
        ZE_STRUCTURE_TYPE_IMAGE_DESC, nullptr, 0, ZE_IMAGE_TYPE_2D, {layout}, 1024, 512};
    ze_image_handle_t image = nullptr;
    CHECK(CALL(zeImageCreate, ze.context, ze.device, &description, &image));
    CHECK(CALL(zeContextMakeImageResident, ze.context, ze.device, image));
    CHECK(CALL(zeContextEvictImage, ze.context, ze.device, image));
    CHECK(CALL(zeImageDestroy, image));
  }
}

void sharing() {
  ze_ipc_mem_handle_t handle{};
  void* opened = nullptr;
  CHECK(CALL(zeMemGetIpcHandle, ze.context, on_device(4 * kMiB), &handle));
  CHECK(CALL(zeMemOpenIpcHandle, ze.context, ze.device, handle, 0, &opened));
  CHECK(CALL(zeMemCloseIpcHandle, ze.context, opened));

  const ze_external_memory_import_fd_t import{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD};
  const ze_relaxed_allocation_limits_exp_desc_t first{ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
                                                      &import};
  release(on_device(kGiB, {kOnDevice.stype, &first}));
}

void contexts() {
  on_device(8 * kMiB);
  CHECK(CALL(zeContextDestroy, ze.context));
  CHECK(CALL(zeContextCreateEx, ze.driver, &kContext, 1, &ze.device, &ze.context));
  on_device(2 * kMiB);

  const ze_module_desc_t description{ZE_STRUCTURE_TYPE_MODULE_DESC};
  ze_module_handle_t module = nullptr;
  CHECK(CALL(zeModuleCreate, ze.context, ze.device, &description, &module, nullptr));
  CHECK(CALL(zeModuleDestroy, module));
}

void bad_arguments() {
  void* address = nullptr;
  EXPECT(zeMemAllocDevice(ze.context, &kOnDevice, 0, 0, ze.device, &address) ==
         ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  EXPECT(zeMemAllocDevice(ze.context, nullptr, kMiB, 0, ze.device, &address) != 0);
  EXPECT(zeMemAllocDevice(ze.context, &kOnDevice, kMiB, 0, ze.device, nullptr) != 0);
  EXPECT(zeMemFree(ze.context, &address) != 0);
}

// Expects two devices of two tiles each.
void several_devices() {
  ze.device = ze.devices[1];
  on_device(8 * kMiB);
  ze.use_tile(1);
  on_device(4 * kMiB);
}

void with_cuda() {
  on_device(8 * kMiB);
  start_cuda();
  CUdeviceptr address = 0;
  CHECK(cuMemAlloc(&address, 2 * kMiB));  // site: cuda
}

// These two expect a card of 4 GiB that backs memory late.
void resident_at_second_attempt() {
  void* const first = on_device(2 * kGiB);
  void* const second = on_device(3 * kGiB);
  CHECK(make_resident(first, 2 * kGiB));
  EXPECT(make_resident(second, 3 * kGiB) != 0);
  release(first);
  CHECK(make_resident(second, 3 * kGiB));
}

void other_thread_works_during_the_block() {
  auto work = [] {
    for (int round = 0; round < 50; ++round, usleep(2000)) release(on_device(kMiB));
  };
  const Thread thread(work);
  EXPECT(make_resident(on_device(5 * kGiB), 5 * kGiB) != 0);
}

}  // namespace

int main(int count, char** arguments) {
  if (count > 2) loader = load("libze_loader.so.1");
  ze.start();
  return play(arguments,
              {SCENARIO(unified), SCENARIO(virtual_memory), SCENARIO(images), SCENARIO(sharing),
               SCENARIO(contexts), SCENARIO(bad_arguments), SCENARIO(several_devices), SCENARIO(with_cuda),
               SCENARIO(resident_at_second_attempt), SCENARIO(other_thread_works_during_the_block)});
}
