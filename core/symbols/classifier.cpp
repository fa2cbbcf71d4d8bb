#include "core/symbols/classifier.h"

#include <fmt/format.h>

#include <filesystem>

#include "core/error.h"
#include "core/symbols/text.h"

namespace vramtrace::symbols {

Classifier::Classifier(const NamingOptions& options) {
  for (const std::string& pattern : options.own_code) {
    if (pattern.empty()) throw UserError("--own-code needs a package, a binary, a folder or a namespace");
    add_user_rules(pattern, "", Code::User);
  }
  for (const std::string& option : options.library_code) {
    const size_t equals = option.find('=');
    if (option.empty() || equals == 0 || equals == option.size() - 1) {
      throw UserError(fmt::format("--library-code needs PATTERN or PATTERN=OWNER, not '{}'", option));
    }
    add_user_rules(option.substr(0, equals), equals == option.npos ? "" : option.substr(equals + 1),
                   Code::Library);
  }
  for (const platforms::LibraryEntry& entry : platforms::library_table()) {
    for_each_word(entry.patterns, [&](std::string pattern) {
      rules_.push_back({entry.match, std::move(pattern), std::string(entry.owner), entry.code});
    });
  }
}

void Classifier::add_user_rules(const std::string& pattern, const std::string& owner, Code code) {
  const auto add = [&](Match match, std::string text) {
    rules_.push_back({match, std::move(text), owner, code});
  };
  if (pattern.find("::") != pattern.npos) {
    add(Match::Function, pattern.ends_with("::") ? pattern + "*" : pattern);
  } else if (pattern.find('/') != pattern.npos) {
    std::string path = std::filesystem::path(pattern).lexically_normal();
    if (path.ends_with('/')) path.pop_back();
    if (!pattern.starts_with('/')) path.insert(0, "*/");
    add(Match::Path, path);
    add(Match::Path, path + "/*");
  } else {
    add(Match::Module, pattern);
    add(Match::Module, pattern + ".*");
    add(Match::Path, "*/" + pattern);
    add(Match::Path, "*/" + pattern + ".py");
    // A checkout usually has its package's name, and may hold a virtual environment that is not the user's.
    add(Match::Path, (code == Code::User ? "*-packages/" : "*/") + pattern + "/*");
  }
}

const Classifier::Rule* Classifier::find(Match match, const std::string& text) {
  if (text.empty()) return nullptr;
  const auto [slot, is_new] = found_[static_cast<size_t>(match)].try_emplace(text);
  if (!is_new) return slot->second;
  // A module is known by its file name or by where it is; a source file may have been given with no folder.
  const std::string name = match == Match::Module ? std::string(base_name(text)) : text;
  const std::string path = text.starts_with('/') || text.starts_with('<') ? text : "./" + text;
  for (const Rule& rule : rules_) {
    const bool by_path = rule.match == Match::Path;
    const bool applies = by_path ? match != Match::Function : rule.match == match;
    if (applies && matches(rule.pattern, by_path ? path : name)) return slot->second = &rule;
  }
  return nullptr;
}

bool Classifier::is_users_module(const std::string& path) {
  const Rule* rule = find(Match::Module, path);
  return rule == nullptr || rule->code == Code::User;
}

ClassifiedFrame Classifier::classify(Frame frame, const std::string& module_path) {
  const Rule* module = find(Match::Module, module_path);
  const Rule* file = find(Match::Path, frame.file);
  const Rule* function = frame.python ? nullptr : find(Match::Function, frame.function);
  const auto claims = [](const Rule* rule) { return rule != nullptr && rule->code == Code::User; };

  ClassifiedFrame result{std::move(frame), Code::User, ""};
  // A claim on a binary or a folder does not reach the library templates that were instantiated in it.
  const bool claimed = claims(function) || (claims(file) && function == nullptr);
  // The module decides first: Thrust's templates inside PyTorch are PyTorch's.
  for (const Rule* rule : {module, function, file}) {
    if (claimed || rule == nullptr || claims(rule)) continue;
    if (result.code == Code::User) result.code = rule->code;
    if (result.owner.empty()) result.owner = rule->owner;
  }
  // The dataclasses module writes each constructor as text.
  if (result.file == "<string>" && result.function.ends_with("__init__")) result.code = Code::Library;
  result.user = result.code == Code::User;
  return result;
}

}  // namespace vramtrace::symbols
