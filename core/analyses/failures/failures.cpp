#include "core/analyses/failures/failures.h"

#include <algorithm>

#include "core/analyses/eviction.h"

namespace vramtrace::analyses {
namespace {

// The trace does not say when a thread ends, so tables by thread lose their older half past this size.
constexpr size_t kMostFailingThreads = 1024;

// These keep time and memory linear where very many places fail beside very many holders.
constexpr size_t kGroupsAlwaysWithHoldings = 16;
constexpr size_t kMostHoldingsKept = 65536;
constexpr uint64_t kHoldersReadFreely = 1 << 20;
constexpr uint64_t kHoldersReadPerAllocation = 4;

// A program that still allocates this long after a failure was not ended by it at once.
constexpr double kLongestDyingSeconds = 5;

void add_attempts(Failure& to, const Failure& from) {
  to.attempts += from.attempts;
  to.in_failed_calls += from.in_failed_calls;
  to.until_recovered += from.until_recovered;
  to.freed_meanwhile += from.freed_meanwhile;
  if (is_clearly_slower(from.slowest, to.slowest)) to.slowest = from.slowest;
}

}  // namespace

Finding finding_about(const TracedProcess& process, std::string kind, Severity severity,
                      const Failure& failure) {
  Finding finding = process.finding(std::move(kind), severity, failure.call);
  finding.fate = failure.fate;
  return finding;
}

Evidence& Failures::evidence() {
  if (state_.evidence.size() > kMostFailingThreads) {
    evict_older_half(
        state_.evidence, [](const Evidence& old) { return old.host ? old.host->time : 0; },
        [](uint32_t /*thread*/) {});
  }
  return state_.evidence[process_.ledger.thread()];
}

const Evidence* Failures::evidence_so_far() const {
  const auto found = state_.evidence.find(process_.ledger.thread());
  return found != state_.evidence.end() ? &found->second : nullptr;
}

void Failures::on(const trace::HostReading& reading) {
  Evidence& own = evidence();
  own = {.host = reading, .earlier_host = own.host};
}

// A failure's evidence begins with the host, so only a reading that follows that belongs to it.
void Failures::on(const trace::Reading& reading) {
  if (reading.has_free && evidence_so_far() != nullptr) evidence().free = reading.free;
}

void Failures::on(const trace::Neighbour& neighbour) { evidence().neighbours.push_back(neighbour); }

void Failures::on_failure(const Acquired& event) {
  const trace::Acquire& call = event.call;
  examine({.call = call,
           .memory = call.memory,
           .pool = call.space == trace::Space::Block ? call.pool : 0,

           .capped_pool = event.is_own_refusal ? call.pool : 0,
           .is_optional = call.is_optional,
           .nn_module = call.nn_module,
           .shape = call.shape});
}

// What the program took before it heard of its failure does not show that it survived, but what it takes next
// does.
void Failures::reopen_last() {
  const uint32_t thread = process_.ledger.thread();
  std::optional<Failure>& last = state_.last_unrecovered;
  const auto comes_first = [&](const auto& open) {
    return open.first == thread || open.second.snapshot.time > last->snapshot.time;
  };
  if (!last || std::ranges::any_of(state_.open, comes_first)) return;
  take_holdings(*last);
  last->thread_went_on = false;
  last->fate = Fate::Unknown;
  state_.open[thread] = *std::exchange(last, std::nullopt);
  state_.allocations_at_last_failure = allocations();
}

void Failures::on(const trace::Operation& call) {
  if (call.action == trace::Action::DeliverFailure) return reopen_last();
  if (!call.lacked_memory()) return;
  const bool is_launch = call.action == trace::Action::Launch;
  examine({.call = call,
           .action = call.action,
           .kernel = is_launch ? call.label : 0,
           .local_per_thread = is_launch ? call.value : 0});
}

void Failures::on(const trace::FftPlan& plan) {
  if (!plan.failed() || explain_open_failure(process_.ledger.thread(), plan)) return;
  if (plan.lacked_memory()) examine({.call = plan, .plan = plan});
}

void Failures::on_success(const Taking& event) {
  const trace::Acquire& call = event.call;
  succeeded(process_.ledger.thread(),
            {call, call.memory, call.space == trace::Space::Block ? call.pool : 0,
             event.holder.segment_of != 0, event.holder.largest >= event.allocation.bytes});
}

uint64_t Failures::allocations() const {
  return process_.ledger.counts().allocations + process_.ledger.counts().tensors;
}

// The account's mark keeps who held what at its latest failure, at no cost. The holdings are copied out only
// when they are about to be lost, and only for a failure that will show them.
void Failures::take_holdings(Failure& failure) {
  const Account& account = process_.accounts()[failure.call.device];
  if (!failure.snapshot.holdings.empty() || account.time_of(Mark::Failure) != failure.snapshot.time) return;
  failure.snapshot.holdings = account.snapshot(Mark::Failure).holdings;
  state_.holders_read += account.holders().size();
}

void Failures::take_holdings_if_affordable(Failure& failure) {
  if (state_.holders_read <= kHoldersReadFreely + kHoldersReadPerAllocation * allocations())
    take_holdings(failure);
}

void Failures::examine(Failure attempt) {
  const uint32_t thread = process_.ledger.thread();
  const trace::DeviceId device = attempt.call.device;
  const auto earlier = state_.open.find(std::exchange(state_.marked_by[device], thread));
  if (earlier != state_.open.end()) {
    // An episode that this attempt carries on needs only this attempt's holdings.
    if (earlier->first != thread) {
      take_holdings(earlier->second);
    } else if (earlier->second.plan ||
               process_.place(earlier->second.call.stack) != process_.place(attempt.call.stack)) {
      take_holdings_if_affordable(earlier->second);
    }
  }
  if (state_.last_unrecovered) take_holdings_if_affordable(*state_.last_unrecovered);

  Account& account = process_.ledger.accounts()[device];
  account.mark_failure(attempt.call.end());
  attempt.snapshot = {attempt.call.end(), account.levels()};
  if (auto own = state_.evidence.extract(thread)) attempt.evidence = std::move(own.mapped());
  state_.allocations_at_last_failure = allocations();
  add_attempt(thread, std::move(attempt));
}

// Returns whether the thread's failure was inside this plan.
bool Failures::explain_open_failure(uint32_t thread, const trace::FftPlan& plan) {
  const auto open = state_.open.find(thread);
  if (open == state_.open.end() || open->second.call.enclosing != plan.id) return false;
  open->second.plan = plan;
  return true;
}

void Failures::failed(uint32_t thread, Failure attempt) {
  if (!state_.open.contains(thread)) attempt.capped_pool = attempt.pool;
  if (attempt.plan && explain_open_failure(thread, *attempt.plan)) return;
  if (attempt.call.lacked_memory()) add_attempt(thread, std::move(attempt));
}

void Failures::add_attempt(uint32_t thread, Failure attempt) {
  const trace::Call call = attempt.call;
  attempt.began = call.start;
  attempt.refused = call.outcome == trace::Outcome::Refused;
  attempt.attempts = 1;
  attempt.in_failed_calls = call.duration;
  attempt.slowest = {call, attempt.snapshot.levels, attempt.evidence.free};
  if (call.bytes != 0) searches_.failed(thread, attempt.slowest, attempt.memory);

  if (const auto open = state_.open.find(thread); open != state_.open.end()) {
    Failure& so_far = open->second;
    if (!so_far.plan && so_far.call.device == call.device &&
        process_.place(so_far.call.stack) == process_.place(call.stack)) {
      add_attempts(so_far, attempt);
      attempt.began = so_far.began;
      attempt.refused |= so_far.refused;
      if (attempt.pool != 0 && attempt.capped_pool == 0) attempt.capped_pool = so_far.capped_pool;
      attempt.attempts = so_far.attempts;
      attempt.in_failed_calls = so_far.in_failed_calls;
      attempt.slowest = so_far.slowest;
      attempt.freed_meanwhile = so_far.freed_meanwhile;
    } else {
      close(thread);
    }
  } else if (state_.open.size() >= kMostFailingThreads) {
    evict_older_half(
        state_.open, [](const Failure& old) { return old.call.start; },
        [this](uint32_t other) { end(other); });
  }
  state_.open[thread] = std::move(attempt);
}

// One line of a framework's program makes many unrelated requests, so for a block the whole stack must be the
// same. A smaller request is a reaction to the failure only if its stack has not been getting as much anyway,
// or has settled for that before. Otherwise it may be the start of the program's next turn.
Fate Failures::recovery_by(const Failure& failure, const Success& success) const {
  const trace::Call& failed = failure.call;
  const trace::Call& call = success.call;
  if (failed.bytes == 0 || failure.plan || success.pool != failure.pool || call.device != failed.device)
    return Fate::Survived;
  if (failure.pool == 0 && call.bytes == failed.bytes) return Fate::Retried;
  if (failure.pool != 0 ? call.stack != failed.stack
                        : process_.place(call.stack) != process_.place(failed.stack))
    return Fate::Survived;
  if (call.bytes >= failed.bytes) return Fate::Retried;
  const auto earlier = groups_.find(key_of(failure, Fate::MadeDo));
  const bool is_reaction =
      !success.had_as_much ||
      (earlier != groups_.end() && state_.merged[earlier->second].granted_bytes >= call.bytes);
  return is_reaction ? Fate::MadeDo : Fate::Survived;
}

void Failures::succeeded(uint32_t thread, const Success& success) {
  searches_.succeeded(thread, success.call, success.memory, success.is_segment || success.pool != 0);
  const auto open = state_.open.find(thread);
  if (open == state_.open.end()) return;
  Failure& failure = open->second;
  // A pool takes a segment on the way to the block that will tell.
  if (success.memory != failure.memory || (success.is_segment && failure.pool != 0)) return;
  failure.fate = recovery_by(failure, success);
  failure.thread_went_on = true;
  if (is_recovery(failure.fate)) {
    failure.granted_bytes = success.call.bytes;
    failure.until_recovered = success.call.end() - std::min(success.call.end(), failure.began);
  }
  close(thread);
}

void Failures::freed(uint32_t thread, Tally amount) {
  if (const auto open = state_.open.find(thread); open != state_.open.end())
    open->second.freed_meanwhile += amount;
}

void Failures::end(uint32_t thread) {
  searches_.end(thread);
  if (state_.open.contains(thread)) close(thread);
}

void Failures::close(uint32_t thread) {
  Failure failure = std::move(state_.open.extract(thread).mapped());
  if (is_recovery(failure.fate)) return merge(std::move(failure));
  std::optional<Failure>& last = state_.last_unrecovered;
  if (!last) {
    last = std::move(failure);
    return;
  }
  if (failure.snapshot.time >= last->snapshot.time) std::swap(failure, *last);
  // The program got as far as a later failure.
  failure.fate = Fate::Survived;
  merge(std::move(failure));
}

Failures::GroupKey Failures::key_of(const Failure& failure, Fate fate) const {
  return {process_.place(failure.call.stack), failure.call.device, fate, failure.call.outcome, failure.pool};
}

void Failures::merge(Failure failure) {
  if (failure.is_optional && failure.fate == Fate::Survived) failure.fate = Fate::MadeDo;
  const auto [entry, added] = groups_.try_emplace(key_of(failure, failure.fate), state_.merged.size());
  if (!added) {
    Failure& first = state_.merged[entry->second];
    add_attempts(first, failure);
    first.episodes += failure.episodes;
    first.granted_bytes = std::max(first.granted_bytes, failure.granted_bytes);
    return;
  }
  if (state_.merged.size() < kGroupsAlwaysWithHoldings || holdings_kept_ < kMostHoldingsKept) {
    take_holdings(failure);
  } else {
    failure.snapshot.holdings = std::vector<Holding>();
  }
  holdings_kept_ += failure.snapshot.holdings.size();
  state_.merged.push_back(std::move(failure));
}

void Failures::finish() {
  searches_.finish();
  std::vector<Failure> undecided;
  if (state_.last_unrecovered) undecided.push_back(*std::exchange(state_.last_unrecovered, std::nullopt));
  for (auto& [thread, failure] : std::exchange(state_.open, {})) undecided.push_back(std::move(failure));
  const auto time = [](const Failure& failure) { return failure.snapshot.time; };
  std::ranges::stable_sort(undecided, {}, time);

  const Ending& ending = process_.ending;
  const bool others_went_on = allocations() != state_.allocations_at_last_failure;
  for (Failure& failure : undecided) {
    const bool is_last = &failure == &undecided.back();
    if (failure.is_optional && (!is_last || !ending.is_bad() || failure.thread_went_on)) {
      failure.fate = Fate::MadeDo;
    } else if (!is_last) {
      failure.fate = failure.thread_went_on || ending.is_clean() ? Fate::Survived : Fate::Unknown;
    } else if (ending.is_clean() || ending.may_be_running || ending.by_own_job) {
      failure.fate =
          failure.thread_went_on || (others_went_on && ending.is_clean()) ? Fate::Survived : Fate::Unknown;
    } else {
      const bool lingered =
          others_went_on &&
          process_.seconds(process_.now() - std::min(process_.now(), time(failure))) > kLongestDyingSeconds;
      failure.fate = ending.is_bad() && !failure.thread_went_on && !lingered ? Fate::Fatal : Fate::Unknown;
    }
    if (is_last && failure.fate != Fate::Survived && !is_recovery(failure.fate)) {
      take_holdings(failure);
      state_.merged.push_back(std::move(failure));
    } else {
      merge(std::move(failure));
    }
  }
  std::ranges::stable_sort(state_.merged, {}, time);
}

const Failure* Failures::decisive() const {
  if (process_.ending.is_clean()) return nullptr;
  const auto last = std::find_if(all().rbegin(), all().rend(),
                                 [](const Failure& failure) { return !is_recovery(failure.fate); });
  return last != all().rend() && last->fate != Fate::Survived && !last->thread_went_on ? &*last : nullptr;
}

const Failure* Failures::worst_on(trace::DeviceId device) const {
  if (const Failure* const last = decisive(); last != nullptr && last->call.device == device) return last;
  const Failure* worst = nullptr;
  for (const Failure& failure : all()) {
    if (failure.call.device == device && !is_recovery(failure.fate) &&
        (worst == nullptr || failure.fate > worst->fate))
      worst = &failure;
  }
  return worst;
}

void Failures::restore(std::map<uint32_t, Evidence> evidence, uint64_t left_out) {
  state_.evidence = std::move(evidence);
  state_.left_out = left_out;
  state_.allocations_at_last_failure = allocations();
}

void Failures::transfer(trace::Archive& archive) {
  archive.transfer(state_);
  if (!archive.is_reading()) return;
  const auto check = [&](const Failure& failure) {
    archive.require(process_.ledger.has_holders(failure.call.device, failure.snapshot.holdings));
  };
  for (const auto& [thread, failure] : state_.open) check(failure);
  if (state_.last_unrecovered) check(*state_.last_unrecovered);
  // Places depend on names, so the groups are formed anew.
  for (Failure& failure : std::exchange(state_.merged, {})) {
    check(failure);
    merge(std::move(failure));
  }
  searches_.regroup();
}

extern const Analysis kFailures{"failures 1", track<Failures>};

}  // namespace vramtrace::analyses
