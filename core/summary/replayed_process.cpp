#include "core/summary/replayed_process.h"

#include "core/trace/launch_environment.h"

namespace vramtrace::summary {
namespace {

constexpr double kSlowCallsKeptFromSeconds = 0.001;

}  // namespace

ReplayedProcess::ReplayedProcess(const std::filesystem::path& file, symbols::Names& names,
                                 const trace::Run& run, std::optional<double> snapshot_at)
    : reader_(file),
      sites_(names.sites(reader_.definitions(), file)),
      replay_(reader_.definitions(), traits(), options(snapshot_at)),
      subject_{reader_.definitions(),   reader_.clock(), replay_, sites_,
               reader_.running_calls(), ending(run)} {}

void ReplayedProcess::replay() {
  replay([](const auto& /*record*/, uint32_t /*thread*/) {});
}

ledger::StackTraits ReplayedProcess::traits() {
  return {[this](trace::StackId stack) { return sites_.of(stack).framework_cache; },
          [this](trace::StackId stack) {
            return places_.try_emplace(sites_.of(stack).label, places_.size()).first->second;
          }};
}

ledger::ReplayOptions ReplayedProcess::options(std::optional<double> snapshot_at) const {
  const trace::Clock& clock = reader_.clock();
  ledger::ReplayOptions result{reader_.first_tick(), reader_.last_tick(),
                               clock.ticks(kSlowCallsKeptFromSeconds)};
  if (snapshot_at) result.snapshot_at = clock.origin().ticks + clock.ticks(*snapshot_at);
  return result;
}

findings::Ending ReplayedProcess::ending(const trace::Run& run) const {
  const trace::Definitions& definitions = reader_.definitions();
  const trace::Clock& clock = reader_.clock();
  findings::Ending result;
  if ((reader_.header().flags & trace::kExited) != 0) {
    result.exit_code = reader_.header().exit_code;
    if (!definitions.anchors.empty()) result.time = clock.time(definitions.anchors.back().ticks);
  }
  // The parent has the last word: a program can still crash after it has called exit.
  for (const trace::Launch& launch : run.launches) {
    if (launch.pid != definitions.process.pid || launch.host != definitions.process.host ||
        launch.ended_ns < clock.origin().wall_ns)
      continue;
    result = {launch.exit_code, launch.signal,
              result.time.value_or(static_cast<double>(launch.ended_ns - clock.origin().wall_ns) * 1e-9)};
  }
  const bool is_here = definitions.process.pid != 0 && definitions.process.host == trace::host_name();
  result.may_be_running =
      !result.time && is_here && std::filesystem::exists(fmt::format("/proc/{}", definitions.process.pid));
  return result;
}

}  // namespace vramtrace::summary
