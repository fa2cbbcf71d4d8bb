#include "interpose/recorder/recorder.h"

#include <fmt/core.h>
#include <pthread.h>

#include <cstdlib>
#include <ctime>

#include "core/trace/launch_environment.h"
#include "interpose/base/contain.h"
#include "interpose/base/system.h"
#include "interpose/device/limit.h"
#include "interpose/loader/hook.h"
#include "interpose/pools/pool.h"
#include "interpose/recorder/identity.h"
#include "interpose/recorder/lane.h"
#include "interpose/recorder/process_end.h"
#include "interpose/stacks/frame_walk.h"

namespace vramtrace::interpose {
namespace {

constinit trace::Anchor time_zero;

uint64_t nanoseconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

trace::Anchor take_anchor() {
  // Tries again if the thread was interrupted between the clocks.
  constexpr Ticks kTight = 40;
  constexpr int kAttempts = 8;
  trace::Anchor anchor;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    anchor = {ticks(), nanoseconds(CLOCK_MONOTONIC), nanoseconds(CLOCK_REALTIME)};
    if (ticks() - anchor.ticks <= kTight) break;
  }
  return anchor;
}

void forget_parent() {
  process_epoch += 2;
  forget_parents_file();
  pools::forget_parents_pools();
  this_thread.lane = nullptr;
  for (Hook* hook : all_hooks()) hook->name_id = 0;
  time_zero = take_anchor();
}

void finish_at_exit(int code, void* /*unused*/) {
  // The handler of a fault inside our own work may find our locks held.
  if (is_contained) return recorder().file().mark_exited(trace::kExitedAtOnce, code);
  contain([code] { recorder().finish(code); });
}

}  // namespace

void mark_time_zero() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    time_zero = take_anchor();
    pthread_atfork(nullptr, nullptr, forget_parent);
  });
}

void note_internal_failure(const char* reason) noexcept {
  if (recorder().has_begun()) recorder().file().give_up(reason);
}

template <class Record>
void Recorder::define(const Record& record) {
  if (!definitions_.writer.has_room(trace::kMaxDefinitionBytes)) {
    file_.next_chunk(definitions_, ticks());
    room_left_ = file_.ask(&ChunkBudget::share_of_definitions_left);
  }
  definitions_.writer.append_definition(record);
}

void Recorder::open() {
  if (is_open()) return;
  mark_time_zero();
  // What follows can run out of memory, and is then tried again by the next call.
  if (process_.pid == 0) process_ = enrol_process();
  const trace::Process& process = process_;
  const std::string stem = fmt::format("{}.{}.{}", trace::safe_in_file_name(process.program),
                                       trace::safe_in_file_name(process.host), process.pid);
  const std::string size_setting = trace::first_set({trace::kMaxSizeVariable});
  const std::optional<uint64_t> max_size = trace::parse_max_size(size_setting);
  if (!has_begun_.exchange(true))
    file_.configure(origin().folder, stem, process.run, max_size.value_or(trace::kDefaultMaxSize));
  record_the_end_in(file_);
  definitions_.lane = trace::kDefinitionLane;
  define(process);
  define(time_zero);
  for (const trace::Setting& setting : gpu_settings()) define(setting);
  const auto complain = [this](const std::string& fault) {
    warn(fault);
    define(trace::Gap{false, fault});
  };
  if (const std::string fault = limit::configure(); !fault.empty()) complain(fault);
  if (!size_setting.empty() && !max_size) {
    complain(fmt::format("{} must be {}, so the limit is {}", trace::kMaxSizeVariable, trace::kMaxSizeRule,
                         format_bytes(trace::kDefaultMaxSize)));
  }

  const trace::Anchor now = take_anchor();
  ticks_per_second_ = static_cast<double>(now.ticks - time_zero.ticks) * 1e9 /
                      static_cast<double>(now.monotonic_ns - time_zero.monotonic_ns);
  write_anchor();
  on_exit(finish_at_exit, nullptr);
  open_.store(true, std::memory_order_release);
}

void Recorder::write_anchor() {
  constexpr double kUsualGapSeconds = 60;
  constexpr Ticks kAnchorsForEachDoubling = 64;
  const trace::Anchor anchor = take_anchor();
  define(anchor);
  const Ticks age = anchor.ticks - time_zero.ticks;
  next_anchor_ =
      anchor.ticks + std::max(std::min(age, ticks_in(kUsualGapSeconds)), age / kAnchorsForEachDoubling);
}

void Recorder::anchor_if_due() {
  const std::lock_guard lock(mutex_);
  if (ticks() >= next_anchor_) write_anchor();
  file_.flush(definitions_);
}

void Recorder::flush() {
  const std::lock_guard lock(mutex_);
  for (Lane* lane : lanes_) lane->flush();
  file_.flush(definitions_);
}

Lane* Recorder::take_lane() {
  const std::lock_guard lock(mutex_);
  open();
  if (idle_lanes_.empty()) {
    // Neither list may fail to take the lane later on.
    idle_lanes_.reserve(std::bit_ceil(lanes_.size() + 1));
    lanes_.reserve(std::bit_ceil(lanes_.size() + 1));
    return lanes_.emplace_back(new Lane(static_cast<uint32_t>(lanes_.size()) + trace::kDefinitionLane + 1));
  }
  Lane* const lane = idle_lanes_.back();
  idle_lanes_.pop_back();
  return lane;
}

