// Records the calls that take memory from a driver or give it back, where the driver has a current device.
#pragma once

#include "interpose/device/activity.h"
#include "interpose/device/changes.h"
#include "interpose/device/failure_evidence.h"
#include "interpose/device/readings.h"
#include "interpose/recorder/records.h"

namespace vramtrace::interpose::device {

// A cache of pinned memory sets this to what it was asked for, while it takes a rounded size from the driver.
inline constinit thread_local uint64_t pinned_bytes_asked_for = 0;

// `succeeded` reads the call's outputs into the record.
template <class Succeeded>
int acquire(HookCall& call, trace::Acquire& record, Device* device, Succeeded&& succeeded) {
  record.device = id_of(device);
  record.after_launch = note_allocation();
  if (record.memory == trace::Memory::Pinned) {
    const uint64_t asked = std::exchange(pinned_bytes_asked_for, 0);
    // A far larger one is a reserve for many requests.
    if (asked < record.bytes && asked >= record.bytes / 2) record.slack = record.bytes - asked;
  }
  begin_change();
  const int result = call.record(record, Stack::Always, [&] {
    end_change();
    if (!record.failed()) succeeded();
    if (record.lacked_memory()) record_failure_evidence(call.lane, call.backend(), device, record.duration);
  });
  if (result == 0 && call.lane.is_slow(record.duration))
    read_after_allocation(call.lane, device, record.duration);
  read_if_due(call.lane, record.end());
  return result;
}

// This is for memory that dies with the current context.
template <class Address>
int acquire_in_context(HookCall& call, trace::Acquire record, const Address* address) {
  record.context = call.backend().current_context();
  return acquire(call, record, call.backend().current_device(),
                 [&] { record.address = output(record, address); });
}

template <class Record>
int give_back(HookCall& call, Record& record) {
  record.device = id_of(call.backend().current_device());
  begin_change();
  return call.record(record, Stack::IfSlowFailedOrHung, end_change);
}

// Handles any call whose first argument is what it frees.
template <trace::Space Where>
constexpr auto release = [](HookCall& call, auto address, auto... /*rest*/) {
  trace::Release record = release_of(Where, number(address));
  // Freeing an address or an array waits for every kernel.
  record.after_launch = (Where == trace::Space::Address || Where == trace::Space::Object) &&
                        record.address != 0 && note_wait(kEveryStream);
  return give_back(call, record);
};

// Records an operation that concerns the current device's memory, and takes none.
inline int record_plain(HookCall& call, trace::Operation record) {
  record.device = id_of(call.backend().current_device());
  return call.record(record, Stack::Always, [] {});
}

}  // namespace vramtrace::interpose::device
