// A simulated Level Zero driver, for the real loader to open through ZE_ENABLE_ALT_DRIVERS.
#pragma once

#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>

#include <deque>
#include <map>
#include <mutex>

#include "interpose/level_zero/newer_names.h"
#include "tests/drivers/common/export.h"
#include "tests/drivers/common/settings.h"

namespace sim::ze {

namespace spec = vramtrace::level_zero_spec;

// A device, a sub-device or a sysman memory module: their handles all point here.
struct Device {
  int number = 0;
  uint64_t capacity = 0;
  uint64_t used = 0;
  Device* parent = nullptr;
  std::vector<Device*> tiles;

  uint64_t free() const;
  uint64_t largest_request() const { return number_setting("SIM_ZE_MAX_ALLOC", capacity); }
};

template <class Handle>
Device& device_of(Handle handle) {
  require(handle != nullptr, ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
  return *reinterpret_cast<Device*>(handle);
}

// For objects that need no state.
template <class Handle>
void make_handle(Handle* handle) {
  require(handle != nullptr, ZE_RESULT_ERROR_INVALID_NULL_POINTER);
  *handle = reinterpret_cast<Handle>(new uint64_t[8]{});
}

constexpr auto succeed = [](auto... /*arguments*/) {};
constexpr auto create = [](auto... arguments) {
  make_handle(std::get<sizeof...(arguments) - 1>(std::tuple(arguments...)));
};

// Thrown, so that the wait holds no lock.
struct DeviceIsFull {};
void block_before_failing();

template <class Body, class... Arguments>
ze_result_t enter(const char* name, Body body, Arguments... arguments) {
  return run_call(name, size_argument(arguments...), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, [&] {
    try {
      const std::lock_guard lock(global<std::mutex>());
      body(arguments...);
    } catch (const DeviceIsFull&) {
      block_before_failing();
      throw Failure{ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY};
    }
  });
}

}  // namespace sim::ze

// Fills the entry of `table` for the function whose name is `prefix` and `name` joined.
#define SIM_ZE(prefix, name, body) \
  table->pfn##name = [](auto... arguments) { return ::sim::ze::enter(#prefix #name, body, arguments...); }

// The export is named by a label, because headers differ in which getters they declare.
#define SIM_ZE_TABLE(getter, Table)                                    \
  void fill_##getter(Table* table, int version);                       \
  ze_result_t export_##getter(int version, Table* table) asm(#getter); \
  ze_result_t export_##getter(int version, Table* table) {             \
    fill_##getter(table, version);                                     \
    return ZE_RESULT_SUCCESS;                                          \
  }                                                                    \
  void fill_##getter([[maybe_unused]] Table* table, [[maybe_unused]] int version)
