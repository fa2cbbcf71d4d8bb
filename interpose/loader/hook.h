// One line names a hooked function, and yields its export, its entry for lookups and the slots for the
// real functions behind it:
//
//   VRAMTRACE_RAW_HOOK(kCuda, cuInit, decltype(::cuInit), handler);
//
// A call, by any route, becomes `handler(entry, real, arguments...)`.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/trace/events.h"
#include "interpose/loader/loaded_objects.h"

namespace vramtrace::interpose {

namespace device {
struct Backend;
}

struct Api {
  std::string_view library;  // How the name of the library that implements it begins.
  int not_initialised;
  int out_of_memory = 0;
  trace::Outcome (*outcome)(int result) = nullptr;
  bool (*is_in_use)() = nullptr;             // Asks the library itself, without initialising it.
  const device::Backend* backend = nullptr;  // Set if this is a vendor's driver.
  bool has_several_versions = false;         // They can be loaded side by side.
  void* (*stand_in)() =
      nullptr;  // Set where our export is looked up for its own sake, with nothing behind it.
};

inline constexpr Api kNoApi{.library = "", .not_initialised = 0};

// Where the loader would have sent a call to the exported name from code in [begin, end).
struct Binding {
  uintptr_t begin;
  uintptr_t end;
  mutable std::atomic<uint64_t> unloads;
  void* real;
  const Binding* next;
};

// How many libraries that define one name can be loaded at once.
constexpr size_t kSlots = 4;

struct Hook {
  const char* name;
  const Api& api;
  void* (*wrapper)(size_t slot);
  bool is_exported = true;
  std::array<std::atomic<void*>, kSlots> slots{};
  std::atomic<const Binding*> bindings{nullptr};
  std::atomic<trace::StringId> name_id{0};
};

// The linker gathers what each VRAMTRACE_RAW_HOOK lists between these two.
extern Hook* const first_hook asm("__start_vramtrace_hooks");
extern Hook* const past_last_hook asm("__stop_vramtrace_hooks");

inline std::span<Hook* const> all_hooks() { return {&first_hook, &past_last_hook}; }

// The real function for that caller. It follows the loader: the global scope first, then what the caller was
// linked with. Belongs inside `contain`.
void* resolve(const Hook& hook, const std::optional<LoadedObject>& caller);

// What to hand to a program that looked up `real`. It is `real` itself if that cannot be hooked.
void* wrap(Hook& hook, void* real) noexcept;

[[gnu::cold]] void* bind_export(Hook& hook, const void* caller) noexcept;

inline void* real_behind_export(Hook& hook, const void* caller) {
  const uint64_t unloads = unload_count();
  const auto address = reinterpret_cast<uintptr_t>(caller);
  for (const Binding* known = hook.bindings.load(std::memory_order_acquire); known != nullptr;
       known = known->next) {
    if (address - known->begin < known->end - known->begin &&
        known->unloads.load(std::memory_order_relaxed) == unloads) [[likely]]
      return known->real;
  }
  return bind_export(hook, caller);
}

struct Entry {
  Hook& hook;
  const void* frame;  // Of the function that the program called: where its stack begins.
};

// Carries a function or a lambda as a type, which is easier on compilers than a reference in a
// specialisation.
template <auto& Value>
struct Constant {
  static constexpr auto& value = Value;
};

template <Hook& Self, class Handler, class Function>
struct Thunks;

template <Hook& Self, class Handler, class Result, class... Arguments>
struct Thunks<Self, Handler, Result(Arguments...)> {
  using Function = Result(Arguments...);

  // Takes `entry` by reference, which keeps the thunk's frame alive under it.
  [[gnu::noinline]] static Result handle(const Entry& entry, void* real, Arguments... arguments) {
    return Handler::value(entry, reinterpret_cast<Function*>(real), arguments...);
  }

  static Result exported(Arguments... arguments) {
    void* const real = real_behind_export(Self, __builtin_return_address(0));
    if (real == nullptr) return static_cast<Result>(Self.api.not_initialised);
    return handle({Self, __builtin_frame_address(0)}, real, arguments...);
  }

  template <size_t Slot>
  static Result looked_up(Arguments... arguments) {
    return handle({Self, __builtin_frame_address(0)}, Self.slots[Slot].load(std::memory_order_relaxed),
                  arguments...);
  }

  static void* wrapper(size_t slot) {
    static constexpr std::array<Function*, kSlots> kWrappers{looked_up<0>, looked_up<1>, looked_up<2>,
                                                             looked_up<3>};
    return reinterpret_cast<void*>(kWrappers[slot]);
  }
};

// The same, with the handler inlined into the two entries that nearly every program uses.
template <Hook& Self, class Handler, class Function>
struct FlatThunks;

template <Hook& Self, class Handler, class Result, class... Arguments>
struct FlatThunks<Self, Handler, Result(Arguments...)> {
  using Function = Result(Arguments...);

  template <bool Exported>
  [[gnu::flatten, gnu::hot]] static Result enter(Arguments... arguments) {
    void* const real = Exported ? real_behind_export(Self, __builtin_return_address(0))
                                : Self.slots[0].load(std::memory_order_relaxed);
    if (real == nullptr) [[unlikely]]
      return static_cast<Result>(Self.api.not_initialised);
    return Handler::value({Self, __builtin_frame_address(0)}, reinterpret_cast<Function*>(real),
                          arguments...);
  }

  static constexpr Function& exported = enter<true>;

  static void* wrapper(size_t slot) {
    return slot == 0 ? reinterpret_cast<void*>(enter<false>) : Thunks<Self, Handler, Function>::wrapper(slot);
  }
};

}  // namespace vramtrace::interpose

#include "interpose/loader/export_x86.h"

#define VRAMTRACE_RAW_HOOK(api, name, Function, handler) \
  VRAMTRACE_HOOK_WITH(Thunks, api, name, Function, handler)

// A hook that only `dlsym` hands out, for a name that other libraries may define for their own purposes.
#define VRAMTRACE_LOOKUP_HOOK(name, Function, handler)              \
  VRAMTRACE_UNEXPORTED_HOOK(hook_##name, #name, Function, handler); \
  [[gnu::section("vramtrace_hooks"), gnu::used]] constinit Hook* const listed_##name = &hook_##name

// A hook for a function that has no lasting name. Our own code puts `wrap(variable, real)` in its place.
#define VRAMTRACE_PRIVATE_HOOK(variable, Function, handler) \
  VRAMTRACE_UNEXPORTED_HOOK(variable, "", Function, handler)

#define VRAMTRACE_UNEXPORTED_HOOK(variable, name, Function, handler) \
  extern Hook variable;                                              \
  constinit Hook variable { name, kNoApi, Thunks<variable, Constant<handler>, Function>::wrapper, false }

#define VRAMTRACE_HOOK_WITH(Entries, api, name, Function, handler)                                   \
  extern Hook hook_##name;                                                                           \
  using Thunks_##name = Entries<hook_##name, Constant<handler>, Function>;                           \
  constinit Hook hook_##name{#name, api, Thunks_##name::wrapper};                                    \
  [[gnu::section("vramtrace_hooks"), gnu::used]] constinit Hook* const listed_##name = &hook_##name; \
  VRAMTRACE_EXPORT(name, Thunks_##name::exported)
