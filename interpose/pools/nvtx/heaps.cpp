// Any pool that describes itself through NVTX's memory API. A heap is a segment and a region is a block.
// Heaps of one name make one pool.
#include <nvtx3/nvToolsExtMem.h>

#include <map>

#include "interpose/nvtx/injection.h"
#include "interpose/pools/located_blocks.h"

namespace vramtrace::interpose::pools::nvtx {
namespace {

VRAMTRACE_POOL(unnamed_pool, .name = "NVTX");

// A region is named by its address alone when it is freed, so heaps are searched, and with no lock.
struct Heap {
  std::atomic<Pool*> pool{nullptr};  // It is null in a vacant entry.
  std::atomic<uint64_t> begin{0};
  std::atomic<uint64_t> bytes{0};
};
constexpr size_t kMostHeaps = 4096;
constinit std::array<Heap, kMostHeaps> heaps{};
constinit std::atomic<size_t> heaps_used{0};

struct NamedPools {
  std::mutex mutex;
  std::map<std::string, Pool>* by_name = nullptr;
};

Pool& pool_named(const std::string& name) {
  auto& pools = per_process<NamedPools>();
  const std::lock_guard lock(pools.mutex);
  if (pools.by_name == nullptr) pools.by_name = new std::map<std::string, Pool>;
  // Half of the trace's pools are left to libraries.
  if (name.empty() || (pools.by_name->size() >= trace::kMaxPools / 2 && !pools.by_name->contains(name)))
    return unnamed_pool;
  const auto [entry, added] = pools.by_name->try_emplace(name);
  if (added) entry->second.name = entry->first;
  return entry->second;
}

// Where heaps nest, it is the innermost one's.
Pool& pool_at(const void* address) {
  Pool* found = &unnamed_pool;
  uint64_t smallest = UINT64_MAX;
  for (const Heap& heap : std::span(heaps).first(heaps_used)) {
    const uint64_t bytes = heap.bytes;
    if (number(address) - heap.begin >= bytes || bytes > smallest) continue;
    if (Pool* const pool = heap.pool) std::tie(found, smallest) = std::pair(pool, bytes);
  }
  return *found;
}

// NVTX's own macro for this does not compile as C++.
nvtxMemHeapHandle_t no_heap() { return reinterpret_cast<nvtxMemHeapHandle_t>(intptr_t{-1}); }

Heap* heap_of(nvtxMemHeapHandle_t handle) {
  auto* const heap = reinterpret_cast<Heap*>(handle);
  return number(heap) - number(heaps.data()) < sizeof heaps && heap->pool != nullptr ? heap : nullptr;
}

// A batch gives the size of its elements, which a later version may lengthen.
template <class Element, class Use>
void for_each_element(const void* elements, size_t count, size_t stride, const Use& use) {
  for (size_t index = 0; elements != nullptr && stride >= sizeof(Element) && index < count; ++index)
    use(*reinterpret_cast<const Element*>(static_cast<const char*>(elements) + index * stride), index);
}

// A heap that gives the layout of one array deals nothing out.
nvtxMemHeapHandle_t register_heap(nvtxDomainHandle_t domain, const nvtxMemHeapDesc_t* description) {
  if (description == nullptr || description->usage == NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT ||
      description->type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || description->typeSpecificDesc == nullptr)
    return no_heap();
  const auto& range = *static_cast<const nvtxMemVirtualRangeDesc_t*>(description->typeSpecificDesc);
  Heap* registered = nullptr;
  const int saved_errno = errno;
  contain([&] {
    const std::string name = interpose::nvtx::text_of(description->messageType, description->message);
    Pool& pool = pool_named(name.empty() ? interpose::nvtx::name_of(domain) : name);
    const std::lock_guard lock(per_process<NamedPools>().mutex);
    auto* const vacant = std::ranges::find_if(heaps, [](const Heap& heap) { return heap.pool == nullptr; });
    if (vacant == heaps.end()) return;
    vacant->begin = number(range.ptr);
    vacant->bytes = range.size;
    vacant->pool = &pool;
    heaps_used = std::max<size_t>(heaps_used, vacant - heaps.begin() + 1);
    registered = vacant;
  });
  errno = saved_errno;
  return registered != nullptr ? reinterpret_cast<nvtxMemHeapHandle_t>(registered) : no_heap();
}

void free_regions(const void* frame, Pool& pool, uint64_t begin, uint64_t bytes) {
  trace::Operation record = operation(trace::Action::FreeBlocks, begin);
  record.bytes = bytes;
  if (pool.id != 0) report_call(pool, frame, "nvtxMemHeapReset", record);
}

void reset_heap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t handle) {
  if (const Heap* const heap = heap_of(handle))
    free_regions(__builtin_frame_address(0), *heap->pool, heap->begin, heap->bytes);
  if (handle == NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE)
    free_regions(__builtin_frame_address(0), unnamed_pool, 0, UINT64_MAX);
}

void unregister_heap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t handle) {
  Heap* const heap = heap_of(handle);
  if (heap == nullptr) return;
  free_regions(__builtin_frame_address(0), *heap->pool, heap->begin, heap->bytes);
  heap->pool = nullptr;
}

