#pragma once

#include "interpose/cuda/devices.h"

namespace vramtrace::interpose::cuda {

// Null for the host. Older signatures name a place by a device's ordinal, newer ones by a structure.
inline Device* device_in(CUdevice place) { return device_at(place); }
inline Device* device_in(const CUmemLocation& place) {
  return place.type == CU_MEM_LOCATION_TYPE_DEVICE ? device_at(place.id) : nullptr;
}

inline trace::Memory memory_in(const CUmemLocation& place, CUmemAllocationType type) {
  if (type == CU_MEM_ALLOCATION_TYPE_MANAGED) return trace::Memory::Managed;
  return place.type == CU_MEM_LOCATION_TYPE_DEVICE ? trace::Memory::Device : trace::Memory::Pinned;
}

}  // namespace vramtrace::interpose::cuda
