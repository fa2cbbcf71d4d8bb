// Programs that meet the end of a card, real or set by --limit. The second argument is the API to use.
#include <atomic>
#include <string_view>

#include "tests/programs/level_zero.h"
#include "tests/programs/steps.h"

namespace {

bool is_cuda = false;
CUcontext cuda_context = nullptr;
thread_local int last_result = 0;
thread_local void* last_address = nullptr;

// As a SYCL runtime allocates, leak included. A macro, so that each use is a line of its own in a stack.
#define TRY(bytes)                                                                                           \
  ((last_result =                                                                                            \
        is_cuda ? cuMemAlloc(reinterpret_cast<CUdeviceptr*>(&last_address), bytes)                           \
                : int{zeMemAllocDevice(ze.context, &kOnDevice, bytes, 0, ze.device, &last_address)}) == 0 && \
   (is_cuda ||                                                                                               \
    (last_result = zeContextMakeMemoryResident(ze.context, ze.device, last_address, bytes)) == 0))

int release(void* address) {
  return is_cuda ? int{cuMemFree(reinterpret_cast<CUdeviceptr>(address))}
                 : int{zeMemFree(ze.context, address)};
}

void expect_out_of_memory(int result) {
  EXPECT(result == (is_cuda ? int{CUDA_ERROR_OUT_OF_MEMORY} : int{ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY}));
}

size_t free_bytes() {
  spec::UsableSize usable;
  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, &usable};
  size_t total = 0;
  CHECK(is_cuda ? int{cuMemGetInfo(&usable.bytes, &total)}
                : int{zeDeviceGetProperties(ze.device, &properties)});
  return usable.bytes;
}

// Those that begin with this expect a card of 64 GiB.
void take_most() { EXPECT(TRY(60 * kGiB)); }

void shrink() {
  take_most();
  size_t bytes = 5 * kGiB;
  while (!TRY(bytes)) bytes -= 400 * kMiB;  // site: shrink
}

void try_then_shrink() {
  take_most();
  size_t bytes = 5 * kGiB;
  if (TRY(bytes)) return;
  do bytes -= 400 * kMiB;
  while (!TRY(bytes));  // site: try_then_shrink
}

void halve_until_full() {
  take_most();
  for (size_t bytes = 12 * kGiB; bytes >= 64 * kMiB;) {
    if (!TRY(bytes)) bytes /= 2;  // site: halve_until_full
  }
}

void bisect() {
  take_most();
  size_t fits = 0;
  for (size_t too_much = 10 * kGiB; too_much - fits > 64 * kMiB;) {
    const size_t bytes = (fits + too_much) / 2;
    const bool granted = TRY(bytes);  // site: bisect
    if (granted) CHECK(release(last_address));
    (granted ? fits : too_much) = bytes;
  }
  EXPECT(TRY(fits));
}

void shrink_in_vain() {
  take_most();
  for (size_t bytes = 8 * kGiB; !TRY(bytes); bytes -= kGiB) {
    if (bytes == 5 * kGiB) std::exit(1);
  }
}

void ask_first() {
  take_most();
  const size_t bytes = free_bytes() - 64 * kMiB;
  EXPECT(TRY(bytes));
}

// As cuDNN's callers do when a workspace does not fit, at every step.
void fall_back_once() {
  take_most();
  for (int step = 0; step < 5; ++step) {
    size_t bytes = 5 * kGiB;
    while (!TRY(bytes)) bytes = 256 * kMiB;
    CHECK(release(last_address));
  }
}

void one_large_buffer() {
  if (!TRY(6 * kGiB)) std::exit(1);  // site: one_large_buffer
}

void two_buffers() { EXPECT(TRY(3 * kGiB) && TRY(3 * kGiB)); }

