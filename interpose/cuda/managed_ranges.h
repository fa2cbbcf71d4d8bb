// The live managed allocations, and where their pages are.
#pragma once

#include <cstdint>

namespace vramtrace::interpose::cuda {

void add_managed_range(uint64_t address, uint64_t bytes) noexcept;
void remove_managed_range(uint64_t address) noexcept;
bool has_managed_ranges();

// Pages that are on some device or were never touched, estimated from a sample.
uint64_t managed_bytes_off_host();

}  // namespace vramtrace::interpose::cuda
