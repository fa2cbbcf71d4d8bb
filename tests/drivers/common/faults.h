// Delays, failures and the call log, which any simulated function can be given by name.
#pragma once

#include <cstdint>
#include <string_view>

namespace sim {

// "cuMemPrefetchAsync_v2_ptsz" has the base name "cuMemPrefetchAsync".
std::string_view base_name(std::string_view name);

bool is_absent(std::string_view name);

// Logs the call and sits out its delays. Returns the code that it must fail with, or 0.
int inject_faults(const char* name, uint64_t bytes, int not_supported_code);

}  // namespace sim
