// Plain device memory. Large requests get whole pages, and small ones share a page.
#include "tests/drivers/cuda/addresses.h"
#include "tests/drivers/cuda/extras.h"
#include "tests/drivers/cuda/pools.h"
#include "tests/drivers/cuda/streams.h"

namespace sim {

struct SharedPage {
  SharedPage(CUdevice device, AddressSpace& from, uint64_t bytes)
      : memory(device, bytes), addresses(from, memory.bytes()), space(from) {}

  bool has_room(uint64_t bytes) const { return holes.contains(bytes) || top + bytes <= addresses.bytes; }

  uint64_t take(uint64_t bytes) {
    if (const auto hole = holes.extract(bytes)) return hole.mapped();
    top += bytes;
    return addresses.start + top - bytes;
  }

  Holding memory;
  AddressRange addresses;
  const AddressSpace& space;
  uint64_t top = 0;
  // Freed addresses by size.
  std::multimap<uint64_t, uint64_t> holes;
};

namespace {

std::shared_ptr<SharedPage> page_with_room(Context& context, AddressSpace& space, uint64_t bytes) {
  if (bytes > kPage / 2) return std::make_shared<SharedPage>(context.device, space, bytes);
  std::erase_if(context.shared_pages, [](const auto& page) { return page.expired(); });
  for (const auto& candidate : context.shared_pages) {
    auto page = candidate.lock();
    if (&page->space == &space && page->has_room(bytes)) return page;
  }
  auto page = std::make_shared<SharedPage>(context.device, space, kPage);
  context.shared_pages.push_back(page);
  return page;
}

struct DeviceAllocation : Allocation {
  DeviceAllocation(Context& context, AddressSpace& space, uint64_t length)
      : span(std::max(length, round_up(length, kAlignment))), page(page_with_room(context, space, span)) {
    start = page->take(span);
    bytes = length;
  }
  ~DeviceAllocation() override { page->holes.emplace(span, start); }

  uint64_t span;
  std::shared_ptr<SharedPage> page;
};

template <class Address>
void allocate(Address* address, uint64_t bytes) {
  Context& context = current_context();
  require(address != nullptr && bytes > 0, CUDA_ERROR_INVALID_VALUE);
  forbid_during_capture();
  using Space = std::conditional_t<sizeof(Address) == sizeof(CUdeviceptr), WideAddresses, NarrowAddresses>;
  *address = static_cast<Address>(create_range<DeviceAllocation>(&context, context, global<Space>(), bytes));
  page_if_tight(context.device);
}

template <class Size>
void allocate_pitched(auto* address, Size* pitch, Size width, Size height, unsigned element_bytes) {
  require(pitch != nullptr && (element_bytes == 4 || element_bytes == 8 || element_bytes == 16),
          CUDA_ERROR_INVALID_VALUE);
  const uint64_t row = round_up(width, kAlignment);
  allocate(address, row * height);
  *pitch = static_cast<Size>(row);
}

void allocate_in_future(size_t bytes, unsigned /*flags*/, CUdeviceptr* address) { allocate(address, bytes); }

void take_unseen(size_t bytes) {
  CUdeviceptr address = 0;
  allocate(&address, bytes);
}

void free_memory(uint64_t address) {
  if (address == 0 || free_to_pool(address)) return;
  wait_for_kernels(current_context());
  const Locked locked;
  destroy_object<Allocation>(address);
}

void get_address_range(CUdeviceptr* start, size_t* bytes, CUdeviceptr address) {
  const Range& range = range_holding<Range>(address, 1);
  if (start != nullptr) *start = range.start;
  if (bytes != nullptr) *bytes = range.bytes;
}

}  // namespace
}  // namespace sim

SIM_CUDA(Locked, cuMemAlloc, 2000, 2, allocate)
SIM_CUDA(Locked, cuMemAlloc_v2, 3020, 2, allocate)
SIM_CUDA(Locked, cuMemAlloc_v9, sim::kFutureVersion, 3, allocate_in_future)
SIM_CUDA(Locked, cuMemAllocPitch, 2000, 5, allocate_pitched)
SIM_CUDA(Locked, cuMemAllocPitch_v2, 3020, 5, allocate_pitched)
SIM_CUDA(Unlocked, cuMemFree, 2000, 1, free_memory)
SIM_CUDA(Unlocked, cuMemFree_v2, 3020, 1, free_memory)
SIM_CUDA(Locked, cuMemGetAddressRange_v2, 3020, 3, get_address_range)
SIM_CUDA(Locked, simTakeMemory, 2000, 1, take_unseen)
