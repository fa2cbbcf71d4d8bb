// Named stretches of the program. They never start a trace: one that opens before the first GPU call is
// remembered until then.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace vramtrace::interpose {

class Lane;

void begin_phase(uint64_t range, std::string_view name);
void begin_test(uint64_t range, std::string_view name, std::optional<uint64_t> budget,
                uint64_t expected_failures);
void end_phase(uint64_t range);
void record_early_phases(Lane& lane);

}  // namespace vramtrace::interpose
