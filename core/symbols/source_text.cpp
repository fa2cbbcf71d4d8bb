#include "core/symbols/source_text.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "core/trace/launch_environment.h"

namespace vramtrace::symbols {

std::string source_text(const model::NamedStack& stack, const std::string& host, int64_t started_ns) {
  constexpr off_t kLargestFile = 16 << 20;
  constexpr size_t kLongestLine = 200;
  const auto own = std::ranges::find(stack.frames, true, &model::Frame::user);
  if (own == stack.frames.end()) return {};
  const model::Frame& frame = **own;
  struct stat status {};
  // A copy can be given an old time of modification, but no old time of change.
  if (!frame.python || frame.line == 0 || !frame.file.starts_with('/') || !frame.file.ends_with(".py") ||
      host != trace::host_name() || stat(frame.file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size > kLargestFile ||
      status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec >= started_ns)
    return {};
  std::ifstream in(frame.file);
  std::string text;
  for (uint32_t line = 0; line < frame.line; ++line) {
    if (!std::getline(in, text)) return {};
  }
  text.erase(0, text.find_first_not_of(" \t"));
  text.erase(text.find_last_not_of(" \t\r") + 1);
  return text.size() <= kLongestLine ? text : "";
}

}  // namespace vramtrace::symbols
