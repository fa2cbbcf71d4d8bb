// Each device's memory over time, in a bounded number of points. A point is a real instant, the highest in
// its bucket, so thinning loses no maximum and a point's holders always add up to its levels.
#pragma once

#include <array>
#include <vector>

#include "core/ledger/book.h"
#include "core/ledger/log_scale.h"

namespace vramtrace::ledger {

struct Curve {
  struct Point {
    Ticks time = 0;
    Levels levels;
    std::vector<Holding> changes;  // The holders whose tally differs from that at the point before.
  };
  std::vector<Point> points;
  std::vector<Tally> last_tallies;

  // For how long the demand stayed at each level, and the last level that it had in each bin.
  struct Dwell {
    Ticks time = 0;
    int64_t level = 0;
  };
  std::array<Dwell, kLogBins> dwell{};
  int64_t demand = 0;
  Ticks demand_since = 0;
};

class Timeline {
 public:
  // Buckets grow wider where the points would otherwise list more than `most_changes`.
  Timeline(std::vector<Book>& books, Ticks width, size_t most_changes)
      : books_(books), curves_(books.size()), width_(width), most_changes_(most_changes) {}

  void advance(Ticks now) {
    if (now >= bucket_end_) [[unlikely]]
      next_bucket(now);
  }

  void demand_changed(size_t device, Ticks now) {
    Curve& curve = curves_[device];
    Curve::Dwell& dwell = curve.dwell[log_bin(curve.demand)];
    dwell = {dwell.time + now - curve.demand_since, curve.demand};
    curve.demand = books_[device].levels().demand();
    curve.demand_since = now;
  }

  void finish(Ticks now);

  // Merges the points that share a bucket, for those that were made when buckets were narrower.
  void thin();

  const Curve& curve(size_t device) const { return curves_[device]; }
  Snapshot nearest_point(size_t device, Ticks time) const;

 private:
  friend class Checkpoint;

  void next_bucket(Ticks now);
  void add_points();
  void start_bucket(Ticks time);
  bool is_too_large() const;

  std::vector<Book>& books_;
  std::vector<Curve> curves_;
  Ticks width_;
  size_t most_changes_;
  Ticks bucket_end_ = 0;
};

inline Ticks distance(Ticks a, Ticks b) { return std::max(a, b) - std::min(a, b); }

}  // namespace vramtrace::ledger