// Prints what the queries say once 1 GiB is held: pairs of a total and what is free.
void queries() {
  EXPECT(TRY(kGiB));
  if (is_cuda) {
    size_t total = 0;
    CHECK(cuDeviceTotalMem(&total, 0));
    std::printf("%zu %zu\n", total, free_bytes());
    size_t free = 0;
    CHECK(cuMemGetInfo(&free, &total));
    std::printf("%zu %zu\n", total, free);
    return;
  }
  std::array<ze_device_memory_properties_t, 2> memories{};
  std::array<zes_mem_handle_t, 2> modules{};
  uint32_t count = 2;
  CHECK(zeDeviceGetMemoryProperties(ze.device, &count, memories.data()));
  std::printf("%zu %zu\n", memories[0].totalSize + memories[1].totalSize, free_bytes());
  CHECK(zesDeviceEnumMemoryModules(ze.device, &count, modules.data()));
  std::array<zes_mem_state_t, 2> states{};
  for (uint32_t index = 0; index < count; ++index) CHECK(zesMemoryGetState(modules[index], &states[index]));
  std::printf("%zu %zu\n", states[0].size + states[1].size, states[0].free + states[1].free);
}

// Prints how many pieces it got before the first failure.
template <class Take>
void count_pieces(Take take) {
  int pieces = 0;
  while (take(256 * kMiB)) ++pieces;
  expect_out_of_memory(last_result);
  std::printf("%d\n", pieces);
  std::fflush(stdout);
}

void fill() {
  count_pieces([](size_t bytes) { return TRY(bytes); });  // site: fill
}

void fill_physical() {
  count_pieces([](size_t bytes) {
    const CUmemAllocationProp properties = on_first_device();
    CUmemGenericAllocationHandle handle = 0;
    ze_physical_mem_desc_t description{ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, nullptr, 0, bytes};
    ze_physical_mem_handle_t physical = nullptr;
    last_result = is_cuda ? int{cuMemCreate(&handle, bytes, &properties, 0)}
                          : int{zePhysicalMemCreate(ze.context, ze.device, &description, &physical)};
    return last_result == 0;
  });
}

void fill_pool() {
  CUdeviceptr address = 0;
  count_pieces([&](size_t bytes) { return (last_result = cuMemAllocAsync(&address, bytes, nullptr)) == 0; });
}

void fill_after_pool_was_used() {
  CUdeviceptr address = 0;
  CHECK(cuMemAllocAsync(&address, kGiB, nullptr));
  CHECK(cuMemFreeAsync(address, nullptr));
  fill();
}

void fill_after_reserving() {
  CUdeviceptr range = 0;
  CHECK(is_cuda ? int{cuMemAddressReserve(&range, 32 * kGiB, 0, 0, 0)}
                : int{zeVirtualMemReserve(ze.context, nullptr, 32 * kGiB, &last_address)});
  fill();
}

void fill_after_free() {
  EXPECT(TRY(kGiB));
  release(last_address);
  fill();
}

void fill_two_devices() {
  fill();
  if (is_cuda) start_cuda(1);
  ze.device = ze.devices[1];
  fill();
}

void fill_from_threads() {
  std::atomic<int> pieces = 0;
  on_threads(8, [&] {
    if (is_cuda) CHECK(cuCtxSetCurrent(cuda_context));
    while (TRY(256 * kMiB)) ++pieces;
  });
  std::printf("%d\n", pieces.load());
}

void launch_late() {
  EXPECT(TRY(kGiB));
  launch(load_stencil().second);
}

}  // namespace

int main(int count, char** arguments) {
  EXPECT(count > 2);
  const std::string_view api = arguments[2];
  is_cuda = api == "cuda";
  if (api == "sysman") CHECK(find<spec::Init>(load("libze_loader.so.1"), "zesInit")(0));
  if (is_cuda) {
    cuda_context = start_cuda();
  } else {
    ze.start();
  }
  if (count > 3) ze.use_tile(1);
  return play(
      arguments,
      {SCENARIO(shrink), SCENARIO(try_then_shrink), SCENARIO(halve_until_full), SCENARIO(bisect),
       SCENARIO(shrink_in_vain), SCENARIO(ask_first), SCENARIO(fall_back_once), SCENARIO(one_large_buffer),
       SCENARIO(two_buffers), SCENARIO(queries), SCENARIO(fill), SCENARIO(fill_physical), SCENARIO(fill_pool),
       SCENARIO(fill_after_pool_was_used), SCENARIO(fill_after_reserving), SCENARIO(fill_after_free),
       SCENARIO(fill_two_devices), SCENARIO(fill_from_threads), SCENARIO(launch_late)});
}
