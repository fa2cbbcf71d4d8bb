#include "core/analyses/steps.h"

#include <algorithm>

namespace vramtrace::analyses {
namespace {

constexpr size_t kFirstTurnsKept = 1024;
constexpr size_t kLatestTurnsKept = 2048;
// The stack that begins a turn comes before the others of its loop, so the latest stacks can be left out.
constexpr size_t kMostRhythms = 16384;

bool are_about_as_long(uint64_t one, uint64_t other) {
  const auto [shorter, longer] = std::minmax(one, other);
  return longer - shorter <= longer / 4;
}

}  // namespace

void Steps::TurnLog::add(const Turn& turn) {
  if (turns.size() < kFirstTurnsKept + kLatestTurnsKept) [[unlikely]] {
    turns.push_back(turn);
  } else {
    turns[kFirstTurnsKept + (added - kFirstTurnsKept) % kLatestTurnsKept] = turn;
  }
  ++added;
}

std::vector<Steps::Turn> Steps::TurnLog::of(trace::StackId stack) const {
  std::vector<Turn> own = turns;
  std::erase_if(own, [stack](const Turn& turn) { return turn.stack != stack; });
  std::ranges::sort(own, {}, &Turn::number);
  return own;
}

// It reads the raw frames, since naming every stack would take longer than the replay.
Steps::Steps(TracedProcess& process) : Tracker(process), by_stack_(process.definitions.stacks.size()) {
  const trace::Definitions& definitions = process.definitions;
  for (size_t id = 1; id < by_stack_.size(); ++id) {
    const trace::StackNode& node = definitions.stacks[id];
    Activity& activity = by_stack_[id].activity;
    activity = std::max(by_stack_[node.caller].activity, by_stack_[node.python].activity);
    if (node.file == 0) continue;
    activity = platforms::activity_of_python_frame(definitions.text(node.file),
                                                   definitions.text(node.function), activity);
  }
}

void Steps::on(const Acquired& event) {
  const trace::Acquire& call = event.call;
  // A pool takes segments only until it has enough, which says nothing about the loop.
  if (call.segment_of != 0 || call.enclosing != 0) return;
  if (call.after_launch) state_.worked_at = state_.position;
  note_allocation(call);
  if (call.pool_handle != 0 && call.layer == trace::Layer::Block && by_stack_[call.stack].is_backward)
    state_.training.is_captured = true;
}

// A plan stands for the allocations that it encloses, whose number and stacks change with its size.
void Steps::on(const trace::FftPlan& plan) {
  state_.worked_at = state_.position;
  note_allocation(plan);
}

void Steps::on(const GivingBack& event) {
  if (event.holder.segment_of != 0) return;
  state_.worked_at = state_.position;
  Training& training = state_.training;
  if (training.gradients == 0 || !by_stack_[event.holder.stack].is_backward) return;
  --training.gradients;
  // A backward pass frees its temporaries on its own thread, and leaves the gradients to its caller.
  if (process_.ledger.thread() == training.thread) ++training.gradients_freed;
}

void Steps::on(const ThreadSwitch& /*event*/) { state_.thread_activity.reset(); }

void Steps::note_allocation(const trace::Call& call) {
  if (!state_.thread_activity) [[unlikely]]
    state_.thread_activity = activity_of_thread(call.stack);
  const Activity activity = std::max(by_stack_[call.stack].activity, *state_.thread_activity);
  if (activity == Activity::Incidental) return;
  state_.time = std::max(state_.time, call.start);
  if (activity == Activity::Backward) return note_backward(call);
  Training& training = state_.training;
  if (activity == Activity::Optimizer) {
    training.optimizer_ran = true;
    return;
  }
  Rhythm* const rhythm = rhythm_of(call.stack);
  // Allocations with no work between them fill a list, such as the results of one call, and count as one.
  if (activity == Activity::Other && rhythm != nullptr && state_.worked_at < rhythm->position) {
    ++rhythm->filled;
    return;
  }
  ++state_.position;
  if (!training.repeat) note_forward(rhythm, activity);
  if (rhythm == nullptr) return;
  if (activity == Activity::Other) note_turn(*rhythm);
  rhythm->position = state_.position;
  rhythm->latest = state_.time;
}

platforms::Activity Steps::activity_of_thread(trace::StackId stack) {
  if (process_.ledger.thread() == process_.definitions.process.pid) return Activity::Other;
  std::optional<Activity>& known = by_stack_[stack].of_worker;
  if (!known) known = platforms::activity_of_worker(process_.site(stack));
  return *known;
}

Steps::Rhythm* Steps::rhythm_of(trace::StackId stack) {
  uint16_t& index = by_stack_[stack].rhythm;
  if (index == 0) [[unlikely]] {
    if (stack == 0 || state_.rhythms.size() == kMostRhythms) return nullptr;
    state_.rhythms.push_back({.stack = stack, .first = state_.time});
    index = static_cast<uint16_t>(state_.rhythms.size());
  }
  return &state_.rhythms[index - 1];
}

void Steps::note_turn(Rhythm& rhythm) {
  if (rhythm.turns++ != 0) {
    const uint64_t distance = state_.position - rhythm.position;
    // Lists that vary in length may as well be turns in which nothing was freed.
    const uint64_t length = distance + std::exchange(rhythm.filled, 0);
    const bool is_regular = are_about_as_long(length, std::exchange(rhythm.length, length));
    if (is_regular) rhythm.covered += distance + (rhythm.is_regular ? 0 : rhythm.distance);
    rhythm.is_regular = is_regular;
    rhythm.distance = distance;
  }
  state_.log.add({rhythm.stack, rhythm.turns, state_.time});
}

// Logging and evaluation may follow a step, so the next begins only where the forward pass repeats.
void Steps::note_forward(const Rhythm* rhythm, Activity activity) {
  Training& training = state_.training;
  // A thread that loads batches ahead allocates at any point of a step.
  const bool is_caller =
      training.steps == 0 ? !training.forward : process_.ledger.thread() == training.thread;
  if (activity != Activity::Forward && !is_caller) return;
  training.thread = process_.ledger.thread();
  const Turn here{0, state_.position, state_.time};
  if (!training.other) training.other = here;
  if (!training.forward && activity == Activity::Forward) training.forward = here;
  if (rhythm == nullptr || rhythm->position < training.forward_at || rhythm->position >= training.backward_at)
    return;
  training.repeat = here;
  // Only now is it known where the setting up ended.
  if (training.log.added == 1) training.log.turns.front().time = rhythm->first;
}

void Steps::note_backward(const trace::Call& call) {
  Training& training = state_.training;
  ++state_.position;
  if (!std::exchange(by_stack_[call.stack].is_backward, true)) training.backward_stacks.push_back(call.stack);
  if (training.other || training.steps == 0) [[unlikely]]
    begin_pass();
  if (!call.failed()) ++training.gradients;
  training.optimizer_ran = false;
  training.gradients_freed = 0;
  training.backward_time = state_.time;
}

void Steps::begin_pass() {
  Training& training = state_.training;
  const Turn start = training.repeat.value_or(
      training.forward.value_or(training.other.value_or(Turn{0, state_.position, state_.time})));
  const bool was_updated = training.steps != 0 && training.was_updated();
  if (was_updated) {
    // Until the first update, each pass had to be taken for a step.
    if (training.updates++ == 0) {
      training.passes = std::exchange(training.steps, 1);
      training.log.turns.resize(training.log.added = 1);
    }
    training.passes_per_step = training.passes;
    training.optimizer_runs += training.optimizer_ran ? 1 : 0;
  }
  // Where only the first update showed, by making the optimizer's state, later steps have as many passes.
  if (was_updated || (training.updates < 2 && training.passes >= training.passes_per_step)) {
    training.log.add({0, ++training.steps, start.time});
    training.passes = 0;
  }
  ++training.passes;
  training.forward_at = training.repeat || training.updates != 0 ? start.number : 1;
  training.backward_at = state_.position;
  training.other = training.forward = training.repeat = std::nullopt;
}

Steps::Loop Steps::loop() const {
  if (state_.started_late) return {};
  const Training& training = state_.training;
  if (training.steps != 0 && !training.is_captured) return training_loop();
  // A loop that ended before the capture was only the warm-up.
  Loop marked = marked_loop();
  return marked.count != 0 && marked.turns.back().time >= training.backward_time ? marked : Loop();
}

Steps::Loop Steps::training_loop() const {
  const Training& training = state_.training;
  Loop found{training.steps, training.log.of(0), process_.now()};
  // A run that accumulates gradients often dies in its second pass, and has not shown an update by then.
  const bool is_first_step = training.updates == 0 && (training.optimizer_ran || training.steps <= 2);
  if (is_first_step) found.turns.resize(found.count = 1);
  if (training.repeat) {
    if (training.was_updated() || (!is_first_step && training.passes >= training.passes_per_step))
      found.turns.push_back({0, ++found.count, training.repeat->time});
  } else if (training.forward) {
    found.end = training.forward->time - 1;
  }
  return found;
}

Steps::Loop Steps::marked_loop() const {
  const Rhythm* marker = nullptr;
  for (const Rhythm& rhythm : state_.rhythms) {
    // The latest turn has no end to measure, and is taken to be as long as the one before.
    const uint64_t covered = rhythm.covered + (rhythm.is_regular ? rhythm.distance : 0);
    if (covered > state_.position / 2 && (marker == nullptr || rhythm.turns > marker->turns))
      marker = &rhythm;
  }
  if (marker == nullptr) return {};
  Loop found{marker->turns, state_.log.of(marker->stack), process_.now()};
  if (found.turns.empty() || found.turns.front().number != 1)
    found.turns.insert(found.turns.begin(), {marker->stack, 1, marker->first});
  if (found.turns.back().number != found.count)
    found.turns.push_back({marker->stack, found.count, marker->latest});
  // Once the program has gone on to other things, the loop ended with the last of its stacks.
  if (state_.position - marker->position >= marker->distance) {
    found.end = marker->latest;
    for (const Rhythm& rhythm : state_.rhythms) {
      if (rhythm.first < marker->latest) found.end = std::max(found.end, rhythm.latest);
    }
  }
  return found;
}

std::optional<double> Steps::median_seconds() const {
  const Loop found = loop();
  if (found.count == 0) return std::nullopt;
  std::vector<Ticks> lengths;
  for (size_t index = 1; index < found.turns.size(); ++index) {
    const Turn& before = found.turns[index - 1];
    const Turn& turn = found.turns[index];
    // Steps that were forgotten count once, with their mean.
    lengths.push_back((turn.time - before.time) / std::max<uint64_t>(turn.number - before.number, 1));
  }
  if (lengths.empty()) lengths.push_back(found.end - std::min(found.end, found.turns.back().time));
  std::ranges::sort(lengths);
  // The lower of two is the more typical, since the first step also loads and compiles.
  return process_.seconds(lengths[(lengths.size() - 1) / 2]);
}

std::optional<Steps::Located> Steps::locate(Ticks time) const {
  const Loop found = loop();
  const auto next = std::ranges::find_if(found.turns, [time](const Turn& turn) { return turn.time > time; });
  if (next == found.turns.begin() || time > found.end) return std::nullopt;
  const Turn& turn = *std::prev(next);
  if (next == found.turns.end()) return Located{turn.number, {turn.time, found.end}};
  if (next->number != turn.number + 1) return std::nullopt;
  return Located{turn.number, {turn.time, next->time}};
}

std::optional<uint64_t> Steps::step_at(Ticks time) const {
  const std::optional<Located> step = locate(time);
  return step ? std::optional(step->number) : std::nullopt;
}

std::optional<std::pair<Ticks, Ticks>> Steps::span_around(Ticks time) const {
  const std::optional<Located> step = locate(time);
  return step ? std::optional(step->span) : std::nullopt;
}

void Steps::transfer(trace::Archive& archive) {
  archive.transfer(state_);
  if (!archive.is_reading()) return;
  const Training& training = state_.training;
  archive.require(state_.rhythms.size() <= kMostRhythms &&
                  training.log.of(0).empty() == (training.steps == 0));
  archive.require(training.log.added == 0 || !training.log.turns.empty());
  for (size_t index = 0; index < state_.rhythms.size(); ++index)
    by_stack_[state_.rhythms[index].stack].rhythm = static_cast<uint16_t>(index + 1);
  for (const trace::StackId stack : training.backward_stacks) {
    archive.require(stack < by_stack_.size());
    by_stack_[stack].is_backward = true;
  }
}

extern const Analysis kSteps{"steps 1", track<Steps>};

}  // namespace vramtrace::analyses
