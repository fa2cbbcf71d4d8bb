#include "core/trace/folder.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/trace/file_reader.h"
#include "core/trace/launch_environment.h"

namespace vramtrace::trace {
namespace {

namespace fs = std::filesystem;

struct Candidate {
  uint64_t started_ns = 0;
  std::vector<std::pair<uint64_t, fs::path>> files;
  std::vector<Launch> launches;
};

std::optional<Launch> load_launch(const fs::path& path) {
  try {
    const auto json = nlohmann::json::parse(std::ifstream(path));
    Launch launch{json.at("run"), json.at("host"), json.at("pid"), json.at("started_ns"),
                  json.at("ended_ns")};
    if (json.contains("exit_code")) launch.exit_code = json["exit_code"].get<int>();
    if (json.contains("signal")) launch.signal = json["signal"].get<int>();
    return launch;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;  // How the program ended is then unknown, which reports say.
  }
}

std::vector<fs::path> files_in(const fs::path& folder, const char* extension) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == extension && entry.is_regular_file()) files.push_back(entry.path());
  }
  if (error) throw UserError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  std::ranges::sort(files);
  return files;
}

// A file is named PROGRAM.HOST.PID@RUN.vtr, which places one whose contents are lost.
std::string run_in_name(const fs::path& file) {
  const std::string stem = file.stem();
  const size_t mark = stem.rfind('@');
  return mark == std::string::npos ? "" : stem.substr(mark + 1);
}

}  // namespace

void save_launch(const fs::path& folder, const Launch& launch) {
  nlohmann::json json{{"run", launch.run},
                      {"host", launch.host},
                      {"pid", launch.pid},
                      {"started_ns", launch.started_ns},
                      {"ended_ns", launch.ended_ns}};
  if (launch.exit_code) json["exit_code"] = *launch.exit_code;
  if (launch.signal) json["signal"] = *launch.signal;
  const fs::path path =
      folder / fmt::format("{}.{}@{}.run", safe_in_file_name(launch.host), launch.pid, launch.run);
  std::ofstream file(path);
  file << json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n' << std::flush;
  if (!file) throw UserError(fmt::format("cannot write {}", path.string()));
}

Run find_run(const fs::path& trace, const std::string& name) {
  std::error_code error;
  const fs::file_status status = fs::status(trace, error);
  if (error) throw UserError(fmt::format("cannot read {}: {}", trace.string(), error.message()));
  const bool whole_folder = fs::is_directory(status);
  if (!whole_folder && !fs::is_regular_file(status))
    throw UserError(trace.string() + " is not a vramtrace trace");

  std::map<std::string, Candidate> runs;
  std::vector<std::pair<std::string, std::string>> unreadable;
  for (const fs::path& file : whole_folder ? files_in(trace, ".vtr") : std::vector{trace}) {
    try {
      const auto [process, origin] = FileReader::identify(file);
      Candidate& run = runs[process.run.empty() ? run_in_name(file) : process.run];
      run.started_ns = std::max(run.started_ns, origin.wall_ns);
      run.files.emplace_back(origin.wall_ns, file);
    } catch (const UserError& fault) {
      unreadable.emplace_back(run_in_name(file), fault.what());
    }
  }
  for (const fs::path& file : files_in(whole_folder ? trace : fs::absolute(trace).parent_path(), ".run")) {
    const std::optional<Launch> launch = load_launch(file);
    if (!launch || (!whole_folder && !runs.contains(launch->run))) continue;
    Candidate& run = runs[launch->run];
    run.started_ns = std::max(run.started_ns, launch->started_ns);
    run.launches.push_back(*launch);
  }
  if (runs.empty() && !unreadable.empty()) throw UserError(unreadable.front().second);
  if (runs.empty()) throw UserError(fmt::format("{} holds no trace: it has no .vtr file", trace.string()));

  std::vector<std::string> names;
  names.reserve(runs.size());
  for (const auto& entry : runs) names.push_back(entry.first);
  std::ranges::stable_sort(names, std::greater{},
                           [&](const std::string& run) { return runs[run].started_ns; });
  Run found;
  found.name = name.empty() ? names.front() : name;
  if (std::erase(names, found.name) == 0) {
    throw UserError(
        fmt::format("{} has no run named {}; its newest is {}", trace.string(), name, names.front()));
  }
  found.other_runs = names;
  Candidate& chosen = runs[found.name];
  std::ranges::sort(chosen.files);
  for (const auto& file : chosen.files) found.files.push_back(file.second);
  found.launches = chosen.launches;
  for (const auto& [run, fault] : unreadable) {
    if (run == found.name || run.empty()) found.problems.push_back(fault);
  }
  if (found.files.empty() && !found.problems.empty()) throw UserError(found.problems.front());
  return found;
}

}  // namespace vramtrace::trace
