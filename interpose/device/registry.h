// The devices that the program has used, by vendor and ordinal. Looking one up takes no lock.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "interpose/base/per_process.h"
#include "interpose/device/device.h"

namespace vramtrace::interpose::device {

// trace::Vendor must have no more values than this.
constexpr size_t kMaxVendors = 4;
constexpr size_t kMaxOrdinals = 128;

constexpr bool has_slot(trace::Vendor vendor, size_t ordinal) {
  return static_cast<size_t>(vendor) < kMaxVendors && ordinal < kMaxOrdinals;
}

struct Slot {
  std::atomic<Device*> device{nullptr};
  std::atomic<trace::DeviceId> id{0};  // With this copy, a pool's hot path need not load the Device.
};

struct VendorDevices {
  // A back end sets this if its driver has just one device, which spares a query in each call.
  std::atomic<Device*> only{nullptr};
  std::atomic<const Backend*> backend{nullptr};  // It is null until a device is defined.
  std::atomic<size_t> used{0};                   // No slot from this one on is filled.
  std::array<Slot, kMaxOrdinals> slots;
};

inline VendorDevices& devices_of(trace::Vendor vendor) {
  return per_process<std::array<VendorDevices, kMaxVendors>>()[static_cast<size_t>(vendor)];
}

// Null if the library has no back end for that vendor.
const Backend* backend_of(trace::Vendor vendor);

// Puts the device into the trace and the registry, unless it is there already. Its id and vendor are filled
// in here. Null if the registry has no slot for it. Belongs inside `contain`.
Device* define(const Backend& backend, trace::Device description);

// Asks the back end about the device on its first use. Null for an ordinal that the driver does not know.
Device* at(trace::Vendor vendor, int ordinal);

// The same as `id_of(at(vendor, ordinal))`, for a hot path.
inline trace::DeviceId id_at(trace::Vendor vendor, int ordinal) {
  if (!has_slot(vendor, ordinal)) [[unlikely]]
    return 0;
  const trace::DeviceId id = devices_of(vendor).slots[ordinal].id;
  if (id == 0) [[unlikely]]
    return id_of(at(vendor, ordinal));
  return id;
}

// These two ask only the drivers that the program has used, and give null if none knows.
Device* holding(const void* address);
Device* current();

// Null unless a device has that id.
Device* with_id(trace::DeviceId id);

template <class Use>
void for_each_device(Use&& use) {
  for (size_t vendor = 0; vendor < kMaxVendors; ++vendor) {
    const VendorDevices& devices = devices_of(static_cast<trace::Vendor>(vendor));
    for (const Slot& slot : std::span(devices.slots).first(devices.used)) {
      if (Device* const device = slot.device) use(*device);
    }
  }
}

}  // namespace vramtrace::interpose::device
