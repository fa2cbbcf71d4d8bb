#include "tools/conclusion.h"

#include <fcntl.h>
#include <unistd.h>

#include <iostream>
#include <set>
#include <sstream>

#include "core/error.h"
#include "core/job/launchers.h"
#include "core/summary/analyse.h"
#include "core/trace/file_reader.h"
#include "reporters/text.h"
#include "tools/console.h"
#include "tools/progress_bar.h"
#include "tools/sealing.h"

namespace vramtrace::tools {
namespace {

namespace fs = std::filesystem;

void print_epilogue(const fs::path& folder, const job::Run& run, symbols::Names& names,
                    const std::optional<std::string>& rank = {}) {
  if (run.files.empty()) return say("the program made no GPU call that could be seen, so there is no trace");
  std::ostringstream epilogue;
  const model::Summary summary = with_progress(run, [&] {
    return summary::analyse(run, names,
                            {.when = model::When::FailureElseNeed, .rank = rank, .with_gate_figures = false});
  });
  reporters::write_epilogue(epilogue, summary, {.colour = wants_colour(STDERR_FILENO)});
  std::cerr << '\n' + epilogue.str() + '\n';
  const std::string shown = folder.string().starts_with('-') ? "./" + folder.string() : folder.string();
  say(fmt::format("for the whole report: vramtrace report {}", shell_word(shown)));
}

void close_trace(const fs::path& file, symbols::Names& names) {
  seal_if_ended(file);
  store_names(file, names);
}

struct OwnFiles {
  std::vector<fs::path> all;
  bool have_our_rank = true;  // Not so where the command is another launcher.
};

template <class Use>
void for_each_process(const fs::path& folder, const std::string& run, const std::string& in_name, Use&& use) {
  for (const fs::path& file : job::files_in(folder)) {
    if (file.extension() != ".vtr" || job::run_in_name(file) != run ||
        file.filename().string().find(in_name) == std::string::npos)
      continue;
    try {
      use(file, trace::FileReader::identify(file).process);
    } catch (const UserError&) {
      continue;  // Another rank is just creating it. If it is damaged, the report says so.
    }
  }
}

OwnFiles own_files(const fs::path& folder, const job::Launch& launch) {
  OwnFiles own;
  // Names rule out other hosts' files, so that a thousand ranks do not each open a thousand.
  const std::string host = fmt::format(".{}.", trace::safe_in_file_name(launch.host));
  for_each_process(folder, launch.run, host, [&](const fs::path& file, const trace::Process& process) {
    const bool is_peer = process.ranks == launch.ranks && process.job == launch.job;
    if (process.command != launch.command || (is_peer && process.rank != launch.rank)) return;
    own.all.push_back(file);
    own.have_our_rank = own.have_our_rank && is_peer;
  });
  return own;
}

// It needs only the names of files, and may count an earlier attempt's too.
bool others_may_have_ended(const fs::path& folder, const job::Launch& launch) {
  return std::ranges::count_if(job::files_in(folder), [&launch](const fs::path& file) {
           return file.extension() == job::kEndedExtension && job::run_in_name(file) == launch.run;
         }) >= launch.ranks;
}

bool all_have_ended(const job::Run& run, const job::Launch& own) {
  std::set<std::string> ended;
  for (const job::Launch& launch : run.launches) {
    if (launch.ended_ns == 0) return false;
    ended.insert(launch.rank);
  }
  return ended.size() >= own.ranks;
}

fs::path epilogue_mark(const fs::path& folder, const std::string& run) {
  return folder / fmt::format("epilogue@{}.shown", run);
}

// True for one caller only.
bool claim_epilogue(const fs::path& folder, const std::string& run) {
  const fs::path mark = epilogue_mark(folder, run);
  const int descriptor = open(mark.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return descriptor >= 0 && close(descriptor) == 0;
}

void conclude_as_rank(const fs::path& folder, job::Launch& launch, symbols::Names& names) {
  const OwnFiles own = own_files(folder, launch);
  launch.left_no_trace = own.all.empty();
  job::save_launch(folder, launch);
  const bool failed_first = launch.exit_code != 0 && !own.all.empty() && claim_epilogue(folder, launch.run);
  for (const fs::path& file : own.all) close_trace(file, names);
  if (failed_first) {
    return print_epilogue(folder, job::find_run(folder, launch.run), names,
                          own.have_our_rank ? std::optional(launch.rank) : std::nullopt);
  }
  if (!others_may_have_ended(folder, launch)) return;
  const job::Run run = job::find_run(folder, launch.run);
  if (all_have_ended(run, launch) && claim_epilogue(folder, run.name)) print_epilogue(folder, run, names);
}

}  // namespace

bool is_one_of_many(const job::Launch& launch) {
  if (launch.job.empty() || launch.ranks == 1) return false;
  // Variables for a rank may also be set by hand or for a whole container, with no `run` around the others.
  return launch.job.front() != job::kUnnamedJob || job::parent_is_launcher();
}

void forget_earlier_epilogue(const fs::path& folder, const job::Launch& launch) {
  std::error_code ignored;
  if (!launch.is_filed_by_rank) fs::remove(epilogue_mark(folder, launch.run), ignored);
}

void conclude(const fs::path& folder, job::Launch launch, symbols::Names& names) {
  // A process under a second `run`, or in a container, is traced though it is not in our roster.
  if (!launch.untraced.empty()) {
    for_each_process(folder, launch.run, "",
                     [&launch](const fs::path& /*file*/, const trace::Process& process) {
                       launch.untraced.erase(process.pid);
                     });
  }
  if (is_one_of_many(launch)) return conclude_as_rank(folder, launch, names);
  job::save_launch(folder, launch);
  const job::Run run = job::find_run(folder, launch.run);
  for (const fs::path& file : run.files) close_trace(file, names);
  print_epilogue(folder, run, names);
}

}  // namespace vramtrace::tools
