// What each fuzzer defines. An input may be refused with a UserError; anything else that goes wrong is a
// find.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace vramtrace::fuzz {

// Good inputs, for mutations to start from.
std::vector<std::string> seeds();

// Changes values and keeps the input's form, which changing bytes seldom does.
std::string with_other_values(const std::string& input, uint64_t seed);

inline void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "expected that %s\n", what);
  std::abort();
}

}  // namespace vramtrace::fuzz
