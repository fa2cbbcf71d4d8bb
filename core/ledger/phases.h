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

  const std::map<trace::StringId, PhaseTotals>& by_name() const { return by_name_; }

 private:
  struct Open {
    trace::StringId name;
    Ticks began;
  };

  std::vector<Book>& books_;
  std::map<uint64_t, Open> open_;
  std::map<trace::StringId, uint64_t> open_names_;
  std::map<trace::StringId, PhaseTotals> by_name_;
};

}  // namespace vramtrace::ledger
