#include <fmt/format.h>

#include "tools/help/interface.h"

namespace vramtrace::tools::help {
namespace {

constexpr std::string_view kPreamble = R"fish(function __vramtrace_verb
    set -l words (commandline -opc)
    test "$words[2]" = "$argv"
end

# Prints the program's words so far, and fails if there are none. The arguments are the verb's options.
function __vramtrace_program
    set -l words (commandline -opc)
    argparse --stop-nonopt $argv -- $words[3..] 2>/dev/null; and string escape -- $argv
end

function __vramtrace_complete_program
    set -l words (__vramtrace_program $argv) (commandline -ct)
    complete --do-complete="$words"
end

complete -c vramtrace -f
)fish";

std::string in_quotes(std::string_view text) { return "'" + escaped(text, "'\\") + "'"; }

std::string offers(const Parameter& parameter) {
  if (parameter.takes == Takes::Path) return " -F";
  if (parameter.takes == Takes::Folder) return " -f -a '(__fish_complete_directories)'";
  return fmt::format(" -f -a '{}'", fmt::join(parameter.words, " "));
}

std::string for_argparse(const Interface& verb) {
  std::string text;
  for (const Parameter& option : verb.options) {
    for (const std::string& name : option.names) {
      text += " " + name.substr(name.find_first_not_of('-'));
      if (option.takes != Takes::Nothing) text += "=";
    }
  }
  return text;
}

std::string rules(const std::string& verb, const Interface& interface) {
  std::string text;
  std::string start = fmt::format("complete -c vramtrace -n '__vramtrace_verb {}", verb);
  if (interface.runs_a_command()) {
    text += fmt::format("{}' -a '(__vramtrace_complete_program{})'\n", start, for_argparse(interface));
    start += fmt::format("; and not __vramtrace_program{} >/dev/null", for_argparse(interface));
  } else if (!interface.operands.empty()) {
    text += fmt::format("{}'{}\n", start, offers(interface.operands.back()));
  }
  for (const Parameter& option : interface.options) {
    text += start + "'";
    for (const std::string& name : option.names)
      text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    if (option.takes != Takes::Nothing) text += " -r" + offers(option);
    text += fmt::format(" -d {}\n", in_quotes(option.description));
  }
  return text;
}

}  // namespace

std::string fish_completion(const Interface& command) {
  std::string script = std::string(kPreamble) + rules("", command);
  for (const Interface& verb : command.verbs) {
    script += fmt::format("\ncomplete -c vramtrace -n __vramtrace_verb -a {} -d {}\n{}", verb.name,
                          in_quotes(verb.summary), rules(verb.name, verb));
  }
  return script;
}

}  // namespace vramtrace::tools::help
