// Sizes, times and counts as people write them.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace vramtrace {

constexpr int64_t kMiB = int64_t{1} << 20;
constexpr int64_t kGiB = int64_t{1} << 30;

struct Unit {
  std::string_view name;
  double scale;
};

// Three significant digits, in the largest of `units` that the value reaches.
inline std::string format_in(double value, std::span<const Unit> units) {
  Unit unit = units.front();
  for (const Unit& larger : units) {
    if (std::abs(value) >= larger.scale) unit = larger;
  }
  const double scaled = value / unit.scale;
  const double rounder = std::abs(scaled) >= 100 ? 1 : std::abs(scaled) >= 10 ? 10 : 100;
  return fmt::format("{} {}", std::round(scaled * rounder) / rounder, unit.name);
}

template <class Integer>
std::string format_bytes(Integer bytes) {
  static constexpr std::array<Unit, 5> kUnits{
      {{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}}};
  return format_in(static_cast<double>(bytes), kUnits);
}

inline std::string format_seconds(double seconds) {
  static constexpr std::array<Unit, 6> kUnits{
      {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"min", 60}, {"h", 3600}, {"days", 86400}}};
  return seconds == 0 ? "0 s" : format_in(seconds, kUnits);
}

template <class Integer>
std::string format_count(Integer count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

// "1 call", "1,200 calls"
template <class Integer>
std::string count_of(Integer count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun,
                     count == 1                                    ? ""
                     : noun.ends_with('s') || noun.ends_with("ch") ? "es"
                                                                   : "s");
}

template <class Part, class Whole>
double share(Part part, Whole whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

inline std::string format_percent(double fraction) {
  return fmt::format("{:.{}f}%", fraction * 100, std::abs(fraction) < 0.1 ? 1 : 0);
}

// A number that is not negative, then one of `units` in any case. Spaces may stand around either.
inline std::optional<double> parse_in(std::string_view text, std::span<const Unit> units) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  double value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(value) || value < 0) return std::nullopt;
  std::string name;
  for (const unsigned char letter : std::string_view(rest, text.end())) {
    if (std::isspace(letter) == 0) name.push_back(static_cast<char>(std::tolower(letter)));
  }
  for (const Unit& unit : units) {
    if (unit.name == name) return value * unit.scale;
  }
  return std::nullopt;
}

constexpr std::string_view kSizeExample = "a number of bytes, or a size such as 512 MiB, 1.5GiB or 24GB";

// GiB and G are powers of 1,024; GB is a power of 1,000.
inline std::optional<uint64_t> parse_size(std::string_view text) {
  static constexpr std::array<Unit, 19> kUnits{{{"", 1},
                                                {"b", 1},
                                                {"bytes", 1},
                                                {"k", 0x1p10},
                                                {"ki", 0x1p10},
                                                {"kib", 0x1p10},
                                                {"kb", 1e3},
                                                {"m", 0x1p20},
                                                {"mi", 0x1p20},
                                                {"mib", 0x1p20},
                                                {"mb", 1e6},
                                                {"g", 0x1p30},
                                                {"gi", 0x1p30},
                                                {"gib", 0x1p30},
                                                {"gb", 1e9},
                                                {"t", 0x1p40},
                                                {"ti", 0x1p40},
                                                {"tib", 0x1p40},
                                                {"tb", 1e12}}};
  const std::optional<double> bytes = parse_in(text, kUnits);
  if (!bytes || *bytes > 0x1p53) return std::nullopt;
  return static_cast<uint64_t>(std::llround(*bytes));
}

inline std::optional<double> parse_seconds(std::string_view text) {
  static constexpr std::array<Unit, 7> kUnits{
      {{"", 1}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}}};
  return parse_in(text, kUnits);
}

}  // namespace vramtrace
