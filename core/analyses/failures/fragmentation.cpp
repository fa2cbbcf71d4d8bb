// A pool failed although the unused cache that could serve the request, taken together, was large enough.
#include "core/analyses/failures/failures.h"
#include "core/analyses/pools.h"

namespace vramtrace::analyses {
namespace {

struct Fragmentation {
  trace::Call call;
  int64_t unused = 0;
  std::optional<int64_t> largest_gap;  // It is unknown for segments that grow by mapping.
  int64_t pinned = 0;                  // The size of the segments that are mostly empty.
  std::vector<Holding> pins;           // The blocks that keep those from being given back.
  trace::PoolId pool = 0;

  VRAMTRACE_MEMBERS(call, unused, largest_gap, pinned, pins, pool)
};

void measure_gaps(Ledger& ledger, Fragmentation& found) {
  const auto blocks = ledger.blocks_of(found.pool, found.call.device);
  auto block = blocks.begin();
  std::map<HolderId, Tally> pins;
  for (const auto& [range, segment] : ledger.segments_of(found.pool, found.call.device)) {
    const Holder* const cache = ledger.cache_around(found.pool, found.call.device, range);
    if (cache != nullptr && !can_serve(*cache, found.call.stream)) continue;
    while (block != blocks.end() && block->first.begin < range.begin) ++block;
    const auto first = block;
    uint64_t free_from = range.begin;
    int64_t used = 0;
    const auto gap_until = [&](uint64_t address) {
      found.largest_gap =
          std::max(found.largest_gap.value_or(0), bounded(address - std::min(address, free_from)));
    };
    for (; block != blocks.end() && block->first.begin < range.end; ++block) {
      gap_until(block->first.begin);
      free_from = block->first.end;
      used += block->second.bytes;
    }
    gap_until(range.end);
    if (used == 0 || used > segment.bytes / 2) continue;
    found.pinned += segment.bytes;
    for (auto pin = first; pin != block; ++pin) pins[pin->second.holder] += {pin->second.bytes, 1};
  }
  for (const auto& [holder, tally] : pins) found.pins.push_back({holder, tally});
}

// It keeps each place's latest such failure, since only the latest can have been fatal.
struct Fragments final : Tracker {
  using Tracker::Tracker;

  void on(const Acquired& event) {
    if (event.call.lacked_memory() && event.call.space == trace::Space::Block) [[unlikely]]
      examine(event.call, event.is_own_refusal);
  }

  void examine(const trace::Acquire& call, bool is_own_refusal) {
    const Account& account = process_.accounts()[call.device];
    if (process_.get<Pools>().of(call.pool, call.device).now.unused() < bounded(call.bytes)) return;
    const std::vector<Holding> holdings = account.snapshot(call.start).holdings;
    int64_t unused = levels_of_pool(call.pool, account, holdings).unused();
    for (const Holding& holding : stranded_cache(call.pool, call.stream, account, holdings))
      unused -= holding.tally.bytes;
    if (unused < bounded(call.bytes)) return;
    Fragmentation found{.call = call, .unused = unused, .pool = call.pool};
    measure_gaps(process_.ledger, found);
    // A pool that is simply full has gaps too, at the ends of its segments. Only expandable segments would
    // close those, and they do not get a pool past its own limit.
    if (found.pins.empty() && (is_own_refusal || !process_.pool(call.pool).has_expandable_segments)) return;
    by_place[{process_.place(call.stack), call.device}] = std::move(found);
  }

  // Places depend on names, so they are not stored.
  void transfer(trace::Archive& archive) override {
    std::vector<Fragmentation> all;
    all.reserve(by_place.size());
    for (const auto& [place, found] : by_place) all.push_back(found);
    archive.transfer(all);
    for (const Fragmentation& found : all) {
      archive.require(process_.ledger.has_holders(found.call.device, found.pins));
      by_place[{process_.place(found.call.stack), found.call.device}] = found;
    }
  }

  std::map<std::pair<uint32_t, trace::DeviceId>, Fragmentation> by_place;
};

void find_fragmentation(const TracedProcess& process, Findings& found) {
  constexpr size_t kPinsShown = 3;
  const Failure* const decisive = process.get<Failures>().decisive();
  for (const auto& [place, split] : process.get<Fragments>().by_place) {
    const bool is_decisive = decisive != nullptr && decisive->call.start == split.call.start;
    const platforms::Pool& pool = process.pool(split.pool);
    const int64_t request = bounded(split.call.bytes);
    Finding finding =
        process.finding("fragmentation", is_decisive ? Severity::Error : Severity::Warning, split.call);
    if (is_decisive) finding.fate = decisive->fate;
    finding.title =
        fmt::format("{} could not place a {} of {} in {} of unused cache", process.pool_name(split.pool),
                    process.block_noun(split.pool), format_bytes(request), format_bytes(split.unused));
    if (split.largest_gap) {
      finding.evidence.push_back(fmt::format(
          "The largest free block was {}{}.", format_bytes(*split.largest_gap),
          *split.largest_gap >= request ? ", but it belongs to another stream or to a graph's pool" : ""));
    }
    std::vector<HolderLine> pins = process.lines(split.call.device, split.pins, is_block);
    if (!pins.empty())
      finding.evidence.push_back(
          fmt::format("Segments of {} in all were mostly empty, and could not be given back because of:",
                      format_bytes(split.pinned)));
    pins.resize(std::min(pins.size(), kPinsShown));
    for (const HolderLine& line : pins) finding.evidence.push_back(fmt::format("  {}", describe(line)));
    // What the allocator does tells whether a setting is on, where the environment may not.
    finding.advice = split.largest_gap ? pool.fragmentation_advice : pool.mapped_fragmentation_advice;
    finding.cost_bytes = split.unused;
    finding.figures = {{"request_bytes", request}, {"unused_bytes", split.unused}};
    if (split.largest_gap) finding.figures["largest_block_bytes"] = static_cast<double>(*split.largest_gap);
    finding.weight = kCauseOfFailure;
    found.push_back(std::move(finding));
  }
}

}  // namespace

extern const Analysis kFragmentation{"fragmentation 1", track<Fragments>, find_fragmentation};

}  // namespace vramtrace::analyses