void Recorder::return_lane(Lane* lane) {
  const std::lock_guard lock(mutex_);
  idle_lanes_.push_back(lane);
}

bool Recorder::has_room(Need need) {
  constexpr size_t kMostNodes = 900'000;
  constexpr size_t kMostStrings = 100'000;
  constexpr size_t kMostModules = 8192;
  if (need != Need::Usual) return need == Need::Essential || room_left_ > 0.5;
  if (room_left_ > 0.1 && stack_nodes_.size() < kMostNodes && strings_.size() < kMostStrings &&
      modules_.size() < kMostModules)
    return true;
  if (!std::exchange(is_full_, true))
    define(trace::Gap{
        false,
        "the program has more distinct stacks than the trace has room for, so later ones are unknown"});
  return false;
}

template <class Make>
uint32_t Recorder::find_or_define(Ids& ids, uint64_t hash, Need need, Make&& make) {
  const auto digest = std::bit_cast<Digest>(hash);
  if (const auto known = ids.find(digest); known != ids.end()) return known->second;
  if (!has_room(need)) return 0;
  const auto id = static_cast<uint32_t>(ids.size() + 1);
  const auto record = make(id);
  ids.max_load_factor(0.9F);
  ids.emplace(digest, id);
  define(record);
  return id;
}

trace::StringId Recorder::intern(std::string_view text, Need need) {
  if (text.empty()) return 0;
  const std::lock_guard lock(mutex_);
  return find_or_define(strings_, std::hash<std::string_view>()(text), need, [text](uint32_t id) {
    return trace::String{id, std::string(text)};
  });
}

trace::ModuleId Recorder::intern(trace::Module module) {
  const std::string key = fmt::format("{} {} {}", module.build_id, module.modified_ns, module.path);
  // This comes first, so that no thread can use the module while its pool is undefined.
  pools::note_pools_in(module.path);
  const std::lock_guard lock(mutex_);
  return find_or_define(modules_, std::hash<std::string>()(key), Need::Usual, [&module](uint32_t id) {
    module.id = id;
    return module;
  });
}

void Recorder::add(const trace::Pool& pool) {
  const std::lock_guard lock(mutex_);
  open();
  define(pool);
}

trace::DeviceId Recorder::intern(trace::Device device) {
  const std::string key =
      fmt::format("{} {} {}", static_cast<int>(device.vendor), device.ordinal, device.uuid);
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = devices_.emplace(key, devices_.size() + 1);
  device.id = entry->second;
  if (!added) return device.id;
  define(device);
  limit::add_device(device);
  return device.id;
}

trace::StackId Recorder::intern_node(trace::StackNode node) {
  const uint64_t source = node.module + node.file + node.python;  // One of them is set, by kind.
  const uint64_t place = node.offset + (uint64_t{node.function} << 30) + node.line;
  const uint64_t hash =
      mix(mix(uint64_t{node.caller} << 32 | source, 0), place << 2 | static_cast<uint64_t>(node.kind));
  return find_or_define(stack_nodes_, hash, Need::Usual, [&node](uint32_t id) {
    node.id = id;
    return node;
  });
}

trace::StackId Recorder::intern(const std::vector<trace::StackNode>& frames) {
  const std::lock_guard lock(mutex_);
  trace::StackId stack = 0;
  for (size_t depth = frames.size(); depth-- > 0;) {
    trace::StackNode node = frames[depth];
    node.caller = stack;
    stack = intern_node(node);
    if (stack == 0) break;
  }
  return stack;
}

trace::StackId Recorder::join(trace::StackId native, trace::StackId python,
                              trace::StringId compiled_function) {
  const std::lock_guard lock(mutex_);
  if (python == 0) return 0;  // The native frames alone would blame the wrong line.
  return intern_node(
      {.caller = native, .kind = trace::FrameKind::Mixed, .function = compiled_function, .python = python});
}

void Recorder::note_gap(bool loses_events, const std::string& text) {
  const std::lock_guard lock(mutex_);
  open();
  if (gaps_.insert(text).second) define(trace::Gap{loses_events, text});
  file_.flush(definitions_);
}

void Recorder::at_exit(void (*last_words)()) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(last_words_, last_words) != last_words_.end()) return;
  last_words_.push_back(last_words);
  on_exit(finish_at_exit, nullptr);
}

void Recorder::finish(int exit_code) {
  // A forked child inherits the handler, and may have no trace of its own.
  if (!is_open() || exited_.exchange(true)) return;
  // A signal may have interrupted malloc or the driver, whose locks the callbacks would wait for.
  const bool may_call_back = !is_in_signal_handler();
  std::unique_lock lock(mutex_);
  if (may_call_back) {
    const std::vector<void (*)()> callbacks = last_words_;
    lock.unlock();
    for (const auto callback : callbacks) callback();
    lock.lock();
  }
  write_anchor();
  file_.flush(definitions_);
  for (Lane* lane : lanes_) lane->flush_from_now_on();
  file_.mark_exited(trace::kExited, exit_code);
  file_.flush_header();
}

}  // namespace vramtrace::interpose
