// The command line as plain data, read from its CLI11 definition. The manual page and the shells' completions
// are written from this, so they cannot drift from the options.
//
// A value's name says how it is completed: FILE, DIR and COMMAND as such, and the lower-case alternatives of
// "SIZE|free" as words. An operand with no such name is a path.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace CLI {
class App;
}

namespace vramtrace::tools::help {

enum class Takes { Nothing, Text, Path, Folder, Command };

struct Parameter {
  std::vector<std::string> names;  // "-o", "--output". An operand has none.
  std::string value;               // As a synopsis shows it.
  Takes takes = Takes::Nothing;
  std::vector<std::string> words;  // What is offered for Takes::Text.
  std::string description;
  std::string variable;
  bool is_required = false;
  bool repeats = false;
};

// The command itself, or one of its verbs.
struct Interface {
  std::string name;
  std::string summary;
  std::vector<Parameter> options;
  std::vector<Parameter> operands;
  std::vector<Interface> verbs;

  bool runs_a_command() const { return !operands.empty() && operands.back().takes == Takes::Command; }
};

Interface describe(const CLI::App& app);

std::string manual_page(const Interface& command);
std::string bash_completion(const Interface& command);
std::string zsh_completion(const Interface& command);
std::string fish_completion(const Interface& command);

// Puts a backslash before each of `special`.
std::string escaped(std::string_view text, std::string_view special);

}  // namespace vramtrace::tools::help
