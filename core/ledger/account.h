// One device's holders, and who held what at its peaks.
//
// A peak is never copied. Marking one only starts a new epoch; a holder saves its figures the first time that
// it changes afterwards, and one that never does still has them. So a peak costs the same for any number of
// holders. Peaks are also looked for only where a rise ends.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "core/model/levels.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

using namespace model;  // NOLINT(google-build-using-namespace): the ledger counts in the model's terms.
using trace::Ticks;

enum class Mark : uint8_t {
  Requested,
  Footprint,
  Tensors,
  Demand,
  Bucket,   // The footprint's peak within the timeline's current bucket.
  Failure,  // Not a peak, but the instant that `mark_failure` was last called.
  Need,     // The footprint less what pools hold unused.
};
constexpr size_t kMarks = 7;

// All the memory of one kind, pool and role that one stack took in one context.
struct Holder {
  trace::StackId stack = 0;
  Kind kind = Kind::Allocation;
  uint64_t context = 0;
  trace::StringId kernel = 0;
  trace::PoolId pool = 0;        // The pool that dealt it out.
  trace::PoolId segment_of = 0;  // The pool that deals it out in turn.
  trace::Role role = trace::Role::Other;

  Tally live;
  int64_t highest = 0;  // The most that it has held at once.
  uint64_t epoch = 0;
  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t allocated_bytes = 0;
  int64_t largest = 0;
  Ticks allocating = 0;  // The time in the calls that took its memory, and in those that gave it back.
  Ticks freeing = 0;
  Ticks held_since = 0;
  Ticks held = 0;  // The time during which it had any memory, in `spells` separate stretches.
  uint64_t spells = 0;
  std::array<Tally, kMarks> at_marks;

  trace::StringId api = 0;
  uint64_t local_per_thread = 0;
  // These two also tell holders apart.
  uint64_t partition = 0;  // For unused cache, the private pool or else the stream that alone can reuse it.
  trace::StringId nn_module = 0;

  VRAMTRACE_MEMBERS(stack, kind, context, kernel, pool, segment_of, role, live, highest, epoch, allocations,
                    frees, allocated_bytes, largest, allocating, freeing, held_since, held, spells, at_marks,
                    api, local_per_thread, partition, nn_module)
};

struct Snapshot {
  Ticks time = 0;
  Levels levels;
  std::vector<Holding> holdings;

  VRAMTRACE_MEMBERS(time, levels, holdings)
};

class Account {
 public:
  const Levels& levels() const { return levels_; }
  const std::vector<Holder>& holders() const { return holders_; }
  Holder& holder(HolderId id) { return holders_[id]; }

  HolderId add_holder(Holder holder) {
    holder.epoch = epoch_;
    holders_.push_back(holder);
    return static_cast<HolderId>(holders_.size() - 1);
  }

  void take(Holder& holder, Tally amount, Ticks now) {
    // Whether a holder is empty cannot be predicted, so this and `give_back` do not branch on it.
    const uint64_t was_empty = holder.live.bytes == 0 ? 1 : 0;
    holder.held_since += (now - holder.held_since) & -was_empty;
    holder.spells += was_empty;
    change(holder, amount);
    holder.highest = std::max(holder.highest, holder.live.bytes);
    rose(now);
  }

  void give_back(Holder& holder, Tally amount, Ticks now) {
    settle();
    lower(holder, amount, now);
  }

  // What the first holder had turns out to be the second's, so the levels before this make no peak.
  void move(Holder& from, Holder& to, Tally amount, Ticks now) {
    const Ticks risen_at = rising_ ? risen_at_ : now;
    lower(from, amount, now);
    take(to, amount, now);
    risen_at_ = risen_at;
  }

  // For what no holder owns. Call `settle` before lowering it, and `rose` after raising it.
  Levels& adjust() { return levels_; }

  void rose(Ticks now) {
    rising_ = true;
    risen_at_ = now;
  }

  void settle() {
    if (std::exchange(rising_, false)) look_for_peaks();
  }

