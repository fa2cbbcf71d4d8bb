// Memory that the CPU can touch: pinned, registered and managed. Prefetches and kernels move managed pages.
#include <sys/mman.h>

#include <optional>

#include "tests/drivers/cuda/addresses.h"
#include "tests/drivers/cuda/extras.h"
#include "tests/drivers/cuda/streams.h"

namespace sim {
namespace {

template <class Base>
struct Mapped : Base {
  explicit Mapped(uint64_t length) {
    require(length > 0, CUDA_ERROR_INVALID_VALUE);
    pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    this->start = key_of(pages);
    this->bytes = length;
  }
  ~Mapped() override { munmap(pages, this->bytes); }

  void* pages;
};

struct ManagedBytes : std::map<CUdevice, uint64_t> {};

struct PagesOnDevice : Holding {
  PagesOnDevice(CUdevice ordinal, uint64_t length) : Holding(ordinal, length) {
    global<ManagedBytes>()[device()] += bytes();
  }
  ~PagesOnDevice() { global<ManagedBytes>()[device()] -= bytes(); }
};

struct Managed : Mapped<Allocation> {
  using Mapped::Mapped;

  // Moves the whole allocation. Dropping its pages is the only way to make mincore say that they left the
  // host.
  void move_to(CUdevice device) {
    moved.emplace(device, bytes);
    madvise(pages, bytes, MADV_DONTNEED);
  }

  std::optional<PagesOnDevice> moved;
  bool read_remotely = false;
};

using Pinned = Mapped<Range>;
struct Registered : Range {};

void allocate_pinned(void** pointer, size_t bytes, unsigned /*flags*/ = 0) {
  void*& result = checked(pointer);
  forbid_during_capture();
  result = find_object<Pinned>(create_range<Pinned>(&current_context(), bytes)).pages;
}

void register_host(void* pointer, size_t bytes, unsigned /*flags*/) {
  require(pointer != nullptr && bytes > 0, CUDA_ERROR_INVALID_VALUE);
  require(!global<Objects>().contains(key_of(pointer)), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  const auto range = std::make_shared<Registered>();
  range->start = key_of(pointer);
  range->bytes = bytes;
  add_object(range->start, range, &current_context());
}

void unregister_host(void* pointer) {
  destroy_object<Registered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED>(pointer);
}

void allocate_managed(CUdeviceptr* address, size_t bytes, unsigned flags) {
  require(address != nullptr && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST),
          CUDA_ERROR_INVALID_VALUE);
  forbid_during_capture();
  *address = create_range<Managed>(&current_context(), bytes);
}

void get_pointer_attribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  Range* const range = &range_holding<Range>(address, 1);
  const bool on_host = dynamic_cast<Pinned*>(range) != nullptr || dynamic_cast<Registered*>(range) != nullptr;
  int& result = checked(static_cast<int*>(value));
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      result = on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      result = (range->owner != nullptr ? *range->owner : current_context()).device;
      break;
    default: throw Failure{CUDA_ERROR_NOT_SUPPORTED};
  }
}

// An address that is not known gets zeros, and is no error.
void get_pointer_attributes(unsigned count, const CUpointer_attribute* attributes, void** values,
                            CUdeviceptr address) {
  for (unsigned index = 0; index < count; ++index) {
    try {
      get_pointer_attribute(values[index], attributes[index], address);
    } catch (const Failure&) {
      checked(static_cast<int*>(values[index])) = 0;
    }
  }
}

CUdevice destination(CUdevice device) { return device; }
CUdevice destination(CUmemLocation place) { return device_in(place); }

void prefetch(CUdeviceptr address, size_t bytes, auto place, auto... /*options*/) {
  auto& range = range_holding<Managed>(address, bytes);
  if (destination(place) == CU_DEVICE_CPU) {
    range.moved.reset();
  } else {
    range.move_to(checked_device(destination(place)));
  }
}

void advise(CUdeviceptr address, size_t bytes, CUmem_advise advice, auto /*place*/) {
  auto& range = range_holding<Managed>(address, bytes);
  if (advice == CU_MEM_ADVISE_SET_ACCESSED_BY || advice == CU_MEM_ADVISE_SET_READ_MOSTLY)
    range.read_remotely = true;
  if (advice == CU_MEM_ADVISE_UNSET_ACCESSED_BY) range.read_remotely = false;
}

// Batches of prefetches are checked, but move no page.
void accept_hint(CUdeviceptr address, size_t bytes, auto... /*where*/) {
  range_holding<Managed>(address, bytes);
}

void accept_hints(const CUdeviceptr* addresses, const size_t* sizes, size_t count, auto... /*where*/) {
  require(addresses != nullptr && sizes != nullptr, CUDA_ERROR_INVALID_VALUE);
  for (size_t i = 0; i < count; ++i) accept_hint(addresses[i], sizes[i]);
}

}  // namespace

uint64_t create_managed_range(uint64_t bytes) { return create_range<Managed>(nullptr, bytes); }

void touch_from_kernel(uint64_t address, CUdevice device) {
  const auto after = global<Objects>().upper_bound(address);
  auto* range =
      after == global<Objects>().begin() ? nullptr : dynamic_cast<Managed*>(std::prev(after)->second.get());
  if (range != nullptr && address - range->start < range->bytes && !range->read_remotely)
    range->move_to(device);
}

}  // namespace sim

size_t simManagedPages(int device) {
  if (simFootprint(device) == 0) return 0;
  const std::lock_guard lock(sim::driver_mutex());
  return sim::global<sim::ManagedBytes>()[device];
}

SIM_CUDA(Locked, cuMemAllocHost, 2000, 2, allocate_pinned)
SIM_CUDA(Locked, cuMemAllocHost_v2, 3020, 2, allocate_pinned)
SIM_CUDA(Locked, cuMemHostAlloc, 2020, 3, allocate_pinned)
SIM_CUDA(Locked, cuMemFreeHost, 2000, 1, destroy_object<sim::Pinned>)
SIM_CUDA(Locked, cuMemHostRegister, 4000, 3, register_host)
SIM_CUDA(Locked, cuMemHostRegister_v2, 6050, 3, register_host)
SIM_CUDA(Locked, cuMemHostUnregister, 4000, 1, unregister_host)
SIM_CUDA(Locked, cuMemAllocManaged, 6000, 3, allocate_managed)
SIM_CUDA(Locked, cuPointerGetAttribute, 4000, 3, get_pointer_attribute)
SIM_CUDA(Locked, cuPointerGetAttributes, 7000, 4, get_pointer_attributes)
SIM_CUDA(Locked, cuMemAdvise, 8000, 4, advise)
SIM_CUDA(Locked, cuMemAdvise_v2, 12020, 4, advise)
SIM_CUDA_WITH_PTSZ(Locked, cuMemPrefetchAsync, 8000, 4, prefetch)
SIM_CUDA_WITH_PTSZ(Locked, cuMemPrefetchAsync_v2, 12020, 5, prefetch)
SIM_CUDA_WITH_PTSZ(Locked, cuMemPrefetchBatchAsync, 13000, 8, accept_hints)
