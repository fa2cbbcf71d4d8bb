// What all of Level Zero's recorded calls share.
#pragma once

#include "interpose/base/contain.h"
#include "interpose/level_zero/devices.h"
#include "interpose/recorder/host_memory.h"
#include "interpose/recorder/records.h"

namespace vramtrace::interpose::level_zero {

// The host and the device, ahead of the failed call's own record. That reads several files, which a
// program that fails quickly and often is spared.
inline void record_failure_evidence(Lane& lane, const trace::Call& call, const Device* device) {
  constexpr double kLongEnoughToHideItSeconds = 0.01;
  static constinit std::atomic<uint64_t> failures{0};
  if (++failures > kFailuresAlwaysExamined && call.duration < recorder().ticks_in(kLongEnoughToHideItSeconds))
    return;
  contain([&] {
    record_host_memory(lane);
    if (const std::optional<uint64_t> free = device != nullptr ? free_bytes(*device) : std::nullopt)
      lane.append(
          trace::Reading{.time = ticks(), .free = *free, .device = call.device, .has_footprint = false});
  });
}

// `succeeded` reads the call's outputs into the record.
template <class Record, class Succeeded>
int record_on(Device* device, HookCall& call, Record& record, Succeeded&& succeeded) {
  record.device = use(device);
  return call.record(record, Stack::Always, [&] {
    // A size of 0 is "unsupported" too.
    if (record.outcome == trace::Outcome::TooLarge && record.bytes == 0)
      record.outcome = trace::Outcome::Error;
    if (!record.failed()) succeeded();
    if (record.lacked_memory()) record_failure_evidence(call.lane, record, device);
  });
}

template <class Record>
int record_on(Device* device, HookCall& call, Record record) {
  return record_on(device, call, record, [] {});
}

}  // namespace vramtrace::interpose::level_zero
