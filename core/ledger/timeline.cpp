#include "core/ledger/timeline.h"

#include <map>

namespace vramtrace::ledger {
namespace {

constexpr size_t kMostPoints = 2000;
constexpr size_t kFewestPoints = 16;

auto height(const Curve::Point& point) { return std::pair(point.levels.footprint(), point.levels.demand()); }

// The highest point of each bucket, and each that a pause follows.
std::vector<bool> points_to_keep(const std::vector<Curve::Point>& points, Ticks width) {
  std::vector<bool> kept(points.size());
  for (size_t index = 0, highest = 0; index < points.size(); ++index) {
    if (height(points[index]) > height(points[highest])) highest = index;
    const bool is_last = index + 1 == points.size();
    if (is_last || distance(points[index + 1].time, points[index].time) >= 2 * width) kept[index] = true;
    if (!is_last && points[index + 1].time / width == points[index].time / width) continue;
    kept[std::exchange(highest, index + 1)] = true;
  }
  return kept;
}

void thin_curve(Curve& curve, Ticks width) {
  const std::vector<bool> kept = points_to_keep(curve.points, width);
  std::vector<Tally> shown(curve.last_tallies.size());
  std::map<HolderId, Tally> pending;
  size_t index = 0;
  for (Curve::Point& point : std::exchange(curve.points, {})) {
    for (const auto& [holder, tally] : std::exchange(point.changes, {})) pending[holder] = tally;
    if (!kept[index++]) continue;
    for (const auto& [holder, tally] : std::exchange(pending, {})) {
      if (tally != shown[holder]) point.changes.push_back({holder, shown[holder] = tally});
    }
    curve.points.push_back(std::move(point));
  }
}

}  // namespace

void Timeline::thin() {
  for (Curve& curve : curves_) thin_curve(curve, width_);
}

bool Timeline::is_too_large() const {
  size_t points = 0;
  size_t changes = 0;
  for (const Curve& curve : curves_) {
    points = std::max(points, curve.points.size());
    for (const Curve::Point& point : curve.points) changes += point.changes.size();
  }
  // The first happens only to a growing or damaged trace, whose span was not known.
  return points > kMostPoints || (changes > most_changes_ && points > kFewestPoints);
}

Snapshot Timeline::nearest_point(size_t device, Ticks time) const {
  const std::vector<Curve::Point>& points = curves_[device].points;
  const auto nearest = std::ranges::min_element(
      points, {}, [time](const Curve::Point& point) { return distance(point.time, time); });
  if (nearest == points.end()) return {time};
  std::map<HolderId, Tally> tallies;
  for (auto point = points.begin(); point <= nearest; ++point) {
    for (const auto& [holder, tally] : point->changes) tallies[holder] = tally;
  }
  Snapshot snapshot{nearest->time, nearest->levels};
  for (const auto& [holder, tally] : tallies) {
    if (tally.bytes != 0) snapshot.holdings.push_back({holder, tally});
  }
  return snapshot;
}

void Timeline::start_bucket(Ticks time) {
  for (Book& book : books_) book.start_bucket(time);
}

void Timeline::next_bucket(Ticks now) {
  if (bucket_end_ != 0) {
    add_points();
    // After a pause, the curve needs the level at which it rested.
    if (now - bucket_end_ >= width_) {
      start_bucket(bucket_end_);
      add_points();
    }
  }
  start_bucket(now);
  while (width_ < Ticks{1} << 61 && is_too_large()) {
    width_ *= 2;
    thin();
  }
  bucket_end_ = now + std::min(width_, UINT64_MAX - now);
}

void Timeline::add_points() {
  for (size_t device = 0; device < books_.size(); ++device) {
    Book& book = books_[device];
    Curve& curve = curves_[device];
    book.settle();
    Curve::Point& point =
        curve.points.emplace_back(Curve::Point{book.time_of(Mark::Bucket), book.levels_at(Mark::Bucket), {}});
    curve.last_tallies.resize(book.holders().size());
    for (HolderId id = 0; id < book.holders().size(); ++id) {
      const Tally tally = book.tally_at(Mark::Bucket, book.holders()[id]);
      Tally& last = curve.last_tallies[id];
      if (tally != last) point.changes.push_back({id, last = tally});
    }
  }
}

void Timeline::finish(Ticks now) {
  for (size_t device = 0; device < books_.size(); ++device) demand_changed(device, now);
  if (bucket_end_ == 0) return;
  add_points();
  start_bucket(now);
  add_points();
}

}  // namespace vramtrace::ledger
