// The peaks within each named range. A range counts what every thread did while it was open.
#pragma once

#include <map>
#include <vector>

#include "core/ledger/book.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

struct Span {
  Ticks began = 0;
  Ticks ended = 0;
};

struct PhaseTotals {
  Ticks first_began = 0;
  uint64_t count = 0;
  uint64_t open = 0;
  Ticks time = 0;
  Heights peak;             // On any one device.
  std::vector<Span> spans;  // While any range of the name was open.
  bool joined = false;      // There were too many, so some spans now cover short gaps too.
};

class Phases {
 public:
  explicit Phases(std::vector<Book>& books) : books_(books) {}

  void on(const trace::Phase& phase, Ticks now);
  void finish(Ticks now);

  std::vector<trace::Phase> open() const;
  const std::map<trace::StringId, PhaseTotals>& by_name() const { return by_name_; }

 private:
  friend class Checkpoint;

  struct Open {
    trace::StringId name = 0;
    Ticks began = 0;
  };

  struct OpenName {
    trace::StringId name = 0;
    Heights peak;  // Since it was opened.
  };

  std::vector<Book>& books_;
  std::map<uint64_t, Open> open_;
  std::vector<OpenName> open_names_;  // In the order of opening.
  std::map<trace::StringId, PhaseTotals> by_name_;
};

}  // namespace vramtrace::ledger
