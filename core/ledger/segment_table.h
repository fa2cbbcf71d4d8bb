// The segments that blocks have lain in, and how much of each is in use.
#pragma once

#include <map>

#include "core/ledger/live_set.h"

namespace vramtrace::ledger {

struct Segment {
  uint64_t begin = 0;
  uint64_t end = 0;
  trace::PoolId pool = 0;
  trace::DeviceId device = 0;
  int64_t used = 0;
  HolderId when_idle = 0;  // These two hold its unused bytes, while it has no block and while it has some.
  HolderId when_split = 0;

  VRAMTRACE_MEMBERS(begin, end, pool, device, used, when_idle, when_split)

  Range range() const { return {begin, end}; }
  HolderId holder() const { return used == 0 ? when_idle : when_split; }
  Tally unused() const { return {static_cast<int64_t>(end - begin) - used, 1}; }
};

class SegmentTable {
 public:
  using Key = std::tuple<trace::PoolId, trace::DeviceId, uint64_t>;  // The last is the segment's end.

  const std::map<Key, Segment>& all() const { return segments_; }

  // The result is null unless one segment has all of the block. A replay asks this for every block. Programs
  // use the same addresses again and again, so the last answer for each stretch of addresses is kept.
  Segment* around(trace::PoolId pool, trace::DeviceId device, Range block) {
    if (recent_.empty()) [[unlikely]]
      recent_.resize(kRecent);
    Recent& recent = recent_[((block.begin >> kStretchBits) + pool) % kRecent];
    const auto has_it = [&](const Segment& segment) {
      return segment.range().contains(block) && segment.pool == pool && segment.device == device;
    };
    if (recent.version == version_ && has_it(*recent.segment)) [[likely]]
      return recent.segment;
    const auto found = segments_.lower_bound({pool, device, block.end});
    if (found == segments_.end() || !has_it(found->second)) return nullptr;
    recent = {&found->second, version_};
    return recent.segment;
  }

  // Calls `use` in the order of addresses. It may remove the segment that it is given.
  template <class Use>
  void for_each_overlapping(trace::PoolId pool, trace::DeviceId device, Range range, Use&& use) {
    for (auto next = segments_.upper_bound({pool, device, range.begin}); next != segments_.end();) {
      Segment& segment = (next++)->second;
      if (segment.pool != pool || segment.device != device || segment.begin >= range.end) return;
      use(segment);
    }
  }

  // True if segments lie end to end under all of the block, as the pages of one that grows by mapping do.
  bool covers(trace::PoolId pool, trace::DeviceId device, Range block) {
    uint64_t covered_until = block.begin;
    for_each_overlapping(pool, device, block, [&covered_until](const Segment& segment) {
      if (segment.begin <= covered_until) covered_until = segment.end;
    });
    return covered_until >= block.end;
  }

  static Key key_of(const Segment& segment) { return {segment.pool, segment.device, segment.end}; }
  void add(const Segment& segment) { segments_.emplace(key_of(segment), segment); }
  void remove(const Segment& segment) {
    ++version_;
    segments_.erase(key_of(segment));
  }

  void transfer(auto& archive) { archive.transfer(segments_); }

 private:
  static constexpr int kStretchBits = 21;
  static constexpr size_t kRecent = 8192;

  struct Recent {
    Segment* segment = nullptr;
    uint64_t version = 0;
  };

  std::map<Key, Segment> segments_;
  std::vector<Recent> recent_;
  uint64_t version_ = 1;
};

}  // namespace vramtrace::ledger
