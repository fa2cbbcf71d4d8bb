// The figures that a gate can compare, by their keys in summaries and budgets.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "core/units.h"

namespace vramtrace::gate {

enum class Quantity : uint8_t { Bytes, Count, Seconds };

enum class Level : uint8_t { Overall, Device, Owner, Phase, Site };
constexpr std::array<std::string_view, 5> kLevelNames{"overall", "device", "owner", "phase", "site"};

struct Metric {
  std::string_view key;
  std::string_view title;
  Quantity quantity;
  std::array<bool, kLevelNames.size()> levels;  // At which it exists.
  bool by_default = false;                      // Compared with a baseline unless the budget says otherwise.
  std::string_view site_key = {};               // Its name among a site's figures.
  std::string_view steady_key = {};             // What stands in for it where threads overlap,
  std::string_view pooled_key = {};             // and where they are a pool.

  constexpr bool exists_at(Level level) const { return levels[static_cast<size_t>(level)]; }
};

// clang-format off
inline constexpr std::array<Metric, 14> kMetrics{{
    {"peak_device_bytes", "requested peak", Quantity::Bytes, {true, true, true, true, true}, true,
     "bytes_at_peak", "steady_device_bytes", "pooled_device_bytes"},
    {"peak_tensor_bytes", "tensor peak", Quantity::Bytes, {true, true, true, true, true}, true,
     "tensor_bytes_at_peak", "steady_tensor_bytes", "pooled_tensor_bytes"},
    {"live_device_bytes", "live at the end", Quantity::Bytes, {true, true, true, false, true}, true, "live_bytes"},
    {"failures", "failed requests", Quantity::Count, {true}, true},
    {"own_peak_bytes", "own peak", Quantity::Bytes, {false, false, false, true}, true, {}, {}, "pooled_own_peak_bytes"},
    {"live_tensor_bytes", "tensors live at the end", Quantity::Bytes, {true, false, false, false, true}, false,
     "live_tensor_bytes"},
    {"allocations", "allocations", Quantity::Count, {true, false, false, false, true}, false, "allocations"},
    {"allocated_bytes", "bytes allocated in all", Quantity::Bytes, {true, false, false, false, true}, false,
     "allocated_bytes"},
    {"tensors", "tensors allocated", Quantity::Count, {true, false, false, false, true}, false, "tensors"},
    {"peak_managed_bytes", "managed peak", Quantity::Bytes, {true}},
    {"peak_pinned_bytes", "pinned peak", Quantity::Bytes, {true}},
    {"peak_footprint_bytes", "measured footprint", Quantity::Bytes, {true, true, false, true}},
    {"call_seconds", "time in GPU calls", Quantity::Seconds, {true}},
    {"seconds", "duration", Quantity::Seconds, {true, false, false, true}},
}};
// clang-format on

inline constexpr const Metric* kDevicePeak = kMetrics.data();
inline constexpr const Metric* kLive = &kMetrics[2];
inline constexpr const Metric* kFailures = &kMetrics[3];
inline constexpr const Metric* kOwnPeak = &kMetrics[4];

inline std::string format_figure(const Metric& metric, double value) {
  if (metric.quantity == Quantity::Bytes) return format_bytes(value);
  return metric.quantity == Quantity::Seconds ? format_seconds(value) : format_count(std::llround(value));
}

// What figures are about: the whole run, or a part that a budget can name.
struct Scope {
  Level level = Level::Overall;
  std::string name;

  auto operator<=>(const Scope&) const = default;  // NOLINT(modernize-use-nullptr): it sees the implied 0.

  std::string_view level_name() const { return kLevelNames[static_cast<size_t>(level)]; }
  std::string label() const {
    return level == Level::Overall ? "overall" : fmt::format("{} {}", level_name(), name);
  }
};

}  // namespace vramtrace::gate
