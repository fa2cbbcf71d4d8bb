// What the device layer asks of a vendor's driver. A back end fills in one Backend and points to it from the
// Api that its hooks name, which is all that registers it.
//
// Every function is bound by the rules for queries: it initialises nothing, waits for nothing, and asks the
// driver only what will succeed. Only `device_holding` is called on a hot path.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/trace/definitions.h"
#include "interpose/base/contain.h"
#include "interpose/loader/hook.h"

namespace vramtrace::interpose::device {

struct Device;

struct ProcessUse {
  uint32_t pid;
  uint64_t bytes;
  bool only_draws;  // The process uses the device for graphics, and has no compute context.
};

struct Backend {
  trace::Vendor vendor;
  const Api& api;

  // Calls `device::define` if the driver knows that ordinal, and returns null if it does not.
  Device* (*describe)(int ordinal);

  // `new_context` is 0, or a context that has just been made and may not be current yet. Belongs inside
  // `contain`.
  std::optional<uint64_t> (*free_bytes)(const Device& device, uint64_t new_context);

  // The rest come in groups, each of which a back end may leave out along with the feature.

  // Footprint readings need the processes that hold memory on the device. Given `until_pid`, the list may
  // end once it has that one. Where this process is not listed, its footprint is estimated from free memory.
  // Belongs inside `contain`.
  std::vector<ProcessUse> (*processes)(const Device& device, std::optional<uint32_t> until_pid) = nullptr;

  // The shared handlers need these for calls that name no device. They give null or 0 if the thread has none.
  Device* (*current_device)() = nullptr;
  uint64_t (*current_context)() = nullptr;

  // Pools that do not name a block's device need this. It is null for an address that is on none.
  Device* (*device_holding)(const void* address) = nullptr;

  // Reserves need these. They are called with the thread's capture mode relaxed.
  uint64_t (*current_pool)(const Device& device) = nullptr;
  std::optional<uint64_t> (*pool_reserve)(uint64_t pool) = nullptr;
  uint64_t (*release_threshold)(uint64_t pool) = nullptr;
  std::optional<uint64_t> (*graph_reserve)(const Device& device) = nullptr;

  // Reserves need these too. The first returns the mode to restore, or nothing if it failed.
  std::optional<int> (*relax_capture_mode)() = nullptr;
  void (*restore_capture_mode)(int mode) = nullptr;
};

// Some queries invalidate a stream capture on any thread, unless this thread's capture mode is relaxed.
template <class Queries>
void without_disturbing_captures(const Backend& backend, Queries&& queries) {
  contain([&] {
    const std::optional<int> mode = backend.relax_capture_mode();
    if (!mode) return;
    queries();
    backend.restore_capture_mode(*mode);
  });
}

}  // namespace vramtrace::interpose::device
