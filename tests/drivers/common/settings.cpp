#include "tests/drivers/common/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace sim {

void reject_setting(const std::string& text) {
  std::fprintf(stderr, "sim: cannot understand \"%s\"\n", text.c_str());
  std::abort();
}

uint64_t parse_number(const std::string& text) {
  uint64_t value = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc()) reject_setting(text);
  const std::string_view unit = rest;
  if (unit.empty()) return value;
  if (unit == "KiB") return value * kKiB;
  if (unit == "MiB") return value * kMiB;
  if (unit == "GiB") return value * kGiB;
  reject_setting(text);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

uint64_t number_setting(const char* variable, uint64_t fallback) {
  const char* text = std::getenv(variable);
  return text != nullptr ? parse_number(text) : fallback;
}

std::vector<std::string> list_setting(const char* variable) {
  const char* text = std::getenv(variable);
  return split(text != nullptr ? text : "", ',');
}

}  // namespace sim
