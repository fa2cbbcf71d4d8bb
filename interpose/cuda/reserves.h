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
void watch_current_pool(Device& device);
std::optional<PoolHome> home_of(CUmemoryPool pool);
void watch_graphs(const Device& device);

// Asking the driver about a destroyed pool could crash it, so these return once no thread is asking.
void forget_pool(CUmemoryPool pool);
void pause_pool_readings(const Device& device);

// Forgets the device's pools if its last context has gone meanwhile.
void resume_pool_readings(Device& device);

// Records what changed, and returns the sum.
uint64_t record_reserves(Lane& lane, const Device& device);

}  // namespace vramtrace::interpose::cuda
