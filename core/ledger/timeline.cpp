#include "core/ledger/timeline.h"

namespace vramtrace::ledger {
namespace {

constexpr Ticks kBuckets = 500;

}  // namespace

Timeline::Timeline(std::vector<Book>& books, Ticks first, Ticks last)
    : books_(books), curves_(books.size()), width_((last - std::min(first, last)) / kBuckets + 1) {}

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
  // The span comes from headers that no checksum covers, so it may prove too short.
  if (curves_.front().points.size() % (4 * kBuckets) >= 4 * kBuckets - 2)
    width_ = std::min(width_, UINT64_MAX >> 12) << 10;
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
      if (tally.bytes != last.bytes || tally.count != last.count) point.changes.push_back({id, last = tally});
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
