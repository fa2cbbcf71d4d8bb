// Who held one device's memory at each instant of its curve, for a report that the reader explores.
//
// Its size is bounded by folding. A stack that is folded away still counts for its line, so a line that is
// listed always has its exact figures, and every sum stays what it was.
#pragma once

#include "core/model/summary.h"

namespace vramtrace::model {

struct History {
  // As a HolderLine, but for the whole run.
  struct Line {
    std::string label;  // Empty where it stands for the folded lines of one owner and use.
    std::string owner;
    std::string kernel;
    Kind kind = Kind::Allocation;
    std::optional<Row> row;  // None for managed and pinned memory.
    std::string_view role;   // It is empty unless the trace tells roles.
    uint64_t allocations = 0;
    uint64_t allocated_bytes = 0;
  };

  struct Stack {
    uint32_t line = 0;
    std::vector<uint32_t> frames;  // Outermost first.
    std::string module;
    bool folded = false;  // It stands for all its line's folded stacks.
    double weight = 0;    // The lightest are folded first.
  };

  struct Instant {
    Breakdown ledger;
    std::vector<std::string> names;  // "peak", "failure", "end" and so on.
    std::vector<Holding> changes;    // By stack: what to add to the instant before.
  };

  struct Call {
    std::string title;
    std::string location;
    double began = 0;
    double seconds = 0;
    std::optional<size_t> failure;  // The instant at which it failed. Without one, it was slow.
  };

  struct PhaseSpans {
    std::string name;
    bool joined = false;
    std::vector<std::pair<double, double>> spans;
  };

  size_t process = 0;
  size_t device = 0;  // Within that process's list.
  std::vector<Frame> frames;
  std::vector<Line> lines;
  std::vector<Stack> stacks;
  std::vector<Instant> instants;
  std::vector<Call> calls;         // Fatal failures, other failures, then slow calls from the slowest down.
  std::vector<PhaseSpans> phases;  // Longest first.

  // How many there were before any folding.
  size_t all_lines = 0;
  size_t all_stacks = 0;
  size_t all_calls = 0;
  size_t all_phases = 0;
};

// The histories of a job's most telling devices.
struct Histories {
  // The report's own device comes first, then those behind findings, those with a failure, and the fullest.
  std::vector<History> kept;
  size_t all = 0;
  size_t most_stacks = 2048;
};

// Keeps at most this many lines and stacks, and calls and phases in proportion.
void trim(History& history, size_t most);

// Gives up about half of the detail. False if there is too little left for that.
bool shrink(Histories& histories);

}  // namespace vramtrace::model
