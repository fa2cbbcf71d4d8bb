// Streams, synchronisation and capture.
#include "tests/drivers/cuda/streams.h"

#include <set>
#include <thread>
#include <utility>

#include "tests/drivers/cuda/pools.h"

namespace sim {
namespace {

// 128 streams take 70 MiB.
constexpr uint64_t kStreamBytes = 560 * kKiB;

struct Stream;
using Captures = std::set<Stream*>;
std::atomic<size_t> capture_count = 0;
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

struct Stream : Object {
  explicit Stream(Context& parent) : context(parent) {
    context.streams.grow_to((context.stream_count + 1) * kStreamBytes);
    ++context.stream_count;
  }
  ~Stream() override {
    stop_capture();
    context.streams.shrink_to(--context.stream_count * kStreamBytes);
  }

  CUstreamCaptureStatus stop_capture() {
    capture_count -= global<Captures>().erase(this);
    return std::exchange(status, CU_STREAM_CAPTURE_STATUS_NONE);
  }

  bool binds_this_thread() const {
    if (mode == CU_STREAM_CAPTURE_MODE_RELAXED || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    const bool both_global = mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == mode;
    return both_global || capturer == std::this_thread::get_id();
  }

  Context& context;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id capturer;
  Graph graph;
};

bool is_default(CUstream handle) { return key_of(handle) <= key_of(CU_STREAM_PER_THREAD); }
Stream& stream_named(CUstream handle) { return find_object<Stream>(handle, CUDA_ERROR_INVALID_HANDLE); }

CUstreamCaptureStatus capture_status(CUstream handle) {
  return is_default(handle) ? CU_STREAM_CAPTURE_STATUS_NONE : stream_named(handle).status;
}

void create_stream(CUstream* handle, auto... /*options*/) {
  create_object<Stream>(handle, &current_context(), current_context());
}

void create_green_stream(CUstream* handle, CUgreenCtx green, auto... /*options*/) {
  Context& context = context_or_current(reinterpret_cast<CUcontext>(green));
  create_object<Stream>(handle, &context, context);
}

void destroy_stream(CUstream handle) { destroy_object<Stream, CUDA_ERROR_INVALID_HANDLE>(handle); }

void get_stream_context(CUstream handle, CUcontext* context, CUgreenCtx* green = nullptr) {
  checked(context) = reinterpret_cast<CUcontext>(&context_of(handle));
  if (green != nullptr) *green = nullptr;
}

void synchronise(Context& context) {
  wait_for_kernels(context);
  const Locked locked;
  if (std::exchange(context.will_fault, false)) has_faulted = true;
  require_no_fault();
  release_pool_memory(context.device);
  ++context.synchronisations;
}

void synchronise_context(CUcontext handle = nullptr) { synchronise(context_or_current(handle)); }
void synchronise_stream(CUstream handle) { synchronise(context_of(handle)); }

// An event stands for all the work of its context, and is not ready until the next wait for any of it.
struct Event : Object {
  uint64_t ready_after = 0;
  int queries = 0;
};

Event& event_named(CUevent handle) { return find_object<Event>(handle, CUDA_ERROR_INVALID_HANDLE); }

void create_event(CUevent* handle, unsigned /*flags*/) { create_object<Event>(handle, &current_context()); }

void record_event(CUevent handle, CUstream stream) {
  Event& event = event_named(handle);
  event.ready_after = context_of(stream).synchronisations + 1;
  event.queries = 0;
}

// A program that polls in place of waiting must get on too.
void query_event(CUevent handle) {
  constexpr int kPolls = 1000;
  Event& event = event_named(handle);
  require(event.owner->synchronisations >= event.ready_after || ++event.queries > kPolls,
          CUDA_ERROR_NOT_READY);
}

void synchronise_event(CUevent handle) {
  std::unique_lock lock(driver_mutex());
  Context& context = *event_named(handle).owner;
  lock.unlock();
  synchronise(context);
}

void begin_capture(CUstream handle, CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL) {
  require(!is_default(handle), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  Stream& stream = stream_named(handle);
  require(global<Captures>().insert(&stream).second, CUDA_ERROR_ILLEGAL_STATE);
  ++capture_count;
  stream.status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  stream.mode = mode;
  stream.capturer = std::this_thread::get_id();
  stream.graph = {};
}

void end_capture(CUstream handle, CUgraph* graph) {
  require(capture_status(handle) != CU_STREAM_CAPTURE_STATUS_NONE, CUDA_ERROR_ILLEGAL_STATE);
  Stream& stream = stream_named(handle);
  require(stream.stop_capture() == CU_STREAM_CAPTURE_STATUS_ACTIVE, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  create_object<Graph>(graph, nullptr, stream.graph);
}

void get_capture_status(CUstream handle, CUstreamCaptureStatus* status) {
  context_of(handle);
  checked(status) = capture_status(handle);
}
void exchange_capture_mode(CUstreamCaptureMode* mode) { std::swap(checked(mode), thread_mode); }

}  // namespace

Context& context_of(CUstream stream) {
  require_no_fault();
  return is_default(stream) ? current_context() : reinterpret_cast<Stream*>(stream)->context;
}

bool any_capture() { return capture_count > 0; }

Graph* capturing_graph(CUstream stream) {
  const CUstreamCaptureStatus status = capture_status(stream);
  require(status != CU_STREAM_CAPTURE_STATUS_INVALIDATED, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? &stream_named(stream).graph : nullptr;
}

void forbid_during_capture() {
  bool allowed = true;
  for (Stream* stream : global<Captures>()) {
    if (!stream->binds_this_thread()) continue;
    stream->status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    allowed = false;
  }
  require(allowed, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void wait_for_kernels(Context& context) {
  std::unique_lock lock(driver_mutex());
  forbid_during_capture();
  const auto idle_at = context.busy_until;
  lock.unlock();
  std::this_thread::sleep_until(idle_at);
}

}  // namespace sim

SIM_CUDA(Locked, cuStreamCreate, 2000, 2, create_stream)
SIM_CUDA(Locked, cuStreamCreateWithPriority, 5050, 3, create_stream)
SIM_CUDA(Locked, cuGreenCtxStreamCreate, 12050, 4, create_green_stream)
SIM_CUDA(Locked, cuStreamDestroy, 2000, 1, destroy_stream)
SIM_CUDA(Locked, cuStreamDestroy_v2, 4000, 1, destroy_stream)
SIM_CUDA_WITH_PTSZ(Unlocked, cuStreamGetCtx, 9020, 2, get_stream_context)
SIM_CUDA_WITH_PTSZ(Unlocked, cuStreamGetCtx_v2, 12050, 3, get_stream_context)
SIM_CUDA_WITH_PTSZ(Unlocked, cuStreamSynchronize, 2000, 1, synchronise_stream)
SIM_CUDA(Unlocked, cuCtxSynchronize, 2000, 0, synchronise_context)
SIM_CUDA(Unlocked, cuCtxSynchronize_v2, 13000, 1, synchronise_context)
SIM_CUDA(Locked, cuEventCreate, 2000, 2, create_event)
SIM_CUDA(Locked, cuEventDestroy_v2, 4000, 1, destroy_object<sim::Event>)
SIM_CUDA_WITH_PTSZ(Locked, cuEventRecord, 2000, 2, record_event)
SIM_CUDA(Locked, cuEventQuery, 2000, 1, query_event)
SIM_CUDA(Unlocked, cuEventSynchronize, 2000, 1, synchronise_event)
SIM_CUDA_WITH_PTSZ(Locked, cuStreamBeginCapture, 10000, 1, begin_capture)
SIM_CUDA_WITH_PTSZ(Locked, cuStreamBeginCapture_v2, 10010, 2, begin_capture)
SIM_CUDA_WITH_PTSZ(Locked, cuStreamEndCapture, 10000, 2, end_capture)
SIM_CUDA_WITH_PTSZ(Locked, cuStreamIsCapturing, 10000, 2, get_capture_status)
SIM_CUDA(Unlocked, cuThreadExchangeStreamCaptureMode, 10010, 1, exchange_capture_mode)
