// What all of CUDA's allocating and freeing calls share.
#pragma once

#include "interpose/cuda/activity.h"
#include "interpose/cuda/footprint.h"
#include "interpose/cuda/measured_call.h"
#include "interpose/recorder/records.h"

namespace vramtrace::interpose::cuda {

// `succeeded` reads the call's outputs into the record.
template <class Succeeded>
int acquire(HookCall& call, trace::Acquire& record, Device* device, Succeeded&& succeeded) {
  record.device = id_of(device);
  record.after_launch = note_allocation();
  begin_change();
  const int result = call.record(record, Stack::Always, [&] {
    end_change();
    if (!record.failed()) succeeded();
    if (record.lacked_memory()) record_failure_evidence(call.lane, device);
  });
  if (result == CUDA_SUCCESS && call.lane.is_slow(record.duration))
    read_after_allocation(call.lane, device, record.duration);
  read_if_due(call.lane, record.end());
  return result;
}

// For memory that dies with the current context.
template <class Address>
int acquire_in_context(HookCall& call, trace::Acquire record, const Address* address) {
  record.context = number(current_context());
  return acquire(call, record, current_device(), [&] { record.address = output(record, address); });
}

template <class Record>
int give_back(HookCall& call, Record& record) {
  record.device = id_of(current_device());
  begin_change();
  return call.record(record, Stack::IfSlowFailedOrHung, end_change);
}

template <trace::Space Where>
constexpr auto release = [](HookCall& call, auto address, auto... /*rest*/) {
  trace::Release record = release_of(Where, number(address));
  // Freeing an address or an array waits for every kernel.
  record.after_launch = (Where == trace::Space::Address || Where == trace::Space::Object) &&
                        record.address != 0 && note_wait(kEveryStream);
  return give_back(call, record);
};

inline int record_plain(HookCall& call, trace::Operation record) {
  record.device = id_of(current_device());
  return call.record(record, Stack::Always, [] {});
}

}  // namespace vramtrace::interpose::cuda
