// The figures that a gate can compare, by their keys in summaries and budgets.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/units.h"

namespace vramtrace::gate {

enum class Quantity : uint8_t { Bytes, Count, Seconds };

enum class Level : uint8_t { Overall, Rank, Device, Owner, Phase, Site, Role, Module };
constexpr std::array<std::string_view, 8> kLevelNames{"overall", "rank", "device", "owner",
                                                      "phase",   "site", "role",   "module"};

inline std::optional<Level> level_named(std::string_view name) {
  const auto* found = std::ranges::find(kLevelNames, name);
  return found != kLevelNames.end() ? std::optional(static_cast<Level>(found - kLevelNames.begin()))
                                    : std::nullopt;
}

template <class... Levels>
constexpr unsigned at(Levels... levels) {
  return ((1U << static_cast<unsigned>(levels)) | ...);
}

struct Tolerance {
  double fraction = 0;
  double amount = 0;
  bool off = false;
};
constexpr Tolerance kOnePercent{.fraction = 0.01};
constexpr Tolerance kNotCompared{.off = true};

struct Metric {
  std::string_view key;
  std::string_view title;
  Quantity quantity;
  unsigned levels;                     // At which it exists.
  Tolerance tolerance = kNotCompared;  // Unless the budget gives another.
  std::string_view site_key = {};      // Its name among a site's figures.
  std::string_view at_most_key = {};   // The name of an upper bound on a line's or an owner's own peak.

  constexpr bool exists_at(Level level) const { return (levels & at(level)) != 0; }
  constexpr bool is_default() const { return !tolerance.off; }
};

// What the driver measures moves with its version and with the kernels that were loaded, so those two figures
// have room for that. PyTorch pins a few bytes to read a single number, which is no regression.
inline constexpr std::array<Metric, 18> kMetrics = [] {
  using enum Level;
  using enum Quantity;
  constexpr unsigned kEverywhere = at(Overall, Rank, Device, Owner, Phase, Site);
  // clang-format off
  return std::array<Metric, 18>{{
      {"peak_device_bytes", "requested peak", Bytes, kEverywhere, kOnePercent, "bytes_at_peak", "at_most_bytes"},
      {"peak_tensor_bytes", "tensor peak", Bytes, kEverywhere | at(Role, Module), kOnePercent,
       "tensor_bytes_at_peak", "at_most_tensor_bytes"},
      {"peak_managed_bytes", "managed peak", Bytes, at(Overall, Rank), kOnePercent},
      {"peak_pinned_bytes", "pinned peak", Bytes, at(Overall, Rank), {.fraction = 0.01, .amount = kMiB}},
      {"peak_card_bytes", "total on one card", Bytes, at(Overall), {.fraction = 0.1}},
      {"peak_unexplained_bytes", "unexplained memory", Bytes, at(Overall), {.amount = 256 * kMiB}},
      {"live_device_bytes", "live at the end", Bytes, at(Overall, Device, Owner, Site), kOnePercent, "live_bytes"},
      {"live_uncached_bytes", "live at the end outside the cache", Bytes, at(Overall), kOnePercent},
      {"failures", "requests that lacked memory", Count, at(Overall), {}},
      {"pool_failures", "blocks that a pool refused", Count, at(Overall), {}},
      {"own_peak_bytes", "own peak", Bytes, at(Phase), kOnePercent},
      {"live_tensor_bytes", "tensors live at the end", Bytes, at(Overall, Site), kNotCompared, "live_tensor_bytes"},
      {"allocations", "allocations", Count, at(Overall, Site), kNotCompared, "allocations"},
      {"allocated_bytes", "bytes allocated in all", Bytes, at(Overall, Site), kNotCompared, "allocated_bytes"},
      {"tensors", "tensors allocated", Count, at(Overall, Site), kNotCompared, "tensors"},
      {"peak_footprint_bytes", "measured footprint", Bytes, at(Overall, Device, Phase)},
      {"call_seconds", "time in GPU calls", Seconds, at(Overall)},
      {"seconds", "duration", Seconds, at(Overall, Phase)},
  }};
  // clang-format on
}();

consteval const Metric* metric_named(std::string_view key) {
  return &kMetrics.at(std::ranges::find(kMetrics, key, &Metric::key) - kMetrics.begin());
}
inline constexpr const Metric* kDevicePeak = metric_named("peak_device_bytes");
inline constexpr const Metric* kTensorPeak = metric_named("peak_tensor_bytes");
inline constexpr const Metric* kManagedPeak = metric_named("peak_managed_bytes");
inline constexpr const Metric* kPinnedPeak = metric_named("peak_pinned_bytes");
inline constexpr const Metric* kCardPeak = metric_named("peak_card_bytes");
inline constexpr const Metric* kUnexplained = metric_named("peak_unexplained_bytes");
inline constexpr const Metric* kLive = metric_named("live_device_bytes");
inline constexpr const Metric* kLiveUncached = metric_named("live_uncached_bytes");
inline constexpr const Metric* kFailures = metric_named("failures");
inline constexpr const Metric* kPoolFailures = metric_named("pool_failures");
inline constexpr const Metric* kOwnPeak = metric_named("own_peak_bytes");

constexpr bool counts_failures(const Metric& metric) {
  return &metric == kFailures || &metric == kPoolFailures;
}

// Where it differs from the tensor peak, this stands in for that against a baseline.
constexpr std::string_view kWithoutSlack = "peak_tensor_bytes_without_slack";

// However a baseline's work could have been scheduled, twice its real peak is a regression.
inline double capped(double peak, double ceiling) {
  return std::max(peak, std::min(ceiling, std::floor(1.9 * peak)));
}

inline std::string format_figure(const Metric& metric, double value) {
  if (metric.quantity == Quantity::Bytes) return format_bytes(value);
  return metric.quantity == Quantity::Seconds ? format_seconds(value) : format_count(std::llround(value));
}

// A device is named as in "cuda:1".
inline std::string ordinal_in(const std::string& device) { return device.substr(device.find(':') + 1); }

// What figures are about: the whole run, or a part that a budget can name.
struct Scope {
  Level level = Level::Overall;
  std::string name;

  auto operator<=>(const Scope&) const = default;  // NOLINT(modernize-use-nullptr): it sees the implied 0.

  std::string_view level_name() const { return kLevelNames[static_cast<size_t>(level)]; }
  std::string label() const {
    return level == Level::Overall ? "overall" : fmt::format("{} {}", level_name(), name);
  }
  bool is_rank_or_device() const { return level == Level::Rank || level == Level::Device; }
  bool is_site_or_owner() const { return level == Level::Site || level == Level::Owner; }
};

}  // namespace vramtrace::gate
