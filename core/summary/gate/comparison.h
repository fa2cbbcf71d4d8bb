// What `diff` and `check` share.
#pragma once

#include "core/summary/gate/verdict.h"

namespace vramtrace::gate {

class Comparer {
 public:
  Comparer(const Profile& before, const Profile& after, bool pooled_threads)
      : before_(before), after_(after), pooled_threads_(pooled_threads) {}

  // Empty if either run lacks the figure. Where threads overlap, a steady one stands in for a peak.
  std::optional<Comparison> compare(const Scope& scope, const Metric& metric) const;

  // Other hardware or libraries, and peaks that could not be made steady.
  std::vector<std::string> notes() const;

 private:
  const Profile& before_;
  const Profile& after_;
  bool pooled_threads_;
};

// Those of `run` that `other` does not have at the same site and with the same severity.
std::vector<KnownFinding> findings_only_in(const Profile& run, const Profile& other);

}  // namespace vramtrace::gate
