#include "core/gate/allowance.h"

namespace vramtrace::gate {

double allowance(const Profile& baseline, const Scope& scope, const Part& before, const Metric& metric,
                 const Profile& run) {
  const double real = before.compared(metric);
  if (counts_failures(metric))
    return std::max(real - baseline.expected_failures(metric), 0.0) + run.expected_failures(metric);

  double ceiling = before.ceiling(metric);
  // A phase has no ceiling of its own, and counts what every thread does.
  if (scope.level == Level::Phase && &metric != kOwnPeak) {
    const Part& whole = baseline.overall();
    ceiling = std::max(ceiling, capped(real, real + whole.ceiling(metric) - whole.compared(metric)));
  }
  if (!tests_are_dealt_out(baseline, run) || (scope.level != Level::Overall && !scope.is_rank_or_device()))
    return ceiling;
  const double margin = figure(baseline.workers.margins, metric.key).value_or(0);
  // Each worker sets up fixtures and a cache of its own.
  if (&metric == kLive || &metric == kLiveUncached || &metric == kCardPeak)
    return (ceiling + margin) * std::max(run.workers.count, 1.0);
  return std::max(ceiling, capped(real, ceiling + margin));
}

}  // namespace vramtrace::gate
