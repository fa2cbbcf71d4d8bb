// What one thread records with. A lane takes no lock and makes no system call until its chunk is full, and
// passes to another thread when its own ends.
#pragma once

#include <tsl/robin_set.h>

#include <atomic>

#include "interpose/recorder/recorder.h"
#include "interpose/stacks/stack_capture.h"

namespace vramtrace::interpose {

class Lane;
struct Api;

struct ThreadState {
  Lane* lane = nullptr;
  int* error_number = nullptr;       // errno, without the call that finds it. Set along with the lane.
  uint32_t open_hooks = 0;           // How many hooks this thread is inside.
  trace::StackId working_for = 0;    // A framework's call, perhaps of another thread, that its stacks name.
  const void* open_frame = nullptr;  // The frame of the outermost hook.
  std::array<const Api*, 4> open_apis{};  // The API of each, outermost first.
};
// Every hook reads and writes this, so it is kept within one cache line.
alignas(64) inline constinit thread_local ThreadState this_thread;
static_assert(sizeof(ThreadState) <= 64);

class Lane {
 public:
  explicit Lane(uint32_t id);

  template <class Record>
  [[gnu::always_inline]] void append(const Record& record) {
    make_room(trace::instant(record));
    slot_.writer.append(record);
  }

  // Ahead of a call, so that no thread waits for a fold while the fold waits for its call.
  void prepare() {
    if (!slot_.writer.has_room(trace::kMaxEventBytes)) [[unlikely]]
      next_chunk(ticks());
  }

  // From here until `finish`, which takes the result, the trace shows the call as running.
  template <class Record>
  [[gnu::always_inline]] size_t begin(const Record& call, trace::StackId stack) {
    uint32_t action = 0;
    if constexpr (std::is_same_v<Record, trace::Operation>) action = static_cast<uint32_t>(call.action);
    const size_t depth =
        slot_.writer.begin_call({call.start, call.bytes, call.api, stack, call.device, action});
    // The chunk's last entry is never kept, so a still deeper call overwrites it and stays inside the array.
    if (depth == trace::kMaxRunningCalls - 1) [[unlikely]]
      slot_.writer.end_call(depth);
    return depth;
  }

  template <class Record>
  [[gnu::always_inline]] void finish(const Record& call, size_t depth) {
    make_room(trace::instant(call));
    slot_.writer.end_call(depth);
    slot_.writer.append(call);
    tend(call);
  }

  void tend(const trace::Call& call) {
    if (call.end() >= next_upkeep_.load(std::memory_order_relaxed) || call.failed()) [[unlikely]]
      upkeep();
  }

  trace::StackId stack(const void* frame) {
    return within_call(stacks_.capture(frame, [] {}));
  }

  StackCapture& stacks() { return stacks_; }

  // Reading the clock waits for the work before it, so it goes first, and again after a slow unwinding.
  trace::StackId start_with_stack(trace::Call& call, const void* frame) {
    call.start = ticks();
    return within_call(stacks_.capture(frame, [&call] { call.start = ticks(); }));
  }

  // Ahead of a free, so that what the program left behind is known before its interpreter frees that.
  void watch_for_shutdown() {
    if (stacks_.is_python_finalising()) [[unlikely]]
      note_shutdown();
  }

  // Long enough for a call to have asked the kernel for memory, or to have waited.
  bool is_slow(Ticks duration) const { return duration >= slow_ticks_; }

  // For work that is due only on the first use of a handle.
  bool has_seen(uint64_t key) const { return seen_.contains(key); }
  void mark_seen(uint64_t key) noexcept;

  // A small cache of such handles, which a caller can ask with no branch but its own.
  bool has_seen_recently(uint64_t key) const {
    const auto& pair = recent_[recent_slot(key)];
    return std::min(pair[0] ^ key, pair[1] ^ key) == 0;
  }
  void mark_seen_recently(uint64_t key) {
    auto& pair = recent_[recent_slot(key)];
    if (!has_seen_recently(key)) pair = {key, pair[0]};
  }

  uint32_t thread() const { return thread_; }
  void adopt();
  // Starts afresh, wherever a hook was left. True if a call was running.
  bool abandon_calls();
  void flush() { recorder().file().flush(slot_); }
  void flush_from_now_on();

  uint32_t enclosing = 0;

 private:
  // For keys that are hashes already.
  struct Unchanged {
    size_t operator()(uint64_t key) const { return key; }
  };

  static constexpr int kRecentBits = 8;
  static size_t recent_slot(uint64_t key) { return key * 0x9e3779b97f4a7c15 >> (64 - kRecentBits); }

  trace::StackId within_call(trace::StackId stack) {
    return this_thread.working_for != 0 ? stacks_.join(stack, this_thread.working_for) : stack;
  }
  [[gnu::cold]] void note_shutdown() noexcept;

  void make_room(Ticks now) {
    if (!slot_.writer.has_room(trace::kMaxEventBytes)) [[unlikely]]
      next_chunk(now);
  }
  [[gnu::cold]] void next_chunk(Ticks now) noexcept;
  [[gnu::cold]] void upkeep() noexcept;

  std::atomic<Ticks> next_upkeep_{0};
  Ticks slow_ticks_;
  uint32_t thread_ = 0;
  tsl::robin_set<uint64_t, Unchanged> seen_;
  std::array<std::array<uint64_t, 2>, size_t{1} << kRecentBits> recent_{};
  StackCapture stacks_;
  ChunkSlot slot_;
};

// These two belong inside `contain`. A lent lane goes back by Recorder::return_lane.
Lane* this_threads_lane();
Lane* lend_lane();

}  // namespace vramtrace::interpose
