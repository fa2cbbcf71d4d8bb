#include "core/symbols/short_name.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "core/symbols/text.h"

namespace vramtrace::symbols {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kOperator = "operator";

bool in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// The length of "operator<<" or the like at the start of `text`, or 0.
size_t symbolic_operator_length(std::string_view text) {
  if (!text.starts_with(kOperator)) return 0;
  text.remove_prefix(kOperator.size());
  if (text.starts_with("()") || text.starts_with("[]")) return kOperator.size() + 2;
  for (const std::string_view angled : {"<=>", "<<=", "<<", "<=", "<"}) {
    if (text.starts_with(angled)) return kOperator.size() + angled.size();
  }
  const size_t length = std::min(text.find_first_not_of("+-*/%^&|~!=>,"), text.size());
  return length == 0 ? 0 : kOperator.size() + length;
}

// The same for a comparison or shift after a bracketed operand, as in "enable_if<(N)<(4)>".
size_t comparison_length(std::string_view text) {
  for (const std::string_view comparison : {"<<", "<", ">=", ">>("}) {
    if (text.starts_with(comparison)) return comparison.size() - (comparison.ends_with('(') ? 1 : 0);
  }
  return 0;
}

// The length of the bracketed group that `text` starts with, or kNone if it never closes.
size_t group_length(std::string_view text) {
  int angles = 0;
  int others = 0;  // Angles inside other brackets need not pair up, so they are not counted.
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '(' || c == '[' || c == '{') {
      ++others;
    } else if (c == ')' || c == ']' || c == '}') {
      if (--others == 0 && angles > 0) i += comparison_length(text.substr(i + 1));
    } else if (others == 0) {
      if (const size_t length = symbolic_operator_length(text.substr(i)); length != 0) i += length - 1;
      angles += static_cast<int>(c == '<') - static_cast<int>(c == '>');
    }
    if (angles == 0 && others == 0) return i + 1;
  }
  return kNone;
}

size_t word_length(std::string_view text) {
  if (const size_t length = symbolic_operator_length(text); length != 0) return length;
  // "operator new[]", or a conversion to a type that may have spaces and scopes of its own.
  const bool spelled = text.starts_with("operator ");
  return std::min(text.find_first_of(spelled ? "<(" : "<([{ :*&", 1), text.size());
}

bool is_qualifier(std::string_view word) { return word == "const" || word == "volatile"; }

// The scopes and the name, outermost first. Empty if the brackets do not pair up.
std::vector<std::string_view> split_scopes(std::string_view text) {
  std::vector<std::string_view> scopes;
  bool after_scope = false;
  while (!text.empty()) {
    size_t length = 1;
    std::string_view name;
    if (std::string_view("<([{").find(text[0]) != kNone) {
      length = group_length(text);
      if (length == kNone) return {};
      if (text.starts_with("{lambda") || text.starts_with("{unnamed"))
        name = text.substr(1, text[1] == 'l' ? 6 : 7);
    } else if (text[0] == ':') {
      after_scope = true;
    } else if (text[0] == ' ') {
      after_scope = false;
      // What came before was the return type.
      if (text.substr(1).starts_with("(anonymous")) scopes.clear();
    } else if (text[0] != '*' && text[0] != '&') {
      length = word_length(text);
      name = text.substr(0, length);
    }
    if (!name.empty() && !is_qualifier(name)) {
      if (!after_scope) scopes.clear();
      scopes.push_back(name.starts_with("$_") ? "lambda" : name);  // clang numbers its local lambdas so.
      after_scope = false;
    }
    text.remove_prefix(length);
  }
  return scopes;
}

bool is_version_namespace(std::string_view scope) {
  const bool numbered = scope.find_first_of("0123456789") != kNone;
  return numbered &&
         matches_any("THRUST_*_NS CUB_[0-9]* _V_[0-9]* _V[0-9] __[0-9] __cxx11 _INTERNAL_*", scope);
}

std::string_view without_clone_suffix(std::string_view name) {
  for (size_t dot = name.find('.', 1); dot != kNone; dot = name.find('.', dot + 1)) {
    const std::string_view rest = name.substr(dot + 1);
    const std::string_view suffix(rest.begin(), std::find_if_not(rest.begin(), rest.end(), in_word));
    if (matches_any("cold warm isra constprop part lto_priv localalias llvm __uniq _omp_fn", suffix)) {
      return name.substr(0, dot);
    }
  }
  return name;
}

}  // namespace

std::string short_name(std::string_view demangled) {
  const std::vector<std::string_view> scopes = split_scopes(demangled);
  if (scopes.empty()) return std::string(demangled);
  std::vector<std::string_view> kept;
  for (const std::string_view& scope : scopes) {
    if (&scope != &scopes.back() && is_version_namespace(scope)) continue;
    if (scope == "operator()" && !kept.empty() && kept.back() == "lambda") continue;
    kept.push_back(without_clone_suffix(scope));
  }
  return fmt::format("{}", fmt::join(kept, "::"));
}

}  // namespace vramtrace::symbols
