// A pool of the program's own that describes itself to NVTX, and libraries' pools that do not.
#include <nvtx3/nvToolsExtMem.h>

#include <array>

#include "tests/programs/support.h"

namespace {

nvtxDomainHandle_t domain = nullptr;
const char* library = nullptr;

nvtxMemHeapHandle_t describe_heap(const char* name, CUdeviceptr address, size_t bytes) {
  const nvtxMemVirtualRangeDesc_t range{bytes, reinterpret_cast<void*>(address)};
  nvtxMemHeapDesc_t heap{
      NVTX_EXT_COMPATID_MEM,         sizeof heap,  0,      NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
      NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof range, &range, 0,
      NVTX_MESSAGE_TYPE_ASCII,       {name}};
  return nvtxMemHeapRegister(domain, &heap);
}

[[gnu::noinline]] void deal_out(nvtxMemHeapHandle_t heap, CUdeviceptr address, size_t bytes) {
  const nvtxMemVirtualRangeDesc_t range{bytes, reinterpret_cast<void*>(address)};
  nvtxMemRegionsRegisterBatch_t batch{NVTX_EXT_COMPATID_MEM,
                                      sizeof batch,
                                      NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                      heap,
                                      1,
                                      sizeof range,
                                      &range,
                                      nullptr};
  nvtxMemRegionsRegister(domain, &batch);  // site: region
}

void resize(CUdeviceptr address, size_t bytes) {
  const nvtxMemVirtualRangeDesc_t range{bytes, reinterpret_cast<void*>(address)};
  nvtxMemRegionsResizeBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1,
                                    sizeof range,          &range};
  nvtxMemRegionsResize(domain, &batch);
}

void take_back(CUdeviceptr address) {
  const nvtxMemRegionRef_t region{reinterpret_cast<void*>(address)};
  nvtxMemRegionsUnregisterBatch_t batch{
      NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER, 1, sizeof region, &region};
  nvtxMemRegionsUnregister(domain, &batch);
}

void own_heaps() {
  start_cuda();
  domain = nvtxDomainCreateA("solver");
  const CUdeviceptr arena = allocate(256 * kMiB);
  auto* const outer = describe_heap(nullptr, arena, 256 * kMiB);
  deal_out(outer, arena, 64 * kMiB);
  auto* const inner = describe_heap("=scratch\x1b", arena, 64 * kMiB);
  deal_out(inner, arena, 8 * kMiB);
  deal_out(inner, arena + 8 * kMiB, 8 * kMiB);
  nvtxMemHeapReset(domain, inner);
  deal_out(inner, arena, 2 * kMiB);

  deal_out(outer, arena + 64 * kMiB, 10 * kMiB);
  resize(arena + 64 * kMiB, 100 * kMiB);
  take_back(arena + 64 * kMiB);
  deal_out(outer, arena + 64 * kMiB, 32 * kMiB);
}

void host_heap() {
  static std::array<char, 4096> memory;
  const auto address = reinterpret_cast<CUdeviceptr>(memory.data());
  auto* const heap = describe_heap("host", address, memory.size());
  deal_out(heap, address, 256);
  take_back(address);
  nvtxMemHeapUnregister(domain, heap);
}

void library_runs_out() {
  void* const plugin = load(library);
  auto* const take = find<void*(size_t, bool)>(plugin, "take");
  start_cuda();
  find<void(void*)>(plugin, "give_back")(take(64 * kMiB, true));
  while (take(64 * kMiB, true) != nullptr) std::puts("taken");  // site: take
  std::exit(1);
}

void library_does_without() {
  auto* const take = find<void*(size_t, bool)>(load(library), "take");
  start_cuda();
  EXPECT(take(kGiB, false) == nullptr);
  EXPECT(take(kMiB, true) != nullptr);
}

}  // namespace

int main(int count, char** arguments) {
  library = arguments[count - 1];
  return play(arguments, {SCENARIO(own_heaps), SCENARIO(host_heap), SCENARIO(library_runs_out),
                          SCENARIO(library_does_without)});
}
