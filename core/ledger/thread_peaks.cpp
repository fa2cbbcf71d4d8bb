#include "core/ledger/thread_peaks.h"

#include "core/ledger/eviction.h"

namespace vramtrace::ledger {
namespace {

constexpr size_t kMostThreads = 4096;
constexpr size_t kMostShares = 65536;
constexpr size_t kAccountsAlwaysKept = 64;

bool ask(const std::function<bool(trace::StackId)>& trait, trace::StackId stack) {
  return trait && trait(stack);
}

bool ask_once(const std::function<bool(trace::StackId)>& trait, trace::StackId stack, auto& answers) {
  const auto known = answers.find(stack);
  return known != answers.end() ? known->second : answers[stack] = ask(trait, stack);
}

}  // namespace

void Accounts::switch_to(Key key) {
  auto found = accounts_.find(key);
  if (found == accounts_.end()) {
    if (accounts_.size() >= kMostThreads ||
        (shares_ >= kMostShares && accounts_.size() > kAccountsAlwaysKept)) {
      const auto retire = [this](Key old, const Account& account) {
        for (size_t measure = 0; measure < kMeasures; ++measure)
          retired_[static_cast<trace::DeviceId>(old)][measure].add(old, account, measure);
        shares_ -= account.shares.size();
      };
      evict_older_half(
          accounts_, [](const Account& account) { return account.last_turn; }, retire);
    }
    found = accounts_.try_emplace(key).first;
  }
  recent_key_ = key;
  recent_ = &found.value();
  recent_->last_turn = key >> 32 == kMainThread ? UINT64_MAX : ++turns_;
}

Accounts::Share& Accounts::add_share(Account& account, HolderId holder, Use use) {
  ++shares_;
  return account.shares[holder] = {.use = use};
}

void Accounts::save_peaks(const Account& account, Share& share) {
  for (size_t measure = 0; measure < kMeasures; ++measure) {
    if (account.levels[measure].epoch > share.epoch) share.at_peak[measure] = share.bytes;
  }
  share.epoch = account.epoch;
}

void Accounts::open_main_account(trace::DeviceId device, const Book& book) {
  constexpr std::array kMarksByMeasure{Mark::Requested, Mark::Tensors, Mark::Demand};
  switch_to(Key{kMainThread} << 32 | device);
  Account& account = *recent_;
  for (HolderId id = 0; id < book.holders().size(); ++id) {
    const Holder& holder = book.holders()[id];
    if (holder.use > Use::PoolTensor) continue;
    Share& share = add_share(account, id, holder.use);
    share.bytes = holder.live.bytes;
    for (size_t measure = 0; measure < kMeasures; ++measure) {
      if (!measures_of(holder.use)[measure]) continue;
      share.at_peak[measure] = book.tally_at(kMarksByMeasure[measure], holder).bytes;
      account.levels[measure].now += share.bytes;
      account.levels[measure].peak += share.at_peak[measure];
    }
  }
}

void Accounts::Sum::add(Key key, const Account& account, size_t measure) {
  const Level& level = account.levels[measure];
  if (level.peak == 0) return;
  const bool is_main = key >> 32 == kMainThread;
  ++peak.threads;
  peak.sum += level.peak;
  peak.pooled += is_main ? level.peak : level.now;
  if (!is_main) largest_worker = std::max(largest_worker, level.peak - level.now);
  for (const auto& [holder, share] : account.shares) {
    const int64_t bytes = level.epoch > share.epoch ? share.bytes : share.at_peak[measure];
    if (bytes != 0 && measures_of(share.use)[measure]) peak.holders[holder] += bytes;
  }
}

ThreadPeak Accounts::peak(trace::DeviceId device, Measure measure) const {
  const auto index = static_cast<size_t>(measure);
  Sum sum = retired_.contains(device) ? retired_.at(device)[index] : Sum();
  for (const auto& [key, account] : accounts_) {
    if (static_cast<trace::DeviceId>(key) == device) sum.add(key, account, index);
  }
  sum.peak.pooled += sum.largest_worker;
  return sum.peak;
}

ThreadPeaks::ThreadPeaks(uint32_t main_thread, std::vector<Book>& books, const Traits& traits)
    : main_thread_(main_thread),
      books_(books),
      traits_(traits),
      recent_(main_thread, Accounts::kMainThread) {}

bool ThreadPeaks::switch_to(uint32_t thread, trace::DeviceId device, HolderId id, const Holder& holder,
                            int64_t bytes) {
  if (thread == main_thread_) {
    recent_ = {thread, Accounts::kMainThread};
    return true;
  }
  if (threads_.size() > kMostThreads)
    evict_older_half(
        threads_, [](const Thread& old) { return old.last_turn; }, [](const auto&... /*entry*/) {});
  Thread& known = threads_[thread];
  known.last_turn = ++turns_;
  if (!known.account && bytes > 0) open_account(known, thread, holder.stack);
  if (known.account != Accounts::kMainThread) stop_mirroring();
  if (!known.account) {
    known.earlier_frees[{device, id, holder.use}] += bytes;
    return false;
  }
  recent_ = {thread, *known.account};
  return true;
}

void ThreadPeaks::stop_mirroring() {
  if (!std::exchange(mirrors_books_, false)) return;
  for (trace::DeviceId device = 0; device < books_.size(); ++device) {
    books_[device].settle();
    process_.open_main_account(device, books_[device]);
  }
}

void ThreadPeaks::finish() {
  stop_mirroring();
  end_test();
}

void ThreadPeaks::open_account(Thread& thread, uint32_t id, trace::StackId stack) {
  const bool joins_main = ask_once(traits_.main_thread_waits, stack, main_thread_waits_);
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
  if (open_test_ && !ask_once(traits_.is_set_up_once, holder.stack, set_up_once_))
    open_test_->change(account, device, id, holder.use, bytes);
}

bool ThreadPeaks::are_sound() const {
  const auto agree = [](const Answers& answers, const auto& trait) {
    return std::all_of(answers.begin(), answers.end(),
                       [&](const auto& answer) { return answer.second == ask(trait, answer.first); });
  };
  return agree(main_thread_waits_, traits_.main_thread_waits) && agree(set_up_once_, traits_.is_set_up_once);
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
  for (trace::DeviceId device = 0; device < books_.size(); ++device) {
    ThreadPeak peak = open_test_->peak(device, Measure::Demand);
    if (peak.sum <= test.peak.sum) continue;
    test.device = device;
    test.peak = std::move(peak);
  }
  open_test_.reset();
}

}  // namespace vramtrace::ledger
