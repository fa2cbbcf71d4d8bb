// What each pool dealt out and held on each device, in the terms in which a pool reports on itself.
#pragma once

#include <map>

#include "core/analyses/analysis.h"

namespace vramtrace::analyses {

// A block that another pool deals out is used as far as its own pool knows.
struct PoolLevels {
  int64_t used = 0;
  int64_t reserved = 0;

  VRAMTRACE_MEMBERS(used, reserved)

  int64_t unused() const { return std::max<int64_t>(reserved - used, 0); }
};

// Works them out from the holdings of one instant.
PoolLevels levels_of_pool(trace::PoolId pool, const Account& account, const std::vector<Holding>& holdings);

// Whether the unused bytes that `cache` holds are at the disposal of a request on that stream. A private
// pool's never are: it cannot give its segments back, not even to take a larger one for itself.
inline bool can_serve(const Holder& cache, uint64_t stream) {
  return (cache.kind == Kind::IdleCache || cache.kind == Kind::SplitCache) && cache.partition == stream;
}

// The holdings of the pool's unused cache that cannot serve such a request.
std::vector<Holding> stranded_cache(trace::PoolId pool, uint64_t stream, const Account& account,
                                    std::vector<Holding> holdings);

class Pools final : public Tracker {
 public:
  struct Totals {
    PoolLevels now;
    PoolLevels peak;
    uint64_t failures = 0;

    VRAMTRACE_MEMBERS(now, peak, failures)
  };

  explicit Pools(TracedProcess& process);

  void on(const Taking& event) { change(event.allocation.device, event.holder, event.allocation.bytes); }
  void on(const GivingBack& event) { change(event.allocation.device, event.holder, -event.allocation.bytes); }
  void on(const Moving& event);
  void on(const Acquired& event);
  void transfer(trace::Archive& archive) override;
  void start_late() override;

  const Totals& of(trace::PoolId pool, trace::DeviceId device) const { return totals_[device][pool]; }

 private:
  void change(trace::DeviceId device, const Holder& holder, int64_t bytes);

  std::vector<std::vector<Totals>> totals_;  // By device and pool.
};

}  // namespace vramtrace::analyses
