#include "core/trace/folder.h"

#include <algorithm>

#include "core/error.h"
#include "core/trace/file_reader.h"
#include "core/trace/job_parts.h"
#include "core/trace/launch_environment.h"

namespace vramtrace::trace {
namespace {

namespace fs = std::filesystem;

struct Contents {
  std::map<std::string, Part> runs;
  std::vector<std::pair<std::string, std::string>> unreadable;  // The run's name, and what is wrong.
  std::vector<fs::path> exit_notes;
};

void add_process(Contents& contents, const fs::path& file) {
  try {
    const auto [process, origin] = FileReader::identify(file);
    contents.runs[process.run.empty() ? run_in_name(file) : process.run].processes.push_back(
        {file, process, origin.wall_ns});
  } catch (const UserError& fault) {
    contents.unreadable.emplace_back(run_in_name(file), fault.what());
  }
}

Contents read_contents(const fs::path& trace) {
  std::error_code error;
  const fs::file_status status = fs::status(trace, error);
  if (error) throw UserError(fmt::format("cannot read {}: {}", trace.string(), error.message()));
  const bool whole_folder = fs::is_directory(status);
  if (!whole_folder && !fs::is_regular_file(status))
    throw UserError(trace.string() + " is not a vramtrace trace");

  Contents contents;
  if (!whole_folder) add_process(contents, trace);
  for (const fs::path& file : files_in(whole_folder ? trace : fs::absolute(trace).parent_path())) {
    const fs::path extension = file.extension();
    if (extension == ".vtr" && whole_folder) add_process(contents, file);
    if (extension == ".end") contents.exit_notes.push_back(file);
    if (extension != kStartedExtension && extension != kEndedExtension) continue;
    if (const std::optional<Launch> launch = load_launch(file)) {
      if (whole_folder || contents.runs.contains(launch->run))
        contents.runs[launch->run].launches.push_back(*launch);
    } else if (const std::string run = run_in_name(file); !run.empty()) {
      // The command's ending is then unknown, which is not the same as there being no command.
      if (whole_folder || contents.runs.contains(run)) contents.runs[run].launches.push_back({run});
    }
  }
  if (contents.runs.empty() && !contents.unreadable.empty())
    throw UserError(contents.unreadable.front().second);
  if (contents.runs.empty())
    throw UserError(fmt::format("{} holds no trace: it has no .vtr file", trace.string()));
  join_parts(contents.runs);
  return contents;
}

std::vector<std::string> newest_first(const std::map<std::string, Part>& runs) {
  std::multimap<uint64_t, std::string, std::greater<>> by_time;
  for (const auto& [name, part] : runs) {
    uint64_t started = 0;
    for (const TracedProcess& process : part.processes) started = std::max(started, process.started_ns);
    for (const Launch& launch : part.launches) started = std::max(started, launch.started_ns);
    by_time.emplace(started, name);
  }
  std::vector<std::string> names;
  names.reserve(runs.size());
  for (const auto& entry : by_time) names.push_back(entry.second);
  return names;
}

// `processes` are in the order of their starts.
std::map<fs::path, LateEnd> find_late_ends(const std::vector<TracedProcess>& processes,
                                           const std::vector<fs::path>& exit_notes) {
  std::map<fs::path, LateEnd> ends;
  std::map<std::string, std::vector<const TracedProcess*>> by_pid;
  for (const TracedProcess& process : processes) {
    const Process& identity = process.identity;
    auto& earlier =
        by_pid[fmt::format("{}.{}@{}", identity.pid, safe_in_file_name(identity.host), identity.run)];
    if (!earlier.empty() && identity.pid != 0 && earlier.back()->identity.parent_pid == identity.parent_pid &&
        earlier.back()->identity.rank == identity.rank)
      ends[earlier.back()->file] = {process.started_ns, std::nullopt, process.file};
    earlier.push_back(&process);
  }
  // A note is named CODE.TIME.PID.HOST@RUN.end.
  for (const fs::path& note : exit_notes) {
    const std::string name = note.stem();
    const size_t time_at = name.find('.') + 1;
    const size_t pid_at = name.find('.', time_at) + 1;
    const auto code = whole_number<int>(name.substr(0, time_at - 1));
    const auto time = whole_number<uint64_t>(name.substr(time_at, pid_at - 1 - time_at));
    if (!code || !time) continue;
    const TracedProcess* author = nullptr;
    for (const TracedProcess* process : by_pid[name.substr(pid_at)]) {
      if (process->started_ns <= *time) author = process;
    }
    if (author != nullptr) ends[author->file] = {*time, code};
  }
  return ends;
}

}  // namespace

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (std::error_code gone; entry.is_regular_file(gone)) files.push_back(entry.path());
  }
  if (error) throw UserError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  std::ranges::sort(files);
  return files;
}

std::string run_in_name(const fs::path& file) {
  const std::string stem = file.stem();
  const size_t mark = stem.rfind('@');
  return mark == std::string::npos ? "" : stem.substr(mark + 1);
}

Run find_run(const fs::path& trace, const std::string& name) {
  Contents contents = read_contents(trace);
  const auto is_called = [](const auto& run, const std::string& wanted) {
    return run.first == wanted || std::ranges::count(run.second.former_names, wanted) != 0;
  };
  Run found{.other_runs = newest_first(contents.runs)};
  const auto chosen = std::ranges::find_if(contents.runs, [&](const auto& run) {
    return is_called(run, name.empty() ? found.other_runs.front() : name);
  });
  if (chosen == contents.runs.end()) {
    throw UserError(fmt::format("{} has no run named {}; its newest is {}", trace.string(), name,
                                found.other_runs.front()));
  }
  found.name = chosen->first;
  std::erase(found.other_runs, found.name);
  Part& part = chosen->second;
  std::ranges::stable_sort(part.processes, {}, &TracedProcess::started_ns);
  for (const TracedProcess& process : part.processes) found.files.push_back(process.file);
  found.launches = part.launches;
  found.late_ends = find_late_ends(part.processes, contents.exit_notes);
  for (const auto& [run, fault] : contents.unreadable) {
    if (run.empty() || is_called(*chosen, run)) found.problems.push_back(fault);
  }
  if (found.files.empty() && !found.problems.empty()) throw UserError(found.problems.front());
  return found;
}

}  // namespace vramtrace::trace
