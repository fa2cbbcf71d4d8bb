// Peaks that do not depend on how threads interleave, for a whole process and for each of its tests.
//
// Each thread has an account, which follows only that thread's own calls. It rises with what the thread
// takes. It falls with what the thread frees, as far as the thread itself has taken from that holder: when
// another thread frees its memory is up to the scheduler. The figure is the sum of the accounts' peaks.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/ledger/book.h"
#include "core/ledger/number_map.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

enum class Measure : uint8_t { Requested, Tensors, Demand };
constexpr size_t kMeasures = 3;

struct ThreadPeak {
  int64_t sum = 0;
  int64_t pooled = 0;  // Of what the workers held only for a while, just the largest counts.
  uint64_t threads = 0;
  std::map<HolderId, int64_t> holders;  // They add up to `sum`.
};

struct Account {
  // As in a Book, a share is saved the first time that it changes after a peak.
  struct Share {
    int64_t bytes = 0;
    uint64_t epoch = 0;
    std::array<int64_t, kMeasures> at_peak{};
    Use use = Use::Allocation;
  };
  struct Level {
    int64_t now = 0;
    int64_t peak = 0;
    uint64_t epoch = 0;
  };

  uint64_t epoch = 0;
  uint64_t last_turn = 0;
  std::array<Level, kMeasures> levels;
  tsl::robin_map<HolderId, Share> shares;
};

class Accounts {
 public:
  static constexpr uint32_t kMainThread = 0;

  [[gnu::always_inline]] void change(uint32_t thread, trace::DeviceId device, HolderId holder, Use use,
                                     int64_t bytes) {
    if (const Key key = Key{thread} << 32 | device; key != recent_key_) [[unlikely]]
      switch_to(key);
    Account& account = *recent_;
    const auto found = account.shares.find(holder);
    Share& share = found != account.shares.end() ? found.value() : add_share(account, holder, use);
    if (share.epoch != account.epoch) [[unlikely]]
      save_peaks(account, share);
    bytes = std::max(bytes, -share.bytes);
    share.bytes += bytes;
    const std::array counts = measures_of(use);
#pragma GCC unroll 3
    for (size_t measure = 0; measure < kMeasures; ++measure) {
      Level& level = account.levels[measure];
      level.now += counts[measure] ? bytes : 0;
      if (level.now > level.peak) [[unlikely]]
        level = {level.now, level.now, ++account.epoch};
    }
  }

  void prefetch_share(HolderId holder) const {
    if (recent_ != nullptr) prefetch(recent_->shares, holder);
  }

  void open_main_account(trace::DeviceId device, const Book& book);
  ThreadPeak peak(trace::DeviceId device, Measure measure) const;

 private:
  friend class Checkpoint;
  using Key = uint64_t;  // The thread, above the device.

  using Share = Account::Share;
  using Level = Account::Level;

  struct Sum {
    ThreadPeak peak;
    int64_t largest_worker = 0;

    void add(Key key, const Account& account, size_t measure);
  };

  static constexpr std::array<bool, kMeasures> measures_of(Use use) {
    return {is_requested(use), is_tensor(use), is_demand(use)};
  }
  void switch_to(Key key);
  Share& add_share(Account& account, HolderId holder, Use use);
  static void save_peaks(const Account& account, Share& share);

  Key recent_key_ = UINT64_MAX;
  Account* recent_ = nullptr;
  NumberMap<Key, Account> accounts_;
  uint64_t turns_ = 0;
  uint64_t shares_ = 0;
  std::map<trace::DeviceId, std::array<Sum, kMeasures>> retired_;  // Of threads long unheard of.
};

struct TestRun {
  trace::Phase phase;
  trace::DeviceId device = 0;  // The one on which it held most.
  ThreadPeak peak;
  uint64_t failures = 0;
  std::set<trace::StackId> failed_at;
};

class ThreadPeaks {
 public:
  // Each is asked once about a stack, and may be empty.
  struct Traits {
    std::function<bool(trace::StackId)> main_thread_waits;  // So the two never run at once.
    std::function<bool(trace::StackId)> is_set_up_once;     // By whichever test comes first.
  };

  ThreadPeaks(uint32_t main_thread, std::vector<Book>& books, const Traits& traits);

  // Call it before the book changes. Negative bytes are a free.
  [[gnu::always_inline]] void change(uint32_t thread, trace::DeviceId device, HolderId id,
                                     const Holder& holder, int64_t bytes) {
    if (holder.use > Use::PoolTensor) return;
    if (thread != recent_.first && !switch_to(thread, device, id, holder, bytes)) [[unlikely]]
      return;
    if (!mirrors_books_) process_.change(recent_.second, device, id, holder.use, bytes);
    if (open_test_) [[unlikely]]
      change_test(recent_.second, device, id, holder, bytes);
  }

  void on(const trace::Phase& phase);
  void failed(trace::StackId stack, bool is_driver_call);
  void finish();

  // Final after `finish`.
  const Accounts& process() const { return process_; }
  const std::vector<TestRun>& tests() const { return tests_; }

  // False if a fold, which has no names, guessed wrong about a stack. The peaks are then unknown.
  bool are_sound() const;

 private:
  friend class Checkpoint;
  using Answers = tsl::robin_map<trace::StackId, bool>;

  struct Thread {
    std::optional<uint32_t> account;  // Unknown until it allocates, since a free has no stack.
    uint64_t last_turn = 0;
    std::map<std::tuple<trace::DeviceId, HolderId, Use>, int64_t> earlier_frees;
  };

  bool switch_to(uint32_t thread, trace::DeviceId device, HolderId id, const Holder& holder, int64_t bytes);
  void stop_mirroring();
  void end_test();
  void open_account(Thread& thread, uint32_t id, trace::StackId stack);
  void change_test(uint32_t account, trace::DeviceId device, HolderId id, const Holder& holder,
                   int64_t bytes);

  uint32_t main_thread_;
  std::vector<Book>& books_;
  const Traits& traits_;
  NumberMap<uint32_t, Thread> threads_;
  uint64_t turns_ = 0;
  std::pair<uint32_t, uint32_t> recent_;  // A thread and its account.
  bool mirrors_books_ = true;             // While there is only the main account, the books have its figures.
  Accounts process_;
  std::optional<Accounts> open_test_;
  std::vector<TestRun> tests_;
  Answers main_thread_waits_;
  Answers set_up_once_;
};

}  // namespace vramtrace::ledger
