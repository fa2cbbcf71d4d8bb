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
    Ticks time;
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
  Timeline(std::vector<Book>& books, Ticks first, Ticks last);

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

  const Curve& curve(size_t device) const { return curves_[device]; }

 private:
  void next_bucket(Ticks now);
  void add_points();
  void start_bucket(Ticks time);

  std::vector<Book>& books_;
  std::vector<Curve> curves_;
  Ticks width_;
  Ticks bucket_end_ = 0;
};

}  // namespace vramtrace::ledger
