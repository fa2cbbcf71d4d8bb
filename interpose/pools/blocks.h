// Records the blocks that a pool deals out, takes back or refuses.
//
// Report a block after the pool has dealt it out, and a free before the pool can reuse the address, so that
// the records of two threads come in the right order. No call stays open while the pool works, so it may
// throw. `frame` is that of the hook that the program's side called, which is where the block's stack begins.
//
// Between two blocks, a framework pushes all of this out of the processor's caches and its branch predictor.
// So a hook that uses FlatThunks gets all of it as one straight run of code that reads few cache lines.
#pragma once

#include "interpose/device/failure_evidence.h"
#include "interpose/device/readings.h"
#include "interpose/device/registry.h"
#include "interpose/pools/pool.h"
#include "interpose/recorder/hook_call.h"

namespace vramtrace::interpose::pools {

// A device, by the number that the program has for it.
struct Place {
  trace::Vendor vendor;
  int ordinal;
};

inline Place place_of(const device::Device& device) { return {device.backend.vendor, device.ordinal}; }

// Calls `work(lane)` unless this thread is inside a hook already, and hides our own use of errno.
template <class Work>
void with_lane(const void* frame, Work&& work) {
  OpenCall open_call;
  if (!open_call.open(kEveryApi, frame)) [[unlikely]]
    return;
  const int saved_errno = *this_thread.error_number;
  work(*this_thread.lane);
  *this_thread.error_number = saved_errno;
  open_call.close();
}

namespace detail {

template <class Write>
void write_for(Pool& pool, const void* frame, Write&& write) {
  with_lane(frame, [&](Lane& lane) {
    if (const trace::PoolId id = id_of(pool); id != 0) [[likely]]
      write(lane, id);
  });
}

inline trace::Acquire block_request(Lane& lane, const void* frame, trace::PoolId pool, Place place,
                                    uint64_t bytes) {
  trace::Acquire record;
  record.space = trace::Space::Block;
  record.layer = trace::Layer::Block;
  record.pool = pool;
  record.bytes = bytes;
  record.device = device::id_at(place.vendor, place.ordinal);
  record.stack = lane.start_with_stack(record, frame);
  return record;
}

}  // namespace detail

inline constexpr auto kNoDetails = [](trace::Acquire& /*record*/) {};

// `add_details(record)` may set what else the pool knows, such as the block's slack or its stream.
template <class AddDetails>
void report_taken(Pool& pool, const void* frame, Place place, const void* address, uint64_t bytes,
                  AddDetails&& add_details) {
  detail::write_for(pool, frame, [&](Lane& lane, trace::PoolId id) {
    trace::Acquire record = detail::block_request(lane, frame, id, place, bytes);
    record.address = number(address);
    add_details(record);
    lane.append(record);
    lane.tend(record);
    device::read_if_due(lane, record.start);
  });
}

// A free that is delayed is reported once more when the block can be used again.
inline void report_freed(Pool& pool, const void* frame, const void* address, bool is_delayed = false) {
  detail::write_for(pool, frame, [=](Lane& lane, trace::PoolId id) {
    lane.watch_for_shutdown();
    trace::Release record;
    record.space = trace::Space::Block;
    record.pool = id;
    record.address = number(address);
    record.is_delayed = is_delayed;
    record.start = ticks();
    lane.append(record);
  });
}

template <class AddDetails>
void report_refused(Pool& pool, const void* frame, Place place, uint64_t bytes, AddDetails&& add_details) {
  detail::write_for(pool, frame, [&](Lane& lane, trace::PoolId id) {
    if (const device::Backend* backend = device::backend_of(place.vendor))
      device::record_failure_evidence(lane, *backend, device::at(place.vendor, place.ordinal), 0);
    trace::Acquire record = detail::block_request(lane, frame, id, place, bytes);
    record.outcome = trace::Outcome::OutOfMemory;
    add_details(record);
    lane.append(record);
    lane.tend(record);
  });
}

// The stack that threads name in `working_for` while they work for the call at `frame`.
inline trace::StackId running_call(const void* frame, std::string_view compiled_function = {}) {
  trace::StackId call = 0;
  with_lane(frame, [&](Lane& lane) {
    call = lane.stacks().join(0, lane.stacks().capture(frame, [] {}), compiled_function);
  });
  return call;
}

// Records a call to the pool itself, under that name. It takes no time, since the driver's calls in it have
// theirs.
inline void report_call(Pool& pool, const void* frame, std::string_view name, trace::Operation record) {
  detail::write_for(pool, frame, [&](Lane& lane, trace::PoolId id) {
    record.pool = id;
    record.api = intern_text(name);
    record.stack = lane.start_with_stack(record, frame);
    lane.append(record);
  });
}

}  // namespace vramtrace::interpose::pools
