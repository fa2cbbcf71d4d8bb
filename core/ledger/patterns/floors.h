// The least that each holder held during each of 16 to 32 stretches of the run. Stretches have equal numbers
// of allocations, so they follow the program's iterations however long it takes to start or to stop.
#pragma once

#include <vector>

#include "core/ledger/book.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

class Floors {
 public:
  struct Stretch {
    Ticks began = 0;
    bool has_other_work = false;  // Frees or launches came between its allocations.
    std::vector<std::vector<int64_t>>
        floors;  // By device and holder. Later holders are missing, and had none.

    int64_t floor(size_t device, HolderId holder) const {
      return holder < floors[device].size() ? floors[device][holder] : 0;
    }
  };

  explicit Floors(std::vector<Book>& books) : books_(books) {}

  void allocated(const trace::Acquire& call, Ticks now) {
    current_.has_other_work |= call.after_launch;
    if (++allocations_ == length_) [[unlikely]]
      close(now);
  }
  void freed() { current_.has_other_work = true; }

  const std::vector<Stretch>& stretches() const { return stretches_; }

 private:
  friend class Checkpoint;

  static constexpr size_t kMostStretches = 32;

  void close(Ticks now);

  std::vector<Book>& books_;
  std::vector<Stretch> stretches_;
  Stretch current_;
  uint64_t allocations_ = 0;
  uint64_t length_ = 1;
};

}  // namespace vramtrace::ledger
