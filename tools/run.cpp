#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <sstream>

#include "core/error.h"
#include "core/summary/analyse.h"
#include "core/trace/file_reader.h"
#include "core/trace/launch_environment.h"
#include "reporters/text.h"
#include "tools/child.h"
#include "tools/console.h"
#include "tools/verbs.h"

namespace vramtrace::tools {
namespace {

namespace fs = std::filesystem;

// A shell's codes.
constexpr int kNotFoundExit = 127;
constexpr int kNotRunnableExit = 126;

uint64_t wall_ns() {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

void prepend(const char* variable, const std::string& value) {
  const std::string before = trace::first_set({variable});
  setenv(variable, (before.empty() ? value : value + ":" + before).c_str(), 1);
}

void preload_library() {
  const fs::path library =
      fs::canonical("/proc/self/exe").parent_path().parent_path() / "lib/libvramtrace.so";
  if (!fs::exists(library)) throw UserError(fmt::format("cannot find {}", library.string()));
  if (library.string().find_first_of(":;") != std::string::npos) {
    throw UserError(
        fmt::format("cannot preload {}: the loader splits paths at colons and semicolons", library.string()));
  }
  // LD_PRELOAD is split at spaces, and the search path is not.
  const bool has_space = library.string().find(' ') != std::string::npos;
  if (has_space) prepend("LD_LIBRARY_PATH", library.parent_path());
  // The library says the same, but a program's own default options would hide it.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  prepend("LD_PRELOAD", has_space ? library.filename() : library);
}

void set_limit(const std::string& limit) {
  if (!trace::parse_limit(limit)) {
    throw UserError(
        fmt::format("--limit takes \"free\" or a size of at least 1 MiB, such as 24GiB, not \"{}\"", limit));
  }
  setenv(trace::kLimitVariable, limit.c_str(), 1);
}

// Another rank may be writing to the same folder, so only a failure to use it counts.
void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) error = {errno, std::generic_category()};
  if (error) throw UserError(fmt::format("cannot write to {}: {}", folder.string(), error.message()));
}

void conclude(const fs::path& folder, const trace::Launch& launch, symbols::Names& names) {
  trace::save_launch(folder, launch);
  trace::Run run = trace::find_run(folder, launch.run);
  // Inside a launcher, each rank has a `run` of its own and speaks for itself.
  const std::string rank = trace::rank_in_job();
  if (!rank.empty() && !trace::job_name().empty()) {
    std::erase_if(run.files, [&rank](const fs::path& file) {
      return trace::FileReader::identify(file).first.rank != rank;
    });
  }
  if (run.files.empty()) return say("the program made no GPU call that could be seen, so there is no trace");

  for (const fs::path& file : run.files) store_names(file, names);
  std::ostringstream epilogue;
  reporters::write_epilogue(epilogue, summary::analyse(run, names, {.when = summary::When::FailureElsePeak}),
                            {});
  std::cerr << '\n' + epilogue.str() + '\n';
  const std::string shown = folder.string().starts_with('-') ? "./" + folder.string() : folder.string();
  say(fmt::format("for the whole report: vramtrace report {}", shell_word(shown)));
}

}  // namespace

int run(const RunOptions& options) {
  symbols::Names names(options.naming);
  trace::Launch launch{.run = trace::run_name(), .host = trace::host_name(), .started_ns = wall_ns()};
  const fs::path folder =
      options.output.empty() ? fs::path(trace::default_folder(launch.run)) : options.output;
  if (options.limit) set_limit(*options.limit);
  preload_library();
  const bool is_new = !fs::exists(folder);
  make_folder(folder);
  setenv(trace::kRunVariable, launch.run.c_str(), 1);
  setenv(trace::kOutputVariable, fs::absolute(folder).c_str(), 1);
  say(fmt::format("tracing to {}", folder.string()));

  std::optional<Child> child;
  try {
    child.emplace(options.command);
  } catch (const std::system_error& error) {
    say(fmt::format("cannot run {}: {}", options.command.front(), error.code().message()));
    if (is_new) rmdir(folder.c_str());
    return error.code().value() == ENOENT ? kNotFoundExit : kNotRunnableExit;
  }
  launch.pid = child->pid();
  const int status = child->wait();
  launch.ended_ns = wall_ns();
  if (WIFSIGNALED(status))
    launch.signal = WTERMSIG(status);
  else
    launch.exit_code = WEXITSTATUS(status);

  try {
    conclude(folder, launch, names);
  } catch (const std::exception& error) {
    say(error.what());  // The program's own ending is still the one that counts.
  }
  return end_like(status);
}

}  // namespace vramtrace::tools
