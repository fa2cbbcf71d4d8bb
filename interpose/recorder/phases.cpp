#include "interpose/recorder/phases.h"

#include <map>
#include <mutex>

#include "interpose/recorder/lane.h"

namespace vramtrace::interpose {
namespace {

// A program that numbers its ranges would otherwise grow our tables for ever.
constexpr size_t kMostNames = 16384;

struct Phases {
  std::mutex mutex;
  tsl::robin_map<size_t, trace::StringId> names;  // By their hashes.
  std::map<uint64_t, std::pair<trace::Phase, std::string>> early;

  trace::StringId id_of(std::string_view name, bool is_test) {
    if (name.empty()) name = "(unnamed)";
    if (is_test) return recorder().intern(name, Need::Essential);
    const size_t hash = std::hash<std::string_view>()(name);
    if (const auto known = names.find(hash); known != names.end()) return known->second;
    const trace::StringId id = names.size() < kMostNames ? recorder().intern(name, Need::Optional) : 0;
    return id != 0 ? names[hash] = id : recorder().intern("(further names)", Need::Essential);
  }
};

Lane* lane_if_recording() { return recorder().is_open() ? this_threads_lane() : nullptr; }

void begin(trace::Phase phase, std::string_view name) {
  Lane* const lane = lane_if_recording();
  auto& phases = per_process<Phases>();
  const std::lock_guard lock(phases.mutex);
  if (lane != nullptr) {
    phase.name = phases.id_of(name, phase.is_test);
    phase.time = ticks();
    lane->append(phase);
  } else if (phases.early.size() < kMostNames) {
    phase.time = ticks();
    phases.early[phase.range] = {phase, std::string(name)};
  }
}

}  // namespace

void begin_phase(uint64_t range, std::string_view name) { begin({.range = range}, name); }

void begin_test(uint64_t range, std::string_view name, std::optional<uint64_t> budget,
                uint64_t expected_failures) {
  begin({.range = range,
         .is_test = true,
         .has_budget = budget.has_value(),
         .budget = budget.value_or(0),
         .expected_failures = expected_failures},
        name);
}

void end_phase(uint64_t range) {
  if (Lane* const lane = lane_if_recording()) return lane->append(trace::Phase{ticks(), 0, range});
  auto& phases = per_process<Phases>();
  const std::lock_guard lock(phases.mutex);
  phases.early.erase(range);
}

void record_early_phases(Lane& lane) {
  auto& phases = per_process<Phases>();
  const std::lock_guard lock(phases.mutex);
  for (auto& [range, opened] : phases.early) {
    auto& [phase, name] = opened;
    phase.name = phases.id_of(name, phase.is_test);
    lane.append(phase);
  }
  phases.early.clear();
}

}  // namespace vramtrace::interpose
