#include <fmt/format.h>

#include "tools/help/interface.h"

namespace vramtrace::tools::help {
namespace {

constexpr std::string_view kPage = R"roff(.TH VRAMTRACE 1 "" "vramtrace {version}" "User Commands"
.nh
.ad l
.SH NAME
vramtrace \- GPU memory profiler
.SH SYNOPSIS
{synopses}.SH DESCRIPTION
{summary}
The program needs no change and no rebuild.
.PP
A \fITRACE\fR is a folder with one .vtr file for each process that used a GPU, or one such file.
A \fISIZE\fR is bytes, or a number and a unit: GiB and G are powers of 1,024, GB of 1,000.
A \fITIME\fR is seconds, or has a unit such as ms or min.
.SH OPTIONS
{options}.SH COMMANDS
{verbs}.SH ENVIRONMENT
Besides the variables named above:
.TP
.B VRAMTRACE_RUN
The run's name. By default it comes from the launcher or the time.
.TP
.B NO_COLOR
Turns colour off.
.SH EXIT STATUS
\fBrun\fR ends as its program did.
The other commands exit with 0 on success, 1 for a failed gate and 2 for an error.
.SH EXAMPLES
.nf
vramtrace run \-o trace \-\- python train.py
vramtrace report trace \-\-format html \-o report.html
vramtrace check trace \-\-baseline gpu\-baseline.json
.fi
.SH SEE ALSO
The full manual is in \fIshare/doc/vramtrace\fR, beside the \fIbin\fR folder that holds the command.
)roff";

std::string roff(std::string_view text) { return escaped(text, "-\\"); }

std::string usage(const Parameter& parameter) {
  std::vector<std::string> parts;
  if (!parameter.names.empty())
    parts.push_back(fmt::format("\\fB{}\\fR", roff(fmt::format("{}", fmt::join(parameter.names, ", ")))));
  if (parameter.takes != Takes::Nothing)
    parts.push_back(fmt::format("\\fI{}\\fR{}", roff(parameter.value), parameter.repeats ? "..." : ""));
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string synopsis(const Interface& verb) {
  std::string line = fmt::format("\\fBvramtrace {}\\fR [\\fIOPTIONS\\fR]", roff(verb.name));
  for (const Parameter& option : verb.options) {
    if (option.is_required) line += " " + usage(option);
  }
  if (verb.runs_a_command()) line += " [\\fB\\-\\-\\fR]";
  for (const Parameter& operand : verb.operands) line += " " + usage(operand);
  return line + "\n.br\n";
}

std::string entry(const Parameter& parameter) {
  std::string text = fmt::format(".TP\n{}\n\\&{}.\n", usage(parameter), roff(parameter.description));
  if (!parameter.variable.empty()) text += fmt::format("Also \\fB{}\\fR.\n", parameter.variable);
  return text;
}

}  // namespace

std::string manual_page(const Interface& command) {
  std::string synopses;
  std::string options;
  std::string verbs;
  for (const Parameter& option : command.options) options += entry(option);
  for (const Interface& verb : command.verbs) {
    synopses += synopsis(verb);
    verbs += fmt::format(".SS {}\n{}.\n", roff(verb.name), roff(verb.summary));
    for (const Parameter& operand : verb.operands) verbs += entry(operand);
    for (const Parameter& option : verb.options) {
      if (option.names.back() != "--help") verbs += entry(option);
    }
  }
  return fmt::format(kPage, fmt::arg("version", VRAMTRACE_VERSION), fmt::arg("synopses", synopses),
                     fmt::arg("summary", roff(command.summary)), fmt::arg("options", options),
                     fmt::arg("verbs", verbs));
}

}  // namespace vramtrace::tools::help
