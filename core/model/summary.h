// The result of analysing a trace: all that a reporter shows. docs/summary.schema.json describes its JSON
// form.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/ending.h"
#include "core/model/finding.h"
#include "core/model/frame.h"
#include "core/model/gate_figures.h"
#include "core/model/holder_line.h"
#include "core/model/job.h"
#include "core/model/tensors.h"
#include "core/trace/definitions.h"

namespace vramtrace::model {

// Counts and live bytes add up over processes and devices. A peak is the largest of one process on one
// device.
struct Totals {
  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t failures = 0;
  uint64_t memory_failures = 0;  // The failures that lacked memory.
  uint64_t refusals = 0;         // The failures that `--limit` caused.
  uint64_t pool_failures = 0;    // Beside those, blocks that a pool refused by itself.
  uint64_t allocated_bytes = 0;
  uint64_t tensors = 0;
  int64_t peak_device_bytes = 0;
  int64_t live_device_bytes = 0;
  int64_t peak_tensor_bytes = 0;
  int64_t live_tensor_bytes = 0;
  int64_t peak_footprint_bytes = 0;
  int64_t peak_managed_bytes = 0;
  int64_t peak_pinned_bytes = 0;
};

// A footprint at one instant, and the rows that add up to it.
struct Breakdown {
  double time = 0;
  int64_t footprint = 0;
  bool measured = false;
  bool estimate = false;
  Rows rows{};
};

struct DeviceUse {
  std::string label;     // "GPU 0"
  std::string_view api;  // "cuda"
  trace::Device device;
  std::optional<int64_t> limit;  // Where `--limit` made it smaller.
  int64_t peak_device_bytes = 0;
  int64_t peak_tensor_bytes = 0;
  int64_t live_device_bytes = 0;
  Breakdown peak;
  Breakdown end;
  int64_t largest_unexplained = 0;  // By magnitude, over the timeline's points.
};

// One pool on one device of one process.
struct PoolUse {
  std::string name;
  size_t process = 0;
  trace::DeviceId device = 0;
  uint64_t allocations = 0;
  uint64_t failures = 0;
  int64_t peak_used_bytes = 0;
  int64_t peak_reserved_bytes = 0;
};

struct Process {
  trace::Process identity;
  std::vector<trace::Setting> settings;
  Ending ending;
  double seconds = 0;
  std::optional<double> folded_until;  // The trace has each event from then on.
  std::vector<DeviceUse> devices;
  uint64_t steps = 0;  // It is 0 where the trace shows no loop.
  std::optional<double> median_step_seconds;

  // The result is null for an unknown device.
  const DeviceUse* device_with_id(trace::DeviceId id) const {
    const auto found = std::ranges::find(devices, id, [](const DeviceUse& use) { return use.device.id; });
    return id != 0 && found != devices.end() ? &*found : nullptr;
  }
};

struct SiteFigures {
  uint64_t allocations = 0;
  uint64_t allocated_bytes = 0;
  int64_t bytes_at_peak = 0;
  int64_t live_bytes = 0;
  uint64_t tensors = 0;
  int64_t tensor_bytes_at_peak = 0;
  int64_t live_tensor_bytes = 0;
  int64_t at_most_bytes = 0;  // Upper bounds on its own peaks: the sum of those of its stacks.
  int64_t at_most_tensor_bytes = 0;

  void add(const SiteFigures& other) {
    allocations += other.allocations;
    allocated_bytes += other.allocated_bytes;
    bytes_at_peak += other.bytes_at_peak;
    live_bytes += other.live_bytes;
    tensors += other.tensors;
    tensor_bytes_at_peak += other.tensor_bytes_at_peak;
    live_tensor_bytes += other.live_tensor_bytes;
    at_most_bytes += other.at_most_bytes;
    at_most_tensor_bytes += other.at_most_tensor_bytes;
  }
  int64_t weight() const { return std::max(bytes_at_peak, tensor_bytes_at_peak); }
};

struct SiteLine {
  std::string label;
  std::string owner;
  std::vector<Frame> frames;  // Of one of its stacks.
  SiteFigures figures;
};

struct Site {
  std::string id;
  SiteFigures figures;
  std::vector<SiteLine> lines;  // Largest first.
};

struct CallCount {
  uint64_t count = 0;
  uint64_t failures = 0;
  uint64_t bytes = 0;
  double seconds = 0;
};

struct UnfinishedCall {
  std::string name;
  uint64_t bytes = 0;
  std::string site;
};

struct FftPlan {
  std::string name;
  std::vector<uint64_t> shape;
  std::string type;
  uint64_t batch = 0;
  int64_t bytes = 0;
  uint64_t work_bytes = 0;
  uint64_t count = 0;
  double seconds = 0;
  uint32_t result = 0;
  std::string site;
  std::string location;
};

struct Phase {
  std::string name;
  uint64_t count = 0;
  double seconds = 0;
  Heights peak;
};

enum class When : uint8_t {
  Peak,
  Need,  // The footprint less what pools hold unused is at its highest.
  Failure,
  End,
  Time,
  FailureElseNeed,  // Only to select with: a view is at one or the other.
};

// One process's use of one device, at the instant that the report is about.
struct View {
  When when = When::Peak;
  size_t process = 0;
  size_t device = 0;  // Within that process's list.
  Breakdown ledger;
  std::vector<std::pair<std::string, int64_t>> owners;  // Of the "allocations" row, largest first.
  std::vector<HolderLine> holders;
  std::vector<TensorGroup> tensors;  // With the next figure they add up to that row.
  int64_t tensor_slack = 0;
  std::vector<LargeTensor> largest;
  std::vector<HolderLine> host_visible;  // Managed and pinned.
  std::vector<HolderLine> imported;
  std::vector<HolderLine> unbacked;  // Blocks that have no device memory under them.
  std::vector<HolderLine> tensors_at_their_peak;
  std::vector<HolderLine> live_at_end;
  std::optional<trace::HostReading> host;
  std::vector<trace::Neighbour> neighbours;
  std::vector<Breakdown> timeline;
};

struct Summary {
  std::string run;
  std::vector<std::string> problems;  // Why events may be missing.
  std::vector<std::string> hints;
  Totals totals;
  std::vector<Command> commands;
  std::vector<Process> processes;
  std::vector<PoolUse> pools;
  Job job;
  std::optional<View> view;
  std::vector<Site> sites;
  std::vector<Finding> findings;
  std::map<std::string, CallCount> calls;
  std::vector<UnfinishedCall> unfinished_calls;
  std::vector<FftPlan> fft_plans;
  std::vector<Phase> phases;
  GateFigures gate;

  bool complete() const { return problems.empty(); }
};

}  // namespace vramtrace::model
