#include "core/ledger/thread_peaks.h"

namespace vramtrace::ledger {
namespace {

// By Measure.
constexpr std::array<bool, 3> measures_of(Use use) {
  return {is_requested(use), is_tensor(use), is_demand(use)};
}

}  // namespace

void Accounts::change(uint32_t thread, trace::DeviceId device, HolderId holder, Use use, int64_t bytes) {
  if (accounts_.empty() || accounts_[recent_].thread != thread || accounts_[recent_].device != device)
      [[unlikely]] {
    const auto [entry, added] = positions_.try_emplace({thread, device}, accounts_.size());
    if (added) accounts_.push_back({thread, device});
    recent_ = entry->second;
  }
  Account& account = accounts_[recent_];
  Share& share = account.shares[holder];
  if (share.epoch != account.epoch) {
    for (size_t measure = 0; measure < kMeasures; ++measure) {
      if (account.levels[measure].epoch > share.epoch) share.at_peak[measure] = share.bytes;
    }
    share.epoch = account.epoch;
  }
  bytes = std::max(bytes, -share.bytes);
  share.bytes += bytes;
  share.use = use;
  const std::array counts = measures_of(use);
#pragma GCC unroll 3
  for (size_t measure = 0; measure < kMeasures; ++measure) {
    Level& level = account.levels[measure];
    if (counts[measure]) level.now += bytes;
    if (level.now > level.peak) [[unlikely]]
      level = {level.now, level.now, ++account.epoch};
  }
}

ThreadPeak Accounts::peak(trace::DeviceId device, Measure measure) const {
  const auto index = static_cast<size_t>(measure);
  ThreadPeak result;
  int64_t largest_worker = 0;
  for (const Account& account : accounts_) {
    const Level& level = account.levels[index];
    if (account.device != device || level.peak == 0) continue;
    ++result.threads;
    result.sum += level.peak;
    result.pooled += account.thread == kMainThread ? level.peak : level.now;
    if (account.thread != kMainThread) largest_worker = std::max(largest_worker, level.peak - level.now);
    for (const auto& [holder, share] : account.shares) {
      const int64_t bytes = level.epoch > share.epoch ? share.bytes : share.at_peak[index];
      if (bytes != 0 && measures_of(share.use)[index]) result.holders[holder] += bytes;
    }
  }
  result.pooled += largest_worker;
  return result;
}

ThreadPeaks::ThreadPeaks(uint32_t main_thread, size_t devices, const Traits& traits)
    : devices_(devices), traits_(traits), recent_(main_thread, Accounts::kMainThread) {
  threads_[main_thread].account = Accounts::kMainThread;
}

void ThreadPeaks::change(uint32_t thread, trace::DeviceId device, HolderId id, const Holder& holder,
                         int64_t bytes) {
  if (holder.use > Use::PoolTensor) return;
  if (thread != recent_.first) [[unlikely]] {
    Thread& known = threads_[thread];
    if (!known.account && bytes > 0) open_account(known, thread, holder.stack);
    if (!known.account) {
      known.earlier_frees[{device, id, holder.use}] += bytes;
      return;
    }
    recent_ = {thread, *known.account};
  }
  process_.change(recent_.second, device, id, holder.use, bytes);
  if (open_test_) [[unlikely]]
    change_test(recent_.second, device, id, holder, bytes);
}

void ThreadPeaks::open_account(Thread& thread, uint32_t id, trace::StackId stack) {
  const bool joins_main = traits_.main_thread_waits && traits_.main_thread_waits(stack);
  const uint32_t account = joins_main ? Accounts::kMainThread : id;
  thread.account = account;
  for (const auto& [freed, bytes] : std::exchange(thread.earlier_frees, {})) {
    const auto& [device, holder, use] = freed;
    process_.change(account, device, holder, use, bytes);
    if (open_test_) open_test_->change(account, device, holder, use, bytes);
  }
}

void ThreadPeaks::change_test(uint32_t account, trace::DeviceId device, HolderId id, const Holder& holder,
                              int64_t bytes) {
  const auto [entry, added] = set_up_once_.try_emplace(holder.stack, false);
  if (added && traits_.is_set_up_once) entry.value() = traits_.is_set_up_once(holder.stack);
  if (open_test_ && !entry->second) open_test_->change(account, device, id, holder.use, bytes);
}

void ThreadPeaks::on(const trace::Phase& phase) {
  if (phase.is_test || (open_test_ && phase.range == tests_.back().phase.range)) end_test();
  if (!phase.is_test) return;
  tests_.push_back({phase});
  open_test_.emplace();
}

void ThreadPeaks::failed(trace::StackId stack, bool is_driver_call) {
  if (!open_test_) return;
  if (is_driver_call) ++tests_.back().failures;
  tests_.back().failed_at.insert(stack);
}

void ThreadPeaks::end_test() {
  if (!open_test_) return;
  TestRun& test = tests_.back();
  for (trace::DeviceId device = 0; device < devices_; ++device) {
    ThreadPeak peak = open_test_->peak(device, Measure::Demand);
    if (peak.sum <= test.peak.sum) continue;
    test.device = device;
    test.peak = std::move(peak);
  }
  open_test_.reset();
}

}  // namespace vramtrace::ledger
