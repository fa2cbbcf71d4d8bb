// Peaks that do not depend on how threads interleave, for a whole process and for each of its tests.
//
// Each thread has an account, which follows only that thread's own calls. It rises with what the thread
// takes. It falls with what the thread frees, as far as the thread itself has taken from that holder: when
// another thread frees its memory is up to the scheduler. The figure is the sum of the accounts' peaks.
#pragma once

#include <tsl/robin_map.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/ledger/book.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

enum class Measure : uint8_t { Requested, Tensors, Demand };

struct ThreadPeak {
  int64_t sum = 0;
  int64_t pooled = 0;  // Of what the workers held only for a while, just the largest counts.
  uint64_t threads = 0;
  std::map<HolderId, int64_t> holders;  // They add up to `sum`.
};

class Accounts {
 public:
  static constexpr uint32_t kMainThread = 0;

  void change(uint32_t thread, trace::DeviceId device, HolderId holder, Use use, int64_t bytes);
  ThreadPeak peak(trace::DeviceId device, Measure measure) const;

 private:
  static constexpr size_t kMeasures = 3;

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
  struct Account {
    uint32_t thread = 0;
    trace::DeviceId device = 0;
    uint64_t epoch = 0;
    std::array<Level, kMeasures> levels;
    tsl::robin_map<HolderId, Share> shares;
  };

  std::vector<Account> accounts_;
  std::map<std::pair<uint32_t, trace::DeviceId>, size_t> positions_;
  size_t recent_ = 0;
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
  // Each is asked rarely, and may be empty.
  struct Traits {
    std::function<bool(trace::StackId)> main_thread_waits;  // So the two never run at once.
    std::function<bool(trace::StackId)> is_set_up_once;     // By whichever test comes first.
  };

  ThreadPeaks(uint32_t main_thread, size_t devices, const Traits& traits);

  // Negative bytes are a free.
  void change(uint32_t thread, trace::DeviceId device, HolderId id, const Holder& holder, int64_t bytes);
  void on(const trace::Phase& phase);
  void failed(trace::StackId stack, bool is_driver_call);
  void end_test();

  const Accounts& process() const { return process_; }
  const std::vector<TestRun>& tests() const { return tests_; }

 private:
  struct Thread {
    std::optional<uint32_t> account;  // Unknown until it allocates, since a free has no stack.
    std::map<std::tuple<trace::DeviceId, HolderId, Use>, int64_t> earlier_frees;
  };

  void open_account(Thread& thread, uint32_t id, trace::StackId stack);
  void change_test(uint32_t account, trace::DeviceId device, HolderId id, const Holder& holder,
                   int64_t bytes);

  size_t devices_;
  const Traits& traits_;
  std::map<uint32_t, Thread> threads_;
  std::pair<uint32_t, uint32_t> recent_;  // A thread and its account.
  Accounts process_;
  std::optional<Accounts> open_test_;
  std::vector<TestRun> tests_;
  tsl::robin_map<trace::StackId, bool> set_up_once_;
};

}  // namespace vramtrace::ledger
