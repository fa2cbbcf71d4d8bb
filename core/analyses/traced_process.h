// One process while it is replayed and afterwards: its ledger, its names and its trackers. Findings and the
// summary read nothing else.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/ledger/ledger.h"
#include "core/model/ending.h"
#include "core/model/finding.h"
#include "core/model/holder_line.h"
#include "core/platforms/platforms.h"
#include "core/trace/clock.h"
#include "core/trace/layout.h"
#include "core/units.h"

namespace vramtrace::analyses {

using namespace ledger;  // NOLINT(google-build-using-namespace): every analysis is written in its terms.

class TracedProcess;

struct Options {
  Ticks first = 0;  // These two are the span of the events.
  Ticks last = 0;
  std::optional<Ticks> snapshot_at;
  size_t fold_bytes = 0;    // For a fold, about the most that its checkpoint should take beside the live set.
  bool with_gauges = true;  // Only the gate needs them, and they slow the replay.
  // The groups of stacks whose own peaks the gate wants. It may be empty.
  std::function<std::vector<uint32_t>(const NamedStack&)> groups;
};

// The part of an analysis that listens to the ledger. It has an `on` for each of the events in
// core/ledger/listeners.h that it wants, and keeps a digest of them whose size is bounded.
class Tracker {
 public:
  explicit Tracker(TracedProcess& process) : process_(process) {}
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  virtual ~Tracker() = default;

  // Writes or reads its section of a checkpoint. After reading, it checks whatever it would use as an index.
  virtual void transfer(trace::Archive& archive) = 0;
  // Starts from the ledger's accounts, for a checkpoint that has no section for it.
  virtual void start_late() {}
  // No event follows, and the process's ending is as well known as it will be.
  virtual void finish() {}

 protected:
  TracedProcess& process_;
};

// What a folded trace's checkpoint stands for.
struct Folded {
  Ticks until = 0;
  std::vector<std::string_view> missing_sections;  // These analyses know only what came later.
};

class TracedProcess {
 public:
  using Namer = std::function<const NamedStack&(trace::StackId)>;

  TracedProcess(const trace::Definitions& its_definitions, Namer namer, Options its_options);
  TracedProcess(const TracedProcess&) = delete;
  TracedProcess& operator=(const TracedProcess&) = delete;
  ~TracedProcess() = default;

  template <class Wanted>
  Wanted& get() const {
    for (const auto& [tag, tracker] : trackers) {
      Tracker& any = *tracker;
      if (typeid(any) == typeid(Wanted)) return static_cast<Wanted&>(any);
    }
    throw std::logic_error("an analysis was used before it was made");
  }

  const std::vector<Account>& accounts() const { return ledger.accounts(); }
  Ticks now() const { return ledger.now(); }
  double seconds(Ticks ticks) const { return clock.seconds(ticks); }
  std::string duration(Ticks ticks) const { return format_seconds(seconds(ticks)); }
  double run_seconds() const;
  // From the first GPU call to the last, less starting the driver and contexts.
  double working_seconds() const;
  // `loop_seconds` is how long the habit went on, where that is known, since a script may spend most of its
  // run importing.
  Severity severity_of_time(double lost_seconds, std::optional<double> loop_seconds = {}) const;

  int64_t peak_footprint() const;
  int64_t capacity(trace::DeviceId device) const;  // As the program saw it.
  std::optional<int64_t> size_limit() const;       // From `--limit SIZE`.
  std::optional<std::string> setting(std::string_view name) const;

  const NamedStack& site(trace::StackId stack) const { return namer_(stack); }
  // The result is equal for stacks that leave the user's code at one line.
  uint32_t place(trace::StackId stack) const;
  const platforms::Vendor& vendor(trace::DeviceId device) const;
  const platforms::Pool& pool(trace::PoolId id) const { return platforms::pool(definitions.pools[id].name); }
  std::string pool_name(trace::PoolId id) const;
  std::string block_noun(trace::PoolId id) const;
  std::string device_name(trace::DeviceId device) const;
  std::string function_name(trace::StringId api) const;  // Without its version suffix.
  std::string kernel_name(trace::StringId label) const;
  std::string kernel_phrase(trace::StringId label) const;  // "the kernel scale", or "a kernel".

  HolderLine line_of(const Holder& holder) const;  // It has no figures yet.
  // The largest comes first.
  std::vector<HolderLine> lines(trace::DeviceId device, const std::vector<Holding>& holdings,
                                const std::function<bool(Kind)>& wanted = is_on_device) const;

  // Where, on which device and when.
  struct Anchor {
    trace::StackId stack = 0;
    trace::DeviceId device = 0;
    Ticks time = 0;
  };
  Finding finding(std::string kind, Severity severity, const Anchor& anchor) const;
  Finding finding(std::string kind, Severity severity, const trace::Call& call) const {
    return finding(std::move(kind), severity, Anchor{call.stack, call.device, call.start});
  }

  const trace::Definitions& definitions;
  const trace::Clock clock;
  const Options options;
  Ledger ledger;
  std::vector<std::pair<std::string_view, std::unique_ptr<Tracker>>> trackers;  // With their sections' tags.
  std::optional<Folded> folded;
  std::vector<trace::RunningCall> running_calls;
  Ending ending;

 private:
  Namer namer_;
  mutable std::map<std::string, uint32_t> places_;
};

}  // namespace vramtrace::analyses
