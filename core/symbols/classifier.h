// Applies the table of library code, and the user's additions to it.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/symbols/library_table.h"
#include "core/symbols/sites.h"

namespace vramtrace::symbols {

struct ClassifiedFrame : Frame {
  Role role = Role::User;
  std::string owner;  // Empty for the user's code and for plumbing.

  void demote() {
    user = false;
    role = Role::Library;
  }
};

class Classifier {
 public:
  // Throws UserError for a malformed pattern.
  explicit Classifier(const NamingOptions& options);

  // `module_path` is empty for a Python frame.
  ClassifiedFrame classify(Frame frame, const std::string& module_path);
  bool is_users_module(const std::string& path);

 private:
  struct Rule {
    Subject subject;
    std::string pattern;
    std::string owner;
    Role role;
  };

  void add_user_rules(const std::string& pattern, const std::string& owner, Role role);
  const Rule* find(Subject subject, const std::string& text);

  std::vector<Rule> rules_;
  std::unordered_map<std::string, const Rule*> found_[3];  // By Subject.
};

}  // namespace vramtrace::symbols
