#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/model/levels.h"
#include "core/trace/events.h"

namespace vramtrace::model {

// The memory of one kind that one line of the user's code holds.
struct HolderLine {
  std::string site;
  std::string label;
  std::string owner;
  std::string kernel;
  Kind kind = Kind::Allocation;
  std::string pool;  // The one that dealt it out, if any.
  std::string noun;  // For one of its blocks, or for a private pool.
  int64_t bytes = 0;
  int64_t count = 0;
  trace::StackId stack = 0;  // The one that holds most.
  int64_t partitions = 0;    // For unused cache, how many private pools or side streams it is spread over.
  int64_t slack = 0;         // How much of it was not asked for.
  std::map<std::string, int64_t> by_library_line;  // The bytes of each line of a package below this one.
};

// Says what a line holds, such as "3 tensors" or "context".
std::string contents_of(const HolderLine& line);

// Gives "1.5 GiB at train.py:12 in step (3 tensors)".
std::string describe(const HolderLine& line);

// Gives "another process, pid 12". There must be at least one.
std::string describe(const std::vector<trace::Neighbour>& neighbours);
int64_t held_by(const std::vector<trace::Neighbour>& neighbours);

}  // namespace vramtrace::model
