#include <cxxabi.h>

#include <charconv>
#include <cstdlib>
#include <memory>

#include "core/symbols/short_name.h"

namespace vramtrace::symbols {
namespace {

// The C++ runtime refuses names over 1,024 characters, which Thrust and CUTLASS exceed, and nvcc's lambdas.
// Up to the first template arguments, a mangled name's scopes are plain length-prefixed words.
std::string leading_scopes(std::string_view symbol) {
  const size_t start = symbol.find_first_not_of("ZNKL", 1);
  if (start == std::string_view::npos) return {};
  symbol.remove_prefix(start);
  std::string scopes;
  if (symbol.starts_with("St")) {
    scopes = "std";
    symbol.remove_prefix(2);
  }
  for (;;) {
    if (symbol.starts_with('L')) symbol.remove_prefix(1);  // Marks a static function.
    size_t length = 0;
    const auto [word, error] = std::from_chars(symbol.data(), symbol.data() + symbol.size(), length);
    symbol.remove_prefix(word - symbol.data());
    if (error != std::errc() || length > symbol.size()) break;
    if (!symbol.starts_with("_GLOBAL__N")) {
      scopes.append(scopes.empty() ? "" : "::").append(symbol.substr(0, length));
    }
    symbol.remove_prefix(length);
  }
  return scopes.empty() ? scopes : scopes + "<...>";
}

}  // namespace

std::string demangle(std::string_view symbol) {
  // With separate compilation, nvcc puts a hash of the source file before a static function's name.
  if (const size_t name = symbol.find("__Z"); symbol.starts_with("__nv_static_") && name != symbol.npos) {
    symbol.remove_prefix(name + 1);
  }
  std::string text(symbol);
  if (!symbol.starts_with("_Z")) return text;
  const std::unique_ptr<char, void (*)(void*)> full(
      abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), std::free);
  if (full) return full.get();
  const std::string scopes = leading_scopes(symbol);
  return scopes.empty() ? text : scopes;
}

}  // namespace vramtrace::symbols
