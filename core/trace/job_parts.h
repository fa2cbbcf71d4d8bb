// Where a launcher gives its job no name, or the run's name does not reach a remote rank, one job is written
// as several runs. They are joined only where no other reading is possible: each lacks ranks, none has a rank
// of another, and unless the launcher named the job, they ran at the same time.
#pragma once

#include <map>

#include "core/trace/definitions.h"
#include "core/trace/launch.h"

namespace vramtrace::trace {

struct TracedProcess {
  std::filesystem::path file;
  Process identity;
  uint64_t started_ns = 0;
};

// All that was written under one run's name.
struct Part {
  std::vector<TracedProcess> processes;
  std::vector<Launch> launches;
  std::vector<std::string> former_names;
};

// A job takes the name of the part that has its lowest rank.
void join_parts(std::map<std::string, Part>& parts);

}  // namespace vramtrace::trace
