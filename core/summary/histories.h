// The histories of a job's most telling devices, gathered while it is analysed.
#pragma once

#include "core/summary/history.h"

namespace vramtrace::summary {

class Histories {
 public:
  // A ProcessObserver.
  void add(const findings::Subject& subject, const Summary& so_far);

  // Gives up about half of the detail. False if there is too little left for that.
  bool shrink();

  // The report's own device, then those behind findings, those with a failure, and the fullest.
  const std::vector<History>& kept() const { return kept_; }
  size_t all() const { return all_; }

  // The process whose evidence the finding gives. None for one about the job as a whole.
  std::optional<size_t> process_of(const findings::Finding& finding) const;

 private:
  static std::string identity(const findings::Finding& finding);
  void keep_most_telling(const Summary& so_far);

  std::vector<History> kept_;
  size_t all_ = 0;
  size_t most_stacks_ = 2048;
  std::map<std::string, size_t> origins_;
};

}  // namespace vramtrace::summary
