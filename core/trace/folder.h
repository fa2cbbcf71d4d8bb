// A trace on disk: a folder with one .vtr file per process and one .run file per `vramtrace run`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace vramtrace::trace {

// What only a parent can know about the command that it started.
struct Launch {
  std::string run;
  std::string host;
  uint32_t pid = 0;
  uint64_t started_ns = 0;
  uint64_t ended_ns = 0;  // 0 while it runs, and if `run` itself was killed.
  std::optional<int> exit_code;
  std::optional<int> signal;
};

void save_launch(const std::filesystem::path& folder, const Launch& launch);

struct Run {
  std::string name;
  std::vector<std::filesystem::path> files;  // In the order in which their processes started.
  std::vector<Launch> launches;
  std::vector<std::string> problems;    // Files that could not be read at all.
  std::vector<std::string> other_runs;  // In the same folder, newest first.
};

// Finds the run of that name in a folder or file, or with no name the newest. Its list of files may be
// empty. Throws UserError if there is no such run.
Run find_run(const std::filesystem::path& trace, const std::string& name);

}  // namespace vramtrace::trace
