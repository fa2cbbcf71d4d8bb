// One frame of `top`.
#pragma once

#include <string>
#include <vector>

#include "core/findings/subject.h"
#include "reporters/text.h"

namespace vramtrace::reporters {

struct LiveProcess {
  const findings::Subject& subject;
  bool has_ended = false;
};

struct LiveJob {
  std::string status;
  std::vector<LiveProcess> processes;
  std::vector<std::string> problems;
};

// Lists each process's devices, and shows the ledger and the holders of the one in row `chosen`, or with none
// of the fullest. `height` is the number of lines to aim for. Returns the row that it showed.
size_t write_live(std::ostream& out, const LiveJob& job, std::optional<size_t> chosen, size_t height,
                  const TextStyle& style);

}  // namespace vramtrace::reporters
