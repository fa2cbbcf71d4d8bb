// The turns of the program's main loop, found from its allocations alone.
//
// A program that runs backward passes is training, and its step is the passes between two updates of the
// weights. In any other, a step begins each time that the marker allocates: that is the stack, outside the
// model, that comes round most often among those whose regular turns cover most of the run's allocations.
// Distances are counted in allocations and never in time, so a slow machine finds the same steps.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core/analyses/analysis.h"
#include "core/platforms/activities.h"

namespace vramtrace::analyses {

// Each question may be asked mid-replay, and takes time in proportion to the number of stacks.
class Steps final : public Tracker {
 public:
  explicit Steps(TracedProcess& process);

  void on(const Acquired& event);
  void on(const trace::FftPlan& plan);
  void on(const GivingBack& event);
  void on(const ThreadSwitch& event);
  void transfer(trace::Archive& archive) override;
  void start_late() override { state_.started_late = true; }

  // It includes a step that has begun and not ended, and is 0 where the trace shows no loop.
  uint64_t count() const { return loop().count; }
  std::optional<double> median_seconds() const;
  // Steps are numbered from 1, and each lasts until the next begins. These two have no result outside the
  // loop, nor in the middle of a long run, of which only the first and the latest steps are remembered.
  std::optional<uint64_t> step_at(Ticks time) const;
  std::optional<std::pair<Ticks, Ticks>> span_around(Ticks time) const;

 private:
  using Activity = platforms::Activity;

  // The beginning of one turn of a stack, or of a training step, whose stack is 0.
  struct Turn {
    trace::StackId stack = 0;
    uint64_t number = 0;
    Ticks time = 0;

    VRAMTRACE_MEMBERS(stack, number, time)
  };

  // The first turns that were added, and the latest.
  struct TurnLog {
    std::vector<Turn> turns;
    uint64_t added = 0;

    VRAMTRACE_MEMBERS(turns, added)

    void add(const Turn& turn);
    std::vector<Turn> of(trace::StackId stack) const;  // In order.
  };

  // How one stack comes round. A position is the number of an allocation.
  struct Rhythm {
    trace::StackId stack = 0;
    uint64_t turns = 0;
    uint64_t position = 0;  // That of its latest turn.
    uint64_t distance = 0;  // Between its latest two turns.
    uint64_t filled = 0;    // Its allocations since the latest turn.
    uint64_t length = 0;    // The distance, plus its allocations between those two turns.
    uint64_t covered = 0;   // The allocations in turns that were about as long as the one before or after.
    bool is_regular = false;
    Ticks first = 0;
    Ticks latest = 0;

    VRAMTRACE_MEMBERS(stack, turns, position, distance, filled, length, covered, is_regular, first, latest)
  };

  // A pass is one forward and one backward pass. With gradient accumulation a step has several.
  struct Training {
    uint64_t steps = 0;
    uint64_t passes = 0;           // In the latest step.
    uint64_t passes_per_step = 0;  // In the latest step that was seen to end.
    uint64_t updates = 0;          // How many steps were seen to end.
    uint64_t optimizer_runs = 0;
    uint32_t thread = 0;      // The one that calls the backward pass.
    uint64_t forward_at = 0;  // These two are the positions where the latest pass and its second half began.
    uint64_t backward_at = 0;
    Ticks backward_time = 0;
    uint64_t gradients = 0;    // The live allocations of backward passes.
    bool is_captured = false;  // The backward pass went into a graph, which replays without allocating.
    std::vector<trace::StackId> backward_stacks;
    TurnLog log;
    // The rest tell what has happened since the latest allocation of a backward pass.
    bool optimizer_ran = false;
    uint64_t gradients_freed = 0;
    // These three are numbered by their positions.
    std::optional<Turn> other;    // The first allocation that was not the optimizer's.
    std::optional<Turn> forward;  // The first in the model.
    std::optional<Turn> repeat;   // The first by a stack of the latest forward pass.

    VRAMTRACE_MEMBERS(steps, passes, passes_per_step, updates, optimizer_runs, thread, forward_at,
                      backward_at, backward_time, gradients, is_captured, backward_stacks, log, optimizer_ran,
                      gradients_freed, other, forward, repeat)

    // An optimizer that allocates in each step is the better witness. Otherwise at least half of the
    // gradients must have gone, since those of the inputs go with each batch.
    bool was_updated() const {
      return optimizer_ran || (optimizer_runs < 2 && gradients_freed != 0 && gradients_freed >= gradients);
    }
  };

  struct State {
    uint64_t position = 0;
    uint64_t worked_at = 0;  // The position at the latest free or launch.
    Ticks time = 0;          // That of the latest allocation.
    // What the current thread is for. Naming is slow, so only its first allocation after a switch is asked.
    std::optional<Activity> thread_activity;
    std::vector<Rhythm> rhythms;
    TurnLog log;
    Training training;
    bool started_late = false;  // An older version folded the first steps away, so they cannot be counted.

    VRAMTRACE_MEMBERS(position, worked_at, time, thread_activity, rhythms, log, training, started_late)
  } state_;

  struct Known {
    Activity activity = Activity::Other;  // By its Python frames.
    std::optional<Activity> of_worker;
    bool is_backward = false;
    uint16_t rhythm = 0;  // Its index plus one, or 0.
  };
  std::vector<Known> by_stack_;

  struct Loop {
    uint64_t count = 0;
    std::vector<Turn> turns;  // Those that are remembered, in order.
    Ticks end = 0;
  };

  struct Located {
    uint64_t number = 0;
    std::pair<Ticks, Ticks> span;
  };

  void note_allocation(const trace::Call& call);
  Activity activity_of_thread(trace::StackId stack);
  Rhythm* rhythm_of(trace::StackId stack);
  void note_forward(const Rhythm* rhythm, Activity activity);
  void note_backward(const trace::Call& call);
  void begin_pass();
  void note_turn(Rhythm& rhythm);

  Loop loop() const;
  Loop training_loop() const;
  Loop marked_loop() const;
  std::optional<Located> locate(Ticks time) const;
};

}  // namespace vramtrace::analyses