void take_region(const void* frame, const nvtxMemVirtualRangeDesc_t& range) {
  Pool& pool = pool_at(range.ptr);
  whereabouts.report_taken(pool, frame, &pool, range.ptr, range.size, kNoDetails);
}

// A region's handle is its address.
void register_regions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsRegisterBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  const void* const frame = __builtin_frame_address(0);
  for_each_element<nvtxMemVirtualRangeDesc_t>(
      batch->regionDescElements, batch->regionCount, batch->regionDescElementSize,
      [&](const nvtxMemVirtualRangeDesc_t& range, size_t index) {
        take_region(frame, range);
        if (batch->regionHandleElementsOut != nullptr)
          batch->regionHandleElementsOut[index] =
              static_cast<nvtxMemRegionHandle_t>(const_cast<void*>(range.ptr));
      });
}

void resize_regions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsResizeBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  const void* const frame = __builtin_frame_address(0);
  for_each_element<nvtxMemVirtualRangeDesc_t>(
      batch->regionDescElements, batch->regionDescCount, batch->regionDescElementSize,
      [frame](const nvtxMemVirtualRangeDesc_t& range, size_t /*index*/) {
        report_freed_anywhere(pool_at(range.ptr), frame, range.ptr);
        take_region(frame, range);
      });
}

void unregister_regions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsUnregisterBatch_t* batch) {
  if (batch == nullptr) return;
  const void* const frame = __builtin_frame_address(0);
  for_each_element<nvtxMemRegionRef_t>(batch->refElements, batch->refCount, batch->refElementSize,
                                       [frame](const nvtxMemRegionRef_t& region, size_t /*index*/) {
                                         report_freed_anywhere(pool_at(region.pointer), frame,
                                                               region.pointer);
                                       });
}

}  // namespace

// NVTX looks for this only in the tool that it has been given, and turns off each function that gets no slot.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(
    nvtxExtModuleInfo_t* extension) {
  if (extension->moduleId != NVTX_EXT_MODULEID_MEM || extension->compatId != NVTX_EXT_COMPATID_MEM ||
      extension->segmentsCount == 0 ||
      extension->segments->slotCount <= NVTX3EXT_CBID_nvtxMemRegionsUnregister || !is_preloaded())
    return 1;
  intptr_t* const slots = extension->segments->functionSlots;
  slots[NVTX3EXT_CBID_nvtxMemHeapRegister] = reinterpret_cast<intptr_t>(register_heap);
  slots[NVTX3EXT_CBID_nvtxMemHeapUnregister] = reinterpret_cast<intptr_t>(unregister_heap);
  slots[NVTX3EXT_CBID_nvtxMemHeapReset] = reinterpret_cast<intptr_t>(reset_heap);
  slots[NVTX3EXT_CBID_nvtxMemRegionsRegister] = reinterpret_cast<intptr_t>(register_regions);
  slots[NVTX3EXT_CBID_nvtxMemRegionsResize] = reinterpret_cast<intptr_t>(resize_regions);
  slots[NVTX3EXT_CBID_nvtxMemRegionsUnregister] = reinterpret_cast<intptr_t>(unregister_regions);
  return 1;
}

}  // namespace vramtrace::interpose::pools::nvtx
