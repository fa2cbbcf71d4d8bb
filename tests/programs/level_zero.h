// What the test programs that use Level Zero share.
#pragma once

#include <array>

#include "interpose/level_zero/newer_names.h"
#include "tests/programs/support.h"

namespace spec = vramtrace::level_zero_spec;

constexpr ze_device_mem_alloc_desc_t kOnDevice{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
constexpr ze_host_mem_alloc_desc_t kOnHost{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
constexpr ze_context_desc_t kContext{ZE_STRUCTURE_TYPE_CONTEXT_DESC};

struct LevelZero {
  ze_driver_handle_t driver = nullptr;
  std::array<ze_device_handle_t, 2> devices{};
  ze_device_handle_t device = nullptr;
  ze_context_handle_t context = nullptr;

  void start() {
    uint32_t count = 1;
    CHECK(zeInit(0));
    CHECK(zeDriverGet(&count, &driver));
    count = devices.size();
    CHECK(zeDeviceGet(driver, &count, devices.data()));
    CHECK(zeContextCreate(driver, &kContext, &context));
    device = devices[0];
  }

  void use_tile(uint32_t tile) {
    std::array<ze_device_handle_t, 2> tiles{};
    uint32_t count = tiles.size();
    CHECK(zeDeviceGetSubDevices(devices[0], &count, tiles.data()));
    device = tiles.at(tile);
  }
};

inline LevelZero ze;
