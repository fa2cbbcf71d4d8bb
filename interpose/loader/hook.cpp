#include "interpose/loader/hook.h"

#include <fmt/core.h>

#include <cerrno>
#include <new>

#include "interpose/base/contain.h"
#include "interpose/loader/query.h"
#include "interpose/recorder/recorder.h"

namespace vramtrace::interpose {

namespace {

bool is_still_loaded(const Hook& hook, void* real) {
  const std::optional<LoadedObject> object = object_containing(real);
  return object && (!hook.is_exported || object->symbol(hook.name) == real);
}

}  // namespace

void* resolve(const Hook& hook, const std::optional<LoadedObject>& caller) {
  if (hook.api.stand_in != nullptr) return hook.api.stand_in();
  bool past_us = false;
  void* global = nullptr;
  void* linked = nullptr;
  void* anywhere = nullptr;
  bool global_is_interposer = false;
  find_object([&](const LoadedObject& object) {
    void* const function = past_us ? object.function(hook.name) : nullptr;
    past_us = past_us || object.is_this_library();
    if (function == nullptr) return false;
    const bool implements_api = object.name().starts_with(hook.api.library);
    if (global == nullptr && object.loaded_at_start()) {
      global = function;
      global_is_interposer = !implements_api;
    }
    if (linked == nullptr && caller && (caller->begin() == object.begin() || caller->needs(object.name()))) {
      linked = function;
    }
    if (anywhere == nullptr && implements_api) anywhere = function;
    return false;
  });
  // Two versions of a vendor's library tell their symbols apart, so there the caller's own comes first.
  if (linked != nullptr && !global_is_interposer) return linked;
  return global != nullptr ? global : anywhere;
}

void* bind_export(Hook& hook, const void* caller) noexcept {
  const int saved_errno = errno;
  void* real = nullptr;
  contain([&] {
    const std::optional<LoadedObject> object = object_containing(caller);
    const uint64_t unloads = unload_count();
    real = resolve(hook, object);
    if (real == nullptr) return;
    const auto address = reinterpret_cast<uintptr_t>(caller);
    const auto [begin, end] = object ? object->segment_at(caller) : AddressRange{address, address + 1};
    // Never freed, since other threads read the list with no lock. So one that still holds is renewed.
    const Binding* const others = hook.bindings.load(std::memory_order_acquire);
    for (const Binding* known = others; known != nullptr; known = known->next) {
      if (known->begin == begin && known->end == end && known->real == real)
        return known->unloads.store(unloads);
    }
    hook.bindings.store(new Binding{begin, end, unloads, real, others}, std::memory_order_release);
  });
  errno = saved_errno;
  return real;
}

void* wrap(Hook& hook, void* real) noexcept {
  void* wrapped = real;
  contain([&] {
    // A library may keep the driver's pointer in a variable of the same name.
    const std::optional<LoadedObject> object = object_containing(real);
    if (object && (object->is_this_library() || !object->holds_code_at(real))) return;
    for (const bool may_evict : {false, true}) {
      for (size_t slot = 0; slot < kSlots; ++slot) {
        void* held = hook.slots[slot];
        const bool vacant = held == nullptr || (may_evict && !is_still_loaded(hook, held));
        if ((vacant && hook.slots[slot].compare_exchange_strong(held, real)) || held == real) {
          wrapped = hook.wrapper(slot);
          return;
        }
      }
    }
    if (!hook.is_exported) return;
    recorder().note_gap(
        true, fmt::format("{} is defined by over {} libraries, and some were not traced", hook.name, kSlots));
  });
  return wrapped;
}

void* library_function(const Api& api, const char* name) noexcept {
  void* function = nullptr;
  contain([&] {
    find_object([&](const LoadedObject& object) {
      function = object.name().starts_with(api.library) ? object.symbol(name) : nullptr;
      return function != nullptr;
    });
  });
  return function;
}

}  // namespace vramtrace::interpose
