#include "core/findings/findings.h"

#include <algorithm>
#include <set>

namespace vramtrace::findings {

Findings find_all(const Subject& subject) {
  Findings found;
  for (const auto find : {find_out_of_memory, find_slow_calls, find_spikes}) find(subject, found);
  for (Finding& finding : found) {
    finding.weight += std::max(std::min(share(finding.cost_bytes, subject.peak_footprint()), 1.0),
                               share(finding.cost_seconds, subject.run_seconds()));
  }
  std::ranges::stable_sort(found, comes_before);
  std::set<std::pair<std::string, std::string>> seen;
  std::erase_if(found, [&seen](const Finding& finding) {
    return !seen.emplace(finding.kind, finding.location).second;
  });
  return found;
}

}  // namespace vramtrace::findings
