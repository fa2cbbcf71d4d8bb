// The state that the simulated libcuda's files share. Unless noted, it is guarded by driver_mutex().
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <vector>

#include "tests/drivers/common/settings.h"
#include "tests/drivers/cuda/entry.h"

namespace sim {

constexpr uint64_t kPage = 2 * kMiB;

// Memory of one device, taken in whole steps. Every byte of the footprint belongs to one of these.
class Holding {
 public:
  explicit Holding(CUdevice device, uint64_t bytes = 0, uint64_t step = kPage)
      : device_(device), step_(step) {
    resize(bytes);
  }
  Holding(const Holding&) = delete;
  Holding& operator=(const Holding&) = delete;
  ~Holding() { shrink_to(0); }

  void resize(uint64_t bytes);
  void grow_to(uint64_t bytes);
  void shrink_to(uint64_t bytes) noexcept;
  // Needs no lock.
  uint64_t bytes() const { return bytes_; }
  CUdevice device() const { return device_; }

 private:
  CUdevice device_;
  uint64_t step_;
  std::atomic<uint64_t> bytes_ = 0;
};

CUdevice checked_device(CUdevice device);

// CU_DEVICE_CPU for a place that is not on a device.
inline CUdevice device_in(const CUmemLocation& place) {
  constexpr int kLocalityDomain =
      6;  // From CUDA 13.4. The device is in the first byte, and the domain in the second.
  if (place.type == kLocalityDomain) return place.id & 0xff;
  return place.type == CU_MEM_LOCATION_TYPE_DEVICE ? place.id : CU_DEVICE_CPU;
}

// Managed memory that belongs to no context, as a managed pool gives it.
uint64_t create_managed_range(uint64_t bytes);

// Faults a managed allocation over to the device, if the address lies in one.
void touch_from_kernel(uint64_t address, CUdevice device);

// Plays a driver that pages to the host when little is left.
void page_if_tight(CUdevice device);

// Host memory that the driver keeps for good.
inline void take_host_memory(uint64_t bytes) {
  if (bytes != 0)
    std::ignore =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

struct SharedPage;

struct Context {
  explicit Context(CUdevice ordinal)
      : device(ordinal), own(ordinal, 0, kMiB), local_memory(ordinal), streams(ordinal) {}

  const CUdevice device;
  std::atomic<bool> active = false;
  int references = 0;
  Context* primary = nullptr;  // Set in a green context, which holds nothing itself.
  Holding own;
  Holding local_memory;
  Holding streams;
  uint64_t stream_count = 0;
  uint64_t synchronisations = 0;
  bool will_fault = false;  // At the next wait.
  std::vector<std::weak_ptr<SharedPage>> shared_pages;
  // All kernels of a context run one after another, whatever their stream.
  std::chrono::steady_clock::time_point busy_until;
};

// From a kernel's fault until a context is torn down, most calls fail.
inline std::atomic<bool> has_faulted = false;
inline void require_no_fault() { require(!has_faulted, CUDA_ERROR_ILLEGAL_ADDRESS); }

// These need no lock. For a green context they give the primary one.
Context& current_context();
Context& context_or_current(CUcontext handle);
Context& context_of(CUstream stream);

// Anything that a handle or an address names. It dies with its owner, if it has one.
struct Object {
  virtual ~Object() = default;
  Context* owner = nullptr;
};

using Objects = std::map<uint64_t, std::shared_ptr<Object>>;

// Keys are addresses or handles, which are integers in some calls and pointers in others.
template <class Handle>
uint64_t key_of(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<uint64_t>(handle);
  } else {
    return handle;
  }
}

inline void add_object(uint64_t key, std::shared_ptr<Object> object, Context* owner) {
  object->owner = owner;
  global<Objects>()[key] = std::move(object);
}

template <class Type, class Handle, class... Arguments>
Type& create_object(Handle* handle, Context* owner, Arguments&&... arguments) {
  Handle& result = checked(handle);
  const auto object = std::make_shared<Type>(std::forward<Arguments>(arguments)...);
  add_object(key_of(object.get()), object, owner);
  result = reinterpret_cast<Handle>(object.get());
  return *object;
}

template <class Type>
Type& find_object(auto handle, CUresult if_unknown = CUDA_ERROR_INVALID_VALUE) {
  const auto found = global<Objects>().find(key_of(handle));
  Type* object = found == global<Objects>().end() ? nullptr : dynamic_cast<Type*>(found->second.get());
  require(object != nullptr, if_unknown);
  return *object;
}

template <class Type, CUresult kIfUnknown = CUDA_ERROR_INVALID_VALUE>
void destroy_object(auto handle) {
  find_object<Type>(handle, kIfUnknown);
  global<Objects>().erase(key_of(handle));
}

}  // namespace sim
