#include "interpose/pools/pytorch/tracker.h"

#include "interpose/loader/local_symbols.h"
#include "interpose/pools/blocks.h"

namespace vramtrace::interpose::pools::pytorch {
namespace {

// One of the two is 0. A graph numbers its own pools with the first, and the user's with the second.
struct PrivatePoolId {
  uint64_t automatic;
  uint64_t named;

  uint64_t handle() const { return automatic != 0 ? automatic * 2 : named != 0 ? named * 2 + 1 : 0; }
  bool is_plausible() const { return (automatic == 0 || named == 0) && (automatic | named) <= UINT32_MAX; }
};

// The beginning of the allocator's TraceEntry.
struct TraceEntry {
  enum Action : int32_t { kAllocate, kFreeRequested, kFreeCompleted, kOutOfMemory = 8 };

  Action action;
  int8_t device;
  uint64_t address;
  std::array<void*, 2> context;
  uint64_t stream;
  uint64_t requested_bytes;
  PrivatePoolId private_pool;
};

struct Heard {
  TraceEntry request{};
  uint64_t freeing = 0;  // The block whose free has been asked for, and not yet reported.
  bool is_completed = false;
};
constinit thread_local Heard heard;

using AttachTracker = void(void*, std::function<void(const TraceEntry&)>);

constinit std::atomic<AttachTracker*> attach_tracker{nullptr};
constinit std::atomic<void*> started_allocator{nullptr};
constinit std::atomic<bool> is_wanted{false};
constinit std::atomic<bool> was_attached{false};

void say_what_is_unseen() {
  contain([] {
    recorder().note_gap(false,
                        "This build of PyTorch is stripped or not known, so its unused cache is not split by "
                        "streams and private pools.");
  });
}

// The allocator holds its lock.
void hear(const TraceEntry& entry) {
  if (!is_tracking.load(std::memory_order_relaxed)) return;
  if (entry.action == TraceEntry::kAllocate || entry.action == TraceEntry::kOutOfMemory) {
    heard.request = entry;
  } else if (entry.action == TraceEntry::kFreeRequested) {
    heard.freeing = entry.address;
    heard.is_completed = false;
  } else if (entry.action == TraceEntry::kFreeCompleted && entry.address == heard.freeing) {
    heard.is_completed = true;
  } else if (entry.action == TraceEntry::kFreeCompleted) {
    report_freed(pool, __builtin_frame_address(0), reinterpret_cast<void*>(entry.address));
  }
}

// A tracker reaches only the devices that the allocator has when it is attached.
void attach_if_due() {
  if (!is_wanted || started_allocator == nullptr || was_attached.exchange(true)) return;
  contain([] { attach_tracker.load()(started_allocator, hear); });
  is_tracking = true;
}

void start_tracking() {
  if (is_wanted.load(std::memory_order_relaxed) || is_wanted.exchange(true)) return;
  const int saved_errno = errno;
  attach_tracker != nullptr ? attach_if_due() : say_what_is_unseen();
  errno = saved_errno;
}

using Start = void(void*, int);
void start(const Entry& /*entry*/, Start* real, void* allocator, int devices) {
  real(allocator, devices);
  if (devices == 0) return;
  started_allocator = allocator;
  attach_if_due();
}

// It stands for any function whose arguments fit in four registers.
using WithStream = void*(void*, uint64_t, uint64_t, uint64_t);
void* with_stream(const Entry& /*entry*/, WithStream* real, void* allocator, uint64_t a, uint64_t b,
                  uint64_t c) {
  start_tracking();
  return real(allocator, a, b, c);
}

using SetStream = void(uint64_t, int64_t);
void set_stream(const Entry& /*entry*/, SetStream* real, uint64_t device, int64_t stream_id) {
  if (stream_id != 0) start_tracking();
  real(device, stream_id);
}

using BeginPool = void(void*, int8_t, PrivatePoolId, void*);
void begin_pool(const Entry& entry, BeginPool* real, void* allocator, int8_t device, PrivatePoolId id,
                void* filter) {
  start_tracking();
  report_call(pool, entry.frame, "beginAllocateToPool",
              operation(trace::Action::UsePrivatePool, id.handle()));
  real(allocator, device, id, filter);
}

using ReleasePool = void(void*, int8_t, PrivatePoolId);
void release_pool(const Entry& entry, ReleasePool* real, void* allocator, int8_t device, PrivatePoolId id) {
  report_call(pool, entry.frame, "releasePool", operation(trace::Action::ReleasePrivatePool, id.handle()));
  real(allocator, device, id);
}

// Older releases take no pool, and leave anything in its registers.
using EmptyCache = void(void*, PrivatePoolId);
void empty_cache(const Entry& entry, EmptyCache* real, void* allocator, PrivatePoolId id) {
  if (pool.id != 0) report_call(pool, entry.frame, "emptyCache", operation(trace::Action::EmptyCache));
  real(allocator, id);
}

VRAMTRACE_PRIVATE_HOOK(start_hook, Start, start);
VRAMTRACE_PRIVATE_HOOK(with_stream_hook, WithStream, with_stream);
VRAMTRACE_PRIVATE_HOOK(begin_pool_hook, BeginPool, begin_pool);
VRAMTRACE_PRIVATE_HOOK(release_pool_hook, ReleasePool, release_pool);
VRAMTRACE_PRIVATE_HOOK(empty_cache_hook, EmptyCache, empty_cache);

constexpr Api kAllocatorLibrary{.library = "libc10_cuda.so", .not_initialised = 0};

}  // namespace

VRAMTRACE_RAW_HOOK(kAllocatorLibrary, _ZN3c104cuda20setCurrentCUDAStreamENS0_10CUDAStreamE, SetStream,
                   set_stream);

// Each name goes on with the types of the arguments that we read, so a function that has changed is not
// found.
void hook_allocator(const LoadedObject& object) {
  if (!object.name().starts_with(kAllocatorLibrary.library)) return;
  const LocalSymbols symbols(object);
  const auto find = [&symbols](const std::string& method) {
    return symbols.function_beginning("_ZN3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocator" +
                                      method);
  };
  const auto hook = [&](const char* method, Hook& with) {
    void* const function = find(method);
    return function != nullptr && object.divert(function, wrap(with, function));
  };
  hook("10emptyCacheE", empty_cache_hook);
  void* const attach = find("27attachAllocatorTraceTrackerESt8functionIFvRK");
  if (attach == nullptr || !hook("4initEi", start_hook)) return;
  attach_tracker = reinterpret_cast<AttachTracker*>(attach);
  hook("12recordStreamERKNS_7DataPtrENS0_10CUDAStreamE", with_stream_hook);
  hook("21raw_alloc_with_streamEmP11CUstream_st", with_stream_hook);
  hook("19beginAllocateToPoolEaSt4pairIyyESt8function", begin_pool_hook);
  hook("11releasePoolEaSt4pairIyyE", release_pool_hook);
}

// What the tracker heard must agree with what the allocator has now reported, or else the layout has changed.
void add_tracked_details(trace::Acquire& record) {
  const TraceEntry entry = std::exchange(heard.request, {});
  const bool agrees =
      record.failed() ? entry.action == TraceEntry::kOutOfMemory : entry.address == record.address;
  if (agrees && entry.requested_bytes <= record.bytes && entry.private_pool.is_plausible()) {
    record.stream = entry.stream;
    record.pool_handle = entry.private_pool.handle();
  } else if (!record.failed()) {
    is_tracking = false;
    say_what_is_unseen();
  }
}

bool is_free_delayed(const void* address) {
  return std::exchange(heard.freeing, 0) == number(address) && !heard.is_completed;
}

}  // namespace vramtrace::interpose::pools::pytorch
