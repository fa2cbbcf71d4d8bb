// The command line. It only fills in options and calls a verb.
#include <CLI/CLI.hpp>

#include "core/trace/launch_environment.h"
#include "tools/console.h"
#include "tools/help/interface.h"
#include "tools/verbs.h"

namespace vramtrace::tools {
namespace {

void add_naming(CLI::App& verb, symbols::NamingOptions& naming) {
  verb.add_option("--own-code", naming.own_code,
                  "Treat this package, module, folder or namespace:: as your own code")
      ->type_name("PATTERN")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->envname("VRAMTRACE_OWN_CODE");
  verb.add_option("--library-code", naming.library_code, "Treat it as library code")
      ->type_name("PATTERN[=OWNER]")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->envname("VRAMTRACE_LIBRARY_CODE");
}

void add_trace(CLI::App& verb, TraceOptions& trace) {
  verb.add_option("TRACE", trace.path, "A trace's folder, or one .vtr file")->required()->type_name("");
  verb.add_option("--run", trace.run, "Which run, where the folder holds several (default: the newest)")
      ->type_name("NAME");
  verb.add_option("--sysroot", trace.naming.sysroot, "Look for the program's binaries under this folder")
      ->type_name("DIR");
  add_naming(verb, trace.naming);
}

template <class Options>
std::pair<CLI::App&, Options&> add_verb(CLI::App& app, int& exit_code, const char* name, const char* summary,
                                        int (*verb)(const Options&)) {
  const auto options = std::make_shared<Options>();
  return {*app.add_subcommand(name, summary)->callback([options, verb, &exit_code] {
            exit_code = verb(*options);
          }),
          *options};
}

void add_run(CLI::App& app, int& exit_code) {
  auto [verb, options] = add_verb(app, exit_code, "run", "Trace a program, and say what it found", run);
  verb.add_option("-o,--output", options.output, "The trace's folder (default: vramtrace-RUN)")
      ->type_name("DIR")
      ->envname(trace::kOutputVariable);
  verb.add_option("--limit", options.limit,
                  "Make each GPU this small; with free, refuse at once what cannot fit")
      ->type_name("SIZE|free")
      ->envname(trace::kLimitVariable);
  verb.add_option("--max-size", options.max_size,
                  "Keep each process's trace this small by folding its oldest detail (default: 1GiB)")
      ->type_name("SIZE")
      ->envname(trace::kMaxSizeVariable);
  add_naming(verb, options.naming);
  verb.add_option("COMMAND", options.command, "The program and its arguments")->required()->type_name("");
  verb.positionals_at_end();
}

void add_report(CLI::App& app, int& exit_code) {
  auto [verb, options] =
      add_verb(app, exit_code, "report", "Show the peak, its holders and the findings", report);
  add_trace(verb, options.trace);
  verb.add_option("--format", options.format, "The output's format")
      ->check(CLI::IsMember({"text", "json", "markdown", "html"}))
      ->type_name("");
  verb.add_option("-o,--output", options.output, "Write to this file")->type_name("FILE");
  verb.add_option("--at", options.at,
                  "The instant to show (default: a fatal failure, or else the highest need)")
      ->type_name("need|peak|failure|end|TIME");
  verb.add_option("--by", options.by, "List the tensors by this, in text and Markdown")
      ->check(CLI::IsMember({"line", "role", "module", "operator", "pool"}))
      ->type_name("");
  verb.add_option("--rank", options.rank, "Only this rank")->type_name("N");
  verb.add_option("--device", options.device, "Show this device's ledger: N, cuda:N or level_zero:N")
      ->type_name("N");
  verb.add_flag("--all", options.all, "List every finding and holder");
}

void add_verdict(CLI::App& verb, VerdictOptions& verdict) {
  verb.add_option("--format", verdict.format, "The output's format")
      ->check(CLI::IsMember({"text", "markdown", "junit", "json"}))
      ->type_name("");
  verb.add_option("-o,--output", verdict.output, "Write to this file")->type_name("FILE");
}

void add_diff(CLI::App& app, int& exit_code) {
  auto [verb, options] =
      add_verb(app, exit_code, "diff", "Show what changed between two traces or JSON summaries", diff);
  verb.add_option("OLD", options.old_path, "The earlier trace or summary")->required()->type_name("");
  add_trace(verb, options.trace);
  verb.add_option("--old-run", options.old_run, "Which run of OLD")->type_name("NAME");
  add_verdict(verb, options.verdict);
}

void add_check(CLI::App& app, int& exit_code) {
  auto [verb, options] =
      add_verb(app, exit_code, "check", "Fail if a run needs more than its baseline or budget", check);
  // A script's unset variable must not turn half of the gate off.
  const auto named = [](const std::string& path) { return path.empty() ? "the file's name is empty" : ""; };
  add_trace(verb, options.trace);
  CLI::Option* baseline =
      verb.add_option("--baseline", options.baseline, "A JSON summary or a trace to compare with")
          ->check(named)
          ->type_name("FILE");
  verb.add_option("--budget", options.budget, "Limits, tolerances and suppressed findings, in TOML")
      ->check(named)
      ->type_name("FILE");
  CLI::Option* update =
      verb.add_flag("--update", options.update, "Write the baseline from this run, and check nothing")
          ->needs(baseline);
  verb.add_option("MORE", options.further_runs,
                  "With --update: more runs, whose spread the baseline then allows")
      ->needs(update)
      ->type_name("");
  add_verdict(verb, options.verdict);
}

void add_export(CLI::App& app, int& exit_code) {
  auto [verb, options] = add_verb(app, exit_code, "export", "Convert a trace for other tools", export_trace);
  add_trace(verb, options.trace);
  verb.add_option("--format", options.format, "The output's format")
      ->required()
      ->check(CLI::IsMember({"perfetto", "pprof", "folded", "csv"}))
      ->type_name("");
  verb.add_option("-o,--output", options.output, "Write to this file")->type_name("FILE");
  verb.add_option("--rank", options.rank, "Only this rank")->type_name("N");
  verb.add_option("--value", options.value, "pprof, folded: what weighs a stack (default: peak_bytes)")
      ->type_name("NAME");
  verb.add_flag("--own-frames", options.own_frames, "pprof, folded: leave out library frames");
  verb.add_option("--resolution", options.resolution, "perfetto: leave out shorter calls, and thin counters")
      ->type_name("TIME");
}

void add_top(CLI::App& app, int& exit_code) {
  auto [verb, options] = add_verb(app, exit_code, "top", "Watch the memory of a running job", top);
  add_trace(verb, options.trace);
  verb.add_option("--rank", options.rank, "Only this rank")->type_name("N");
  verb.add_option("--interval", options.interval, "Between frames (default: 1s)")->type_name("TIME");
  verb.add_flag("--once", options.once, "Print one frame, as when the output is not a terminal");
}

void add_symbolize(CLI::App& app, int& exit_code) {
  auto [verb, options] =
      add_verb(app, exit_code, "symbolize", "Store names with a trace that `run` did not finish", symbolize);
  add_trace(verb, options);
}

// An empty group hides it from the help, the manual and the completions.
void add_fold(CLI::App& app, int& exit_code) {
  auto [verb, options] = add_verb(app, exit_code, "fold", "Make a traced process's checkpoints", fold);
  verb.group("");
  verb.add_option("ID", options.mailbox, "Its mailbox")->required()->type_name("");
}

void print(const std::string& text) {
  write_output({}, [&](std::ostream& out) { out << text; });
}

void add_completion(CLI::App& app) {
  static const std::map<std::string, std::string (*)(const help::Interface&)> writers{
      {"bash", help::bash_completion}, {"fish", help::fish_completion}, {"zsh", help::zsh_completion}};
  CLI::App& verb = *app.add_subcommand("completion", "Print the script that completes this command");
  const CLI::Option* shell =
      verb.add_option("SHELL", "The shell to write it for")->required()->check(CLI::IsMember(writers));
  verb.callback([&app, shell] { print(writers.at(shell->as<std::string>())(help::describe(app))); });
}

void add_manual(CLI::App& app) {
  app.add_subcommand("manual", "Print the manual page, for `man -l -`")->callback([&app] {
    print(help::manual_page(help::describe(app)));
  });
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("Shows where a program's GPU memory went, why an allocation failed and which calls were slow.",
               "vramtrace");
  app.set_version_flag("--version", "vramtrace " VRAMTRACE_VERSION);
  app.require_subcommand(1);
  int exit_code = 0;
  for (const auto add :
       {add_run, add_report, add_diff, add_check, add_export, add_top, add_symbolize, add_fold})
    add(app, exit_code);
  add_completion(app);
  add_manual(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    say(fmt::format("{} (see vramtrace --help)", error.what()));
    return kErrorExit;
  }
  return exit_code;
}

}  // namespace
}  // namespace vramtrace::tools

int main(int argc, char** argv) {
  try {
    return vramtrace::tools::parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    vramtrace::tools::say(error.what());
    return vramtrace::tools::kErrorExit;
  }
}
