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
  std::map<std::string, trace::StringId, std::less<>> names;
  std::map<uint64_t, std::pair<Ticks, std::string>> early;

  trace::StringId id_of(std::string_view name) {
    if (const auto known = names.find(name); known != names.end()) return known->second;
    if (names.size() >= kMostNames) return recorder().intern("(further names)");
    return names.emplace(name, recorder().intern(name.empty() ? "(unnamed)" : name)).first->second;
  }
};

Lane* lane_if_recording() { return recorder().is_open() ? this_threads_lane() : nullptr; }

}  // namespace

void begin_phase(uint64_t range, std::string_view name) {
  Lane* const lane = lane_if_recording();
  auto& phases = per_process<Phases>();
  const std::lock_guard lock(phases.mutex);
  if (lane != nullptr) {
    const trace::StringId id = phases.id_of(name);
    lane->append(trace::Phase{ticks(), id, range});
  } else if (phases.early.size() < kMostNames) {
    phases.early[range] = {ticks(), std::string(name)};
  }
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
  for (const auto& [range, opened] : phases.early)
    lane.append(trace::Phase{opened.first, phases.id_of(opened.second), range});
  phases.early.clear();
}

}  // namespace vramtrace::interpose
