// One level of memory: its real peak, who held it, and its ceiling.
//
// The ceiling is the peak that the same run could have reached if its threads had been scheduled otherwise,
// with as many blocks live at once as it really had. A holder that only the main thread uses does not depend
// on scheduling. The others are shared, and the lesser of two bounds holds for them:
//
//   by holder   the most blocks that it had live at once, at the largest sizes that it ever took
//   by thread   the most threads that held memory at once, each at the peak of the largest
//
// Say that four threads work off tasks of 10, 20, ... 90 MiB beside a model of 600 MiB. The bounds are
// 90 + 80 + 70 + 60 and 4 x 90, so the ceiling is 900 MiB whichever tasks happened to meet.
#pragma once

#include <map>

#include "core/analyses/traced_process.h"

namespace vramtrace::analyses {

class Gauge {
 public:
  using Key = uint64_t;  // A holder's id, below that of its device.
  static constexpr uint32_t kMainThread = 0;

  static Key key_of(trace::DeviceId device, HolderId holder) { return Key{device} << 32 | holder; }

  // Negative bytes are a free, which counts only as far as this gauge has seen the holder take memory.
  void change(uint32_t thread, Key key, int64_t bytes);

  // These two take up a level that the main thread alone has made so far, holder by holder and then its peak.
  void resume(Key key, Tally live, int64_t at_peak);
  void resume_peak(int64_t peak) { threads_.main_peak = peak_ = std::max(peak_, peak); }

  // Counts all that has happened so far as the main thread's.
  void forget_threads();

  int64_t held_by(Key key) const { return shares_.contains(key) ? shares_.at(key).live.bytes : 0; }
  int64_t peak() const { return peak_; }
  std::map<Key, int64_t> holders_at_peak() const;
  int64_t ceiling() const;

  // These are all 0 or empty unless threads overlapped.
  int64_t most_threads() const;
  int64_t shared_bound() const;
  std::map<Key, int64_t> bounds_by_holder() const;

  std::vector<Key> keys() const;

 private:
  // The blocks of nearly one size that a shared holder has taken.
  struct Blocks {
    int64_t count = 0;
    int64_t bytes = 0;
    int64_t largest = 0;

    VRAMTRACE_MEMBERS(count, bytes, largest)
  };

  // As in a Account, a share is saved the first time that it changes after a peak.
  struct Share {
    Tally live;
    int64_t at_peak = 0;
    uint64_t epoch = 0;
    bool is_shared = false;
    int64_t most_blocks = 0;
    uint16_t first_bin = 0;
    std::vector<Blocks> by_size;  // On a logarithmic scale, from `first_bin` up.

    void add(Tally blocks, int64_t size);
    int64_t bound() const;

    VRAMTRACE_MEMBERS(live, at_peak, epoch, is_shared, most_blocks, first_bin, by_size)
  };

  struct Threads {
    int64_t shared_level = 0;
    int64_t main_peak = 0;
    int64_t main_beside_others = 0;  // The most that the main thread could have held while others worked.
    bool main_has_moved = false;     // Since another thread last did.
    bool has_others = false;
    bool overlapped = false;
    // What each thread has taken from shared holders and has not itself given back.
    NumberMap<uint32_t, int64_t> levels;
    int64_t holding = 0;  // How many of those are not 0.
    int64_t most_at_once = 0;
    int64_t largest_level = 0;

    VRAMTRACE_MEMBERS(shared_level, main_peak, main_beside_others, main_has_moved, has_others, overlapped,
                      levels, holding, most_at_once, largest_level)
  };

  void start_sharing(Share& share);
  void change_shared(uint32_t thread, Share& share, int64_t bytes);
  int64_t& level_of(uint32_t thread);
  void change_thread(int64_t& level, int64_t bytes);

  int64_t level_ = 0;
  int64_t peak_ = 0;
  uint64_t epoch_ = 0;
  NumberMap<Key, Share> shares_;
  Threads threads_;

 public:
  VRAMTRACE_MEMBERS(level_, peak_, epoch_, shares_, threads_)
};

}  // namespace vramtrace::analyses
