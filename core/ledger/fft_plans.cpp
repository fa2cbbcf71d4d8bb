#include "core/ledger/fft_plans.h"

#include <algorithm>

namespace vramtrace::ledger {

void FftPlans::nested(const trace::Call& call, int64_t change) {
  Nested& nested = being_made_[call.enclosing];
  nested.taken += change;
  if (call.lacked_memory()) nested.refused = call.bytes;
}

FftPlans::Key FftPlans::key_of(const trace::FftPlan& plan) {
  return {plan.nx, plan.ny, plan.nz, plan.batch, plan.type, plan.layout, plan.stack, plan.result};
}

void FftPlans::on(trace::FftPlan plan) {
  constexpr size_t kMostPlans = 8192;
  if (plans_.size() >= kMostPlans && !positions_.contains(key_of(plan)))
    plan.nx = plan.ny = plan.nz = plan.batch = plan.layout = 0;
  const auto [entry, added] = positions_.try_emplace(key_of(plan), plans_.size());
  if (added) plans_.push_back({plan});
  PlanTotals& totals = plans_[entry->second];
  ++totals.count;
  totals.time += plan.duration;
  if (const auto nested = being_made_.extract(plan.id)) {
    totals.taken = std::max(totals.taken, nested.mapped().taken);
    totals.refused = std::max(totals.refused, nested.mapped().refused);
  }
  if (plan.failed()) return;
  handles_.emplace(plan.plan, entry->second);
  totals.most_live = std::max(totals.most_live, ++totals.live);
}

void FftPlans::destroyed(const trace::Operation& call) {
  if (call.failed()) return;
  if (const auto handle = handles_.extract(call.subject)) {
    PlanTotals& totals = plans_[handle.mapped()];
    --totals.live;
    totals.time += call.duration;
  }
}

}  // namespace vramtrace::ledger
