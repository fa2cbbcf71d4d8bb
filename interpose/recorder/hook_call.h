// What every recorded hook has in common. A handler gets a HookCall and the program's arguments, calls
// `forward` or `record` once, and returns the result:
//
//   VRAMTRACE_HOOK(kCuda, cuMemFree_v2, free_memory);
#pragma once

#include <cerrno>
#include <type_traits>

#include "interpose/device/limit.h"
#include "interpose/loader/hook.h"
#include "interpose/recorder/open_call.h"

namespace vramtrace::interpose {

trace::StringId intern_text(std::string_view text) noexcept;

enum class Stack {
  Always,
  IfSlowOrFailed,
  IfSlowFailedOrHung,  // Taken beforehand, since the call may never return.
};

class HookCall {
 public:
  template <class Invoke>
  HookCall(const Entry& entry, const void* function, Lane& thread_lane, int& program_errno,
           const Invoke& invoke)
      : hook(entry.hook),
        lane(thread_lane),
        real(function),
        frame_(entry.frame),
        errno_(program_errno),
        closure_(&invoke),
        invoke_([](const void* closure) { return (*static_cast<const Invoke*>(closure))(); }) {}

  int forward() {
    return with_programs_errno([this] { return invoke_(closure_); });
  }

  // Only the hooks of a vendor's driver have one.
  const device::Backend& backend() const { return *hook.api.backend; }

  trace::StackId stack() { return lane.stack(frame_); }

  trace::StringId api() {
    if (hook.name_id.load(std::memory_order_acquire) == 0) [[unlikely]]
      hook.name_id = intern_text(hook.name);
    return hook.name_id.load(std::memory_order_relaxed);
  }

  // Forwards the call, times it, lets `returned` complete the record, and writes that.
  template <class Record, class Returned>
  [[gnu::always_inline]] int record(Record& record, Stack when, Returned&& returned) {
    return record_in_place_of([this] { return forward(); }, record, when, returned);
  }

  template <class Run, class Record, class Returned>
  [[gnu::always_inline]] int record_in_place_of(Run&& run, Record& record, Stack when, Returned&& returned) {
    constexpr bool kFrees = std::is_same_v<Record, trace::Release> || std::is_same_v<Record, trace::Unmap>;
    if constexpr (kFrees) lane.watch_for_shutdown();
    record.api = api();
    record.enclosing = enclosing_;
    lane.prepare();
    trace::StackId early_stack = 0;
    if (when == Stack::IfSlowOrFailed) {
      record.start = ticks();
    } else {
      early_stack = lane.start_with_stack(record, frame_);
    }
    const size_t depth = lane.begin(record, early_stack);
    // An address that is being freed may be given to another thread before this call returns.
    const bool limited = limit::is_on.load(std::memory_order_relaxed);
    bool refused = false;
    // Rare paths get copies, so that the record itself can stay in registers.
    if (limited) [[unlikely]] {
      if constexpr (std::is_same_v<Record, trace::Acquire>) refused = !limit::admit(Record(record));
      if constexpr (kFrees) limit::note(Record(record));
    }
    const int result = refused ? hook.api.out_of_memory : run();
    record.duration = std::max(ticks(), record.start) - record.start;
    if (result != 0) [[unlikely]] {
      record.result = static_cast<uint32_t>(result);
      record.outcome = refused ? trace::Outcome::Refused : hook.api.outcome(result);
    }
    if (when == Stack::Always) {
      record.stack = early_stack;
    } else if (result != 0 || lane.is_slow(record.duration)) [[unlikely]] {
      record.stack = when == Stack::IfSlowOrFailed ? stack() : early_stack;
    }
    returned();
    if (limited && (!kFrees || result != 0)) [[unlikely]]
      limit::note(Record(record));
    lane.finish(record, depth);
    return result;
  }

  Hook& hook;
  Lane& lane;
  const void* real;

 protected:
  template <class Invoke>
  int with_programs_errno(const Invoke& invoke) {
    *this_thread.error_number = errno_;
    const int result = invoke();
    errno_ = *this_thread.error_number;
    return result;
  }

 private:
  const void* frame_;
  int& errno_;
  uint32_t enclosing_ = lane.enclosing;
  const void* closure_;
  int (*invoke_)(const void*);
};

// A handler that takes its call as `auto&` gets this, and reaches the real function with no call in between.
template <class Invoke>
class DirectCall : public HookCall {
 public:
  DirectCall(const Entry& entry, const void* function, Lane& thread_lane, int& program_errno,
             const Invoke& invoke)
      : HookCall(entry, function, thread_lane, program_errno, invoke), direct_(invoke) {}

  int forward() { return with_programs_errno(direct_); }

  template <class Record, class Returned>
  int record(Record& record, Stack when, Returned&& returned) {
    return record_in_place_of([this] { return forward(); }, record, when, returned);
  }

 private:
  const Invoke& direct_;
};

// Runs `Handler` unless this thread is inside the same API already, and hides our own use of errno.
template <auto& Handler>
constexpr auto recorded = []<class Result, class... Arguments>(const Entry& entry,
                                                               Result (*real)(Arguments...),
                                                               std::type_identity_t<Arguments>... arguments) {
  OpenCall open_call;
  if (!open_call.open(&entry.hook.api, entry.frame)) [[unlikely]]
    return real(arguments...);
  int program_errno = *this_thread.error_number;
  const auto invoke = [=] { return static_cast<int>(real(arguments...)); };
  DirectCall call(entry, reinterpret_cast<const void*>(real), *this_thread.lane, program_errno, invoke);
  const int result = Handler(call, arguments...);
  *this_thread.error_number = program_errno;
  open_call.close();
  return static_cast<Result>(result);
};

// Handles, pointers and numbers all go into a record as numbers.
template <class Value>
uint64_t number(Value value) {
  if constexpr (std::is_pointer_v<Value>) {
    return reinterpret_cast<uintptr_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

// An output of the call, which holds nothing unless the call succeeded.
template <class Value>
uint64_t output(const trace::Call& call, const Value* value) {
  return call.failed() || value == nullptr ? 0 : number(*value);
}

inline trace::Operation operation(trace::Action action, uint64_t subject = 0, uint64_t value = 0,
                                  uint64_t target = 0) {
  trace::Operation record;
  record.action = action;
  record.subject = subject;
  record.value = value;
  record.target = target;
  return record;
}

}  // namespace vramtrace::interpose

#define VRAMTRACE_HOOK(api, name, handler) VRAMTRACE_RAW_HOOK(api, name, decltype(::name), recorded<handler>)

// The same, compiled into one function. Each frame between the program and the driver costs about 10 ns.
#define VRAMTRACE_HOT_HOOK(api, name, handler) \
  VRAMTRACE_HOOK_WITH(FlatThunks, api, name, decltype(::name), recorded<handler>)
