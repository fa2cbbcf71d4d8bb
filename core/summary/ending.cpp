#include "core/summary/ending.h"

#include "core/trace/launch_environment.h"

namespace vramtrace::summary {

findings::Ending ending_of(const trace::FileReader& reader, const trace::Run& run) {
  const trace::Definitions& definitions = reader.definitions();
  const trace::Process& process = definitions.process;
  const uint64_t origin = reader.clock().origin().wall_ns;
  const auto since_origin = [origin](uint64_t wall_ns) {
    return static_cast<double>(wall_ns - origin) * 1e-9;
  };

  findings::Ending result;
  if ((reader.header().flags & trace::kExited) != 0) {
    result.exit_code = reader.header().exit_code;
    if (!definitions.anchors.empty()) result.time = reader.clock().time(definitions.anchors.back().ticks);
  }
  if (const auto late = run.late_ends.find(reader.path()); late != run.late_ends.end()) {
    const trace::LateEnd& end = late->second;
    if (end.exit_code || !result.exit_code) {
      // After exec its GPU memory is gone, and it ends as the program that it became does.
      result =
          end.exit_code ? findings::Ending{end.exit_code} : ending_of(trace::FileReader(end.successor), run);
      result.time = since_origin(end.wall_ns);
    }
  }
  // The parent has the last word: a program can still crash after it has called exit.
  for (const trace::Launch& launch : run.launches) {
    if (launch.pid == process.pid && launch.host == process.host && launch.ended_ns >= origin &&
        launch.ended_ns != 0)
      result = {launch.exit_code, launch.signal, result.time.value_or(since_origin(launch.ended_ns))};
  }
  const bool is_here = process.pid != 0 && process.host == trace::host_name();
  if (!result.time && is_here)
    result.may_be_running = std::filesystem::exists(fmt::format("/proc/{}", process.pid));
  return result;
}

}  // namespace vramtrace::summary
