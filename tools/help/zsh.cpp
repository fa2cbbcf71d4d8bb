#include <fmt/format.h>

#include "tools/console.h"
#include "tools/help/interface.h"

namespace vramtrace::tools::help {
namespace {

constexpr std::string_view kScript = R"zsh(#compdef vramtrace
_vramtrace() {{
  local curcontext=$curcontext state state_descr line
  local -A opt_args
  local -a verbs=({verbs}
  )
  _arguments -C{options} \
    '(-)1:verb:{{_describe verb verbs}}' '(-)*::argument:->verb' && return
  [[ $state == verb ]] || return
  case $words[1] in
{cases}  esac
}}
# The file is either loaded from fpath or sourced.
if [[ $funcstack[1] == _vramtrace ]]; then _vramtrace "$@"; else compdef _vramtrace vramtrace; fi
)zsh";

std::string action(const Parameter& parameter) {
  if (parameter.takes == Takes::Path) return "_files";
  if (parameter.takes == Takes::Folder) return "_path_files -/";
  if (parameter.takes == Takes::Command) return "_command_names -e";
  return parameter.words.empty() ? " " : fmt::format("({})", fmt::join(parameter.words, " "));
}

std::string specifications(const Interface& interface) {
  std::string text;
  const auto add = [&](const std::string& specification) {
    text += " \\\n      " + shell_word(specification);
  };
  for (const Parameter& option : interface.options) {
    for (const std::string& name : option.names) {
      const bool is_flag = option.takes == Takes::Nothing;
      const char* const joiner = name.starts_with("--") ? "=" : "+";
      add(fmt::format("{}{}{}[{}]{}", option.repeats ? "*" : "", name, is_flag ? "" : joiner,
                      escaped(option.description, "[]:"),
                      is_flag ? "" : fmt::format(":{}:{}", escaped(option.value, ":"), action(option))));
    }
  }
  // After the program's name, options are the program's.
  const char* const excludes = interface.runs_a_command() ? "(-)" : "";
  for (const Parameter& operand : interface.operands)
    add(fmt::format("{}:{}:{}", excludes, operand.value, action(operand)));
  if (interface.runs_a_command()) add("*::argument:_normal");
  return text;
}

}  // namespace

std::string zsh_completion(const Interface& command) {
  std::string verbs;
  std::string cases;
  for (const Interface& verb : command.verbs) {
    verbs += "\n    " + shell_word(verb.name + ":" + verb.summary);
    cases += fmt::format("    {}) _arguments -S{} ;;\n", verb.name, specifications(verb));
  }
  return fmt::format(kScript, fmt::arg("verbs", verbs), fmt::arg("options", specifications(command)),
                     fmt::arg("cases", cases));
}

}  // namespace vramtrace::tools::help
