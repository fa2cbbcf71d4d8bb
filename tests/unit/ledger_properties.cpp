// The whole ledger against a plain model, on seeded stories.
#include <numeric>

#include "core/analyses/gate_levels/gate_levels.h"
#include "core/replay/replay.h"
#include "tests/unit/plain_ledger.h"
#include "tests/unit/scratch_folder.h"
#include "tests/unit/story_chunks.h"

namespace vramtrace::ledger {
namespace {

using testing::PlainLedger;
using testing::Story;
using Holdings = PlainLedger::Holdings;

constexpr size_t kSteps = 400;

Holdings holdings_in(const Account& account, const Snapshot& snapshot) {
  Holdings holdings;
  for (const auto& [id, tally] : snapshot.holdings) {
    const Holder& holder = account.holders()[id];
    if (!is_cache(holder.kind))
      holdings[{holder.stack, holder.kind, holder.context}] = {tally.bytes, tally.count};
  }
  return holdings;
}

Holdings only(const PlainLedger::Kinds& kinds, Holdings holdings) {
  std::erase_if(holdings,
                [&](const auto& holding) { return !kinds.contains(std::get<Kind>(holding.first)); });
  return holdings;
}

// Watches the model for the highest of each figure.
class Records {
 public:
  void note(const PlainLedger& model) {
    int64_t managed = 0;
    int64_t pinned = 0;
    for (trace::DeviceId device = 1; device <= Story::kDevices; ++device) {
      for (const auto& [mark, kinds] : marks_) {
        Peak& peak = peaks_[{device, mark}];
        if (const int64_t bytes = model.bytes(device, kinds); bytes > peak.bytes)
          peak = {bytes, only(kinds, model.holdings(device))};
      }
      footprints_[device] = std::max(footprints_[device], model.footprint(device));
      managed += model.bytes(device, {Kind::Managed});
      pinned += model.bytes(device, {Kind::Pinned});
    }
    managed_ = std::max(managed_, managed);
    pinned_ = std::max(pinned_, pinned);
  }

  // A replay knows a segment before its first block, which the model does not, so they differ in their
  // holders.
  void check(const Ledger& ledger, bool with_holders) const {
    for (const auto& [which, peak] : peaks_) {
      const auto [device, mark] = which;
      if (!with_holders && mark == Mark::Demand) continue;
      INFO("device " << device << ", mark " << static_cast<int>(mark));
      const Account& account = ledger.accounts()[device];
      if (with_holders)
        CHECK(only(marks_.at(mark), holdings_in(account, account.snapshot(mark))) == peak.holdings);
      const Levels& levels = account.levels_at(mark);
      CHECK(peak.bytes == (mark == Mark::Requested ? levels.requested()
                           : mark == Mark::Tensors ? levels.tensors()
                                                   : levels.demand()));
      CHECK(account.levels_at(Mark::Footprint).footprint() == footprints_.at(device));
    }
    CHECK(ledger.counts().peak_managed == managed_);
    CHECK(ledger.counts().peak_pinned == pinned_);
  }

 private:
  struct Peak {
    int64_t bytes = 0;
    Holdings holdings;
  };

  const std::map<Mark, PlainLedger::Kinds> marks_{{Mark::Requested, PlainLedger::kRequested},
                                                  {Mark::Tensors, PlainLedger::kTensors},
                                                  {Mark::Demand, PlainLedger::kDemand}};
  std::map<std::pair<trace::DeviceId, Mark>, Peak> peaks_;
  std::map<trace::DeviceId, int64_t> footprints_;
  int64_t managed_ = 0;
  int64_t pinned_ = 0;
};

TEST_CASE("after every event each device has the holders and the footprint of a plain model") {
  const auto seed = GENERATE(range(0U, 10U));
  const Story story = testing::random_story(seed, kSteps);
  Ledger ledger(story.definitions);
  PlainLedger model;
  Records records;
  for (const Story::Step& step : story.steps) {
    step.show(ledger);
    step.show(model);
    records.note(model);
    for (trace::DeviceId device = 1; device <= Story::kDevices; ++device) {
      CAPTURE(seed, step.time, device);
      Account& account = ledger.accounts()[device];
      account.settle();
      const Rows rows = account.levels().rows();
      REQUIRE(holdings_in(account, account.snapshot(step.time)) == model.holdings(device));
      REQUIRE(std::accumulate(rows.begin(), rows.end(), int64_t{0}) == model.footprint(device));
      REQUIRE(account.levels().sum(Kind::IdleCache, Kind::SplitCache) == model.unused_cache(device));
      REQUIRE(row(rows, Row::Unexplained) == model.unexplained(device));
    }
  }
  records.check(ledger, true);
}

TEST_CASE("a trace that is read back has the peaks, the totals and the leftovers of a plain model") {
  const auto seed = GENERATE(range(100U, 120U));
  CAPTURE(seed);
  const Story story = testing::random_story(seed, kSteps);
  PlainLedger model;
  Records records;
  for (const Story::Step& step : story.steps) {
    step.show(model);
    records.note(model);
  }
  model.finish();

  const testing::ScratchFolder folder;
  testing::save(testing::chunks_of(story, 40), folder / "story.vtr");
  trace::FileReader reader(folder / "story.vtr");
  const NamedStack nameless;
  replay::Replay replay(reader.definitions(), [&nameless](trace::StackId) -> auto& { return nameless; }, {});
  replay.read(reader);
  replay.finish();
  REQUIRE(reader.problems().empty());

  records.check(replay.process.ledger, false);
  const Counts& counts = replay.process.ledger.counts();
  CHECK(counts.allocations == model.allocations);
  CHECK(counts.frees == model.frees);
  CHECK(counts.allocated_bytes == model.allocated_bytes);
  CHECK(counts.tensors == model.tensors);
  CHECK(counts.failures == model.failures);
  for (trace::DeviceId device = 1; device <= Story::kDevices; ++device) {
    CAPTURE(device);
    const Account& account = replay.process.ledger.accounts()[device];
    CHECK(account.levels().requested() == model.bytes(device, PlainLedger::kRequested));
    CHECK(account.levels().tensors() == model.bytes(device, PlainLedger::kTensors));
    const auto& gauges = replay.process.get<analyses::GateLevels>().state().devices.at(device);
    CHECK(gauges.requested.peak() == account.levels_at(Mark::Requested).requested());
    CHECK(gauges.tensors.peak() == account.levels_at(Mark::Tensors).tensors());
  }
}

}  // namespace
}  // namespace vramtrace::ledger
