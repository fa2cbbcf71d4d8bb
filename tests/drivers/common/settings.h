// The simulated machine, as the SIM_* variables describe it to every simulated library.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace sim {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kGiB = 1024 * kMiB;

constexpr uint64_t round_up(uint64_t bytes, uint64_t step) { return (bytes + step - 1) / step * step; }

// Ends the process: a test with a mistyped setting must not pass by accident.
[[noreturn]] void reject_setting(const std::string& text);

// Digits, optionally followed by KiB, MiB or GiB.
uint64_t parse_number(const std::string& text);
// Leaves out empty parts.
std::vector<std::string> split(const std::string& text, char separator);

uint64_t number_setting(const char* variable, uint64_t fallback);
std::vector<std::string> list_setting(const char* variable);

inline uint64_t capacity() { return number_setting("SIM_CAPACITY", 80 * kGiB); }
inline int device_count() { return static_cast<int>(number_setting("SIM_DEVICES", 1)); }
inline uint64_t other_process_bytes() { return number_setting("SIM_OTHER_PROCESS", 0); }

constexpr std::array<uint8_t, 16> device_uuid(int ordinal) {
  return {0x51, 0x3a, 0xc0, 0xde, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, static_cast<uint8_t>(ordinal)};
}

}  // namespace sim
