// Replaces values in JSON or TOML with ones of another type or size.
#include <iterator>
#include <random>

#include "tests/fuzz/fuzzer.h"

namespace vramtrace::fuzz {

std::string with_other_values(const std::string& input, uint64_t seed) {
  // clang-format off
  constexpr const char* kValues[] = {
      "0", "1", "-1", "0.5", "1e-300", "4e18", "1e300", "4294967296", "9223372036854775807", "nan", "inf", "true",
      "false", "null", "[]", "{}", "[{}]", "[[1]]", R"("")", R"("*")", R"("a1")", R"("a:")", R"("\u0000<&|")",
      R"("off")", R"("8000 TiB")", R"("99999999999999999999999 %")", R"("99999999999999999999999 h")"};
  // clang-format on
  std::mt19937_64 random(seed);
  std::string text = input;
  for (auto left = 1 + random() % 2; left > 0; --left) {
    const size_t mark = text.find_first_of(":=", random() % (text.size() + 1));
    if (mark == std::string::npos) continue;
    size_t end = mark + 1;
    for (int depth = 0; end < text.size(); ++end) {
      if (text[end] == '[' || text[end] == '{') ++depth;
      if (text[end] == ']' || text[end] == '}') --depth;
      if (depth < 0 || (depth == 0 && (text[end] == ',' || text[end] == '\n'))) break;
    }
    text.replace(mark + 1, end - mark - 1, kValues[random() % std::size(kValues)]);
  }
  return text;
}

}  // namespace vramtrace::fuzz
