#include <fmt/format.h>

#include "tools/help/interface.h"

namespace vramtrace::tools::help {
namespace {

// It works without the bash-completion package, and uses that only for the traced program's own arguments.
constexpr std::string_view kFunction = R"bash(
_vramtrace() {
  local verb=${COMP_WORDS[1]} takes words option="" last="" word i
  ((COMP_CWORD > 1)) || verb=""
  for ((i = 2; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if [[ $word == [=:] ]]; then
      option=$last  # Bash splits --format=json and cuda:0 into three words.
    elif [[ $option ]]; then
      option=""
    elif [[ $word == -?* ]]; then
      last=$word
      _vramtrace_lookup "$verb $word" && option=$word
    elif _vramtrace_lookup "$verb " && [[ $takes == command ]]; then
      if declare -F _command_offset >/dev/null; then _command_offset "$i"; else compopt -o default; fi
      return
    fi
  done
  [[ $option || $2 != -* ]] || option=-
  _vramtrace_lookup "$verb $option" || return 0
  case $takes in
    text) mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2") ;;
    path) compopt -o default ;;
    folder) compopt -o dirnames ;;
    command) compopt -o filenames; mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
  esac
}
complete -F _vramtrace vramtrace
)bash";

std::string_view name_of(Takes takes) {
  if (takes == Takes::Path) return "path";
  if (takes == Takes::Folder) return "folder";
  return takes == Takes::Command ? "command" : "text";
}

std::string row(const std::string& verb, const std::string& key, const Parameter& parameter) {
  return fmt::format("    '{} {}') takes={} words='{}' ;;\n", verb, key, name_of(parameter.takes),
                     fmt::join(parameter.words, " "));
}

std::string rows(const std::string& verb, const Interface& interface) {
  std::string text;
  Parameter options;
  for (const Parameter& option : interface.options) {
    for (const std::string& name : option.names) {
      options.words.push_back(name);
      if (option.takes != Takes::Nothing) text += row(verb, name, option);
    }
  }
  if (!interface.operands.empty()) text += row(verb, "", interface.operands.back());
  return text + row(verb, "-", options);
}

}  // namespace

std::string bash_completion(const Interface& command) {
  std::string table = rows("", command);
  Parameter verbs;
  for (const Interface& verb : command.verbs) {
    verbs.words.push_back(verb.name);
    table += rows(verb.name, verb);
  }
  return fmt::format(
      "# What follows 'VERB OPTION', or 'VERB ' as an operand. 'VERB -' lists the options.\n"
      "_vramtrace_lookup() {{\n  case $1 in\n{}{}    *) return 1 ;;\n  esac\n}}\n{}",
      row("", "", verbs), table, kFunction);
}

}  // namespace vramtrace::tools::help
