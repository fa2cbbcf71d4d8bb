// What pools and graphs hold from the driver beyond the program's live allocations.
#pragma once

#include <optional>

#include "interpose/cuda/devices.h"
#include "interpose/recorder/lane.h"

namespace vramtrace::interpose::cuda {

struct PoolHome {
  Device* device;
  trace::Memory memory;
};

void watch_pool(CUmemoryPool pool, PoolHome home);
std::optional<PoolHome> home_of(CUmemoryPool pool);
void watch_graphs(const Device& device);

// Each returns once no thread is still asking the driver about those pools.
void forget_pool(CUmemoryPool pool);
void forget_pools(const Device& device);

// After an allocation from the device's current pool. Cheap unless the pool may have grown.
void note_pool_use(Lane& lane, Device& device, bool may_have_grown);

// Records what changed, and returns the sum.
uint64_t record_reserves(Lane& lane, const Device& device);

}  // namespace vramtrace::interpose::cuda
