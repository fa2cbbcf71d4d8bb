#include "interpose/device/registry.h"

#include <algorithm>
#include <mutex>

#include "interpose/recorder/recorder.h"

namespace vramtrace::interpose::device {
namespace {

struct Definer {
  std::mutex mutex;
};

template <class Question, class... Arguments>
Device* first_answer(Question Backend::*question, Arguments... arguments) {
  for (size_t vendor = 0; vendor < kMaxVendors; ++vendor) {
    const Backend* const backend = devices_of(static_cast<trace::Vendor>(vendor)).backend;
    if (backend == nullptr || backend->*question == nullptr) continue;
    if (Device* const device = (backend->*question)(arguments...)) return device;
  }
  return nullptr;
}

}  // namespace

Device* holding(const void* address) { return first_answer(&Backend::device_holding, address); }

Device* current() {
  if (Device* const device = first_answer(&Backend::current_device)) return device;
  // A thread with no context can only mean the one device that the program has used.
  Device* only = nullptr;
  size_t count = 0;
  for_each_device([&](Device& device) { only = ++count == 1 ? &device : nullptr; });
  return only;
}

const Backend* backend_of(trace::Vendor vendor) {
  for (const Hook* hook : all_hooks()) {
    if (hook->api.backend != nullptr && hook->api.backend->vendor == vendor) return hook->api.backend;
  }
  return nullptr;
}

Device* define(const Backend& backend, trace::Device description) {
  if (!has_slot(backend.vendor, description.ordinal)) return nullptr;
  description.vendor = backend.vendor;
  const std::lock_guard lock(per_process<Definer>().mutex);
  VendorDevices& devices = devices_of(backend.vendor);
  Slot& slot = devices.slots[description.ordinal];
  if (slot.device != nullptr) return slot.device;
  auto* const device = new Device{.id = recorder().intern(description),
                                  .backend = backend,
                                  .ordinal = static_cast<int>(description.ordinal),
                                  .capacity = description.capacity,
                                  .uuid = description.uuid};
  devices.used = std::max<size_t>(devices.used, description.ordinal + 1);
  devices.backend = &backend;
  slot.device = device;
  slot.id = device->id;
  return device;
}

Device* at(trace::Vendor vendor, int ordinal) {
  if (!has_slot(vendor, ordinal)) return nullptr;
  if (Device* const known = devices_of(vendor).slots[ordinal].device) return known;
  const Backend* const backend = backend_of(vendor);
  return backend != nullptr ? backend->describe(ordinal) : nullptr;
}

Device* with_id(trace::DeviceId id) {
  Device* found = nullptr;
  for_each_device([&](Device& device) {
    if (device.id == id) found = &device;
  });
  return found;
}

}  // namespace vramtrace::interpose::device
