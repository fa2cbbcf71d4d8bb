#include "core/error.h"
#include "core/summary/gate/baseline.h"
#include "tools/console.h"
#include "tools/gate_io.h"

namespace vramtrace::tools {
namespace {

constexpr int kFailedGateExit = 1;

void update_baseline(const CheckOptions& options, const gate::Budget& budget) {
  refuse_to_replace(options.baseline, {options.trace.path, options.budget});
  const gate::Profile run = load_profile(options.trace);
  if (const std::vector<std::string> faults = gate::faults_of(run, budget); !faults.empty())
    throw UserError("this run cannot be a baseline: " + faults.front());
  write_output(options.baseline, [&](std::ostream& out) { gate::write_baseline(out, run, budget); });
  say("wrote the baseline " + options.baseline.string());
}

gate::Profile load_baseline(const CheckOptions& options) {
  if (!std::filesystem::exists(options.baseline))
    throw UserError(
        fmt::format("there is no baseline {}; to write one, add --update", options.baseline.string()));
  return load_profile({options.baseline, "", options.trace.naming});
}

}  // namespace

int check(const CheckOptions& options) {
  const gate::Budget budget = options.budget.empty()
                                  ? gate::Budget{}
                                  : gate::read_budget(read_text(options.budget), options.budget.string());
  if (options.update) {
    update_baseline(options, budget);
    return 0;
  }
  refuse_to_replace(options.verdict.output, {options.trace.path, options.baseline, options.budget});
  std::optional<gate::Profile> baseline;
  if (!options.baseline.empty()) baseline = load_baseline(options);
  const gate::Verdict verdict =
      gate::check(load_profile(options.trace), baseline ? &*baseline : nullptr, budget);
  write_verdict(verdict, options.verdict);
  return verdict.passed() ? 0 : kFailedGateExit;
}

}  // namespace vramtrace::tools