  void start_bucket(Ticks now);
  void mark_failure(Ticks time) {
    marks_[static_cast<size_t>(Mark::Failure)] = {{}, ++epoch_, time, levels_};
  }
  Heights take_heights();  // Since the last call.

  // Changes what a holder has without making a peak of it.
  void amend(Holder& holder, Tally amount) { change(holder, amount); }
  void finish(Ticks now);

  Snapshot snapshot(Ticks now) const;
  Snapshot snapshot(Mark mark) const;
  const Levels& levels_at(Mark mark) const { return marks_[static_cast<size_t>(mark)].levels; }
  uint64_t epoch() const { return epoch_; }
  // It differs for each instant that a mark has stood at, and is 0 before the first.
  uint64_t epoch_of(Mark mark) const { return marks_[static_cast<size_t>(mark)].epoch; }
  Ticks time_of(Mark mark) const { return marks_[static_cast<size_t>(mark)].time; }
  Tally tally_at(Mark mark, const Holder& holder) const {
    const auto index = static_cast<size_t>(mark);
    return holder.epoch >= marks_[index].epoch ? holder.at_marks[index] : holder.live;
  }

 private:
  // Of two equal footprints, the one with more in use says more.
  using Height = std::tuple<int64_t, int64_t, int64_t>;

  struct Peak {
    Height height;
    uint64_t epoch = 0;
    Ticks time = 0;
    Levels levels;

    VRAMTRACE_MEMBERS(height, epoch, time, levels)
  };

  void lower(Holder& holder, Tally amount, Ticks now) {
    change(holder, -amount);
    holder.held += (now - holder.held_since) & -static_cast<uint64_t>(holder.live.bytes == 0);
  }

  void change(Holder& holder, Tally amount) {
    if (holder.epoch != epoch_) [[unlikely]] {
      for (size_t mark = 0; mark < kMarks; ++mark) {
        if (marks_[mark].epoch > holder.epoch) holder.at_marks[mark] = holder.live;
      }
      holder.epoch = epoch_;
    }
    holder.live += amount;
    levels_[holder.kind] += amount.bytes;
  }

  void look_for_peaks() {
    // In an estimate, what is unexplained is most likely another process's.
    const int64_t explained = levels_.explained();
    const int64_t footprint = levels_.estimate ? explained : explained + levels_.unexplained;
    const int64_t demand = levels_.demand();
    const int64_t requested = levels_.requested();
    const int64_t tensors = levels_.tensors();
    const int64_t need = footprint - levels_.unused();
    const Height& in_bucket = marks_[static_cast<size_t>(Mark::Bucket)].height;
    // The peaks of the whole run are at least those of the current stretch and bucket.
    if (footprint <= heights_.footprint && requested <= heights_.requested && tensors <= heights_.tensors &&
        demand <= std::get<0>(marks_[static_cast<size_t>(Mark::Demand)].height) &&
        need <= std::get<0>(marks_[static_cast<size_t>(Mark::Need)].height) &&
        (footprint < std::get<0>(in_bucket) ||
         (footprint == std::get<0>(in_bucket) && demand < std::get<1>(in_bucket)))) [[likely]]
      return;
    heights_.raise({footprint, requested, tensors});
    offer(Mark::Requested, {requested, 0, 0});
    offer(Mark::Footprint, {footprint, demand, explained});
    offer(Mark::Tensors, {tensors, 0, 0});
    offer(Mark::Demand, {demand, 0, 0});
    offer(Mark::Need, {need, 0, 0});
    offer(Mark::Bucket, {footprint, demand, explained});
  }

  void offer(Mark mark, const Height& height) {
    Peak& peak = marks_[static_cast<size_t>(mark)];
    if (height > peak.height) [[unlikely]]
      peak = {height, ++epoch_, risen_at_, levels_};
  }

  Levels levels_;
  bool rising_ = false;
  Ticks risen_at_ = 0;
  uint64_t epoch_ = 0;
  Heights heights_;
  std::vector<Holder> holders_;
  std::array<Peak, kMarks> marks_;

 public:
  VRAMTRACE_MEMBERS(levels_, rising_, risen_at_, epoch_, heights_, holders_, marks_)
};

}  // namespace vramtrace::ledger
