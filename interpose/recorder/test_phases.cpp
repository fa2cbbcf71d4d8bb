// What a test runner's plugin calls around each test.
#include <cerrno>

#include "core/units.h"
#include "interpose/base/contain.h"
#include "interpose/recorder/phases.h"

namespace {

constexpr uint64_t kTestRange = UINT64_MAX;  // No NVTX range gets it.

}  // namespace

// `budget` is a size, or null for none. Returns 0, or EINVAL if it is not a size.
extern "C" [[gnu::visibility("default")]] int vramtrace_begin_test(const char* name, const char* budget,
                                                                   uint64_t expected_failures) {
  int result = 0;
  vramtrace::interpose::contain([&] {
    const std::optional<uint64_t> bytes = budget != nullptr ? vramtrace::parse_size(budget) : std::nullopt;
    if (budget != nullptr && !bytes) {
      result = EINVAL;
      return;
    }
    vramtrace::interpose::begin_test(kTestRange, name != nullptr ? name : "", bytes, expected_failures);
  });
  return result;
}

extern "C" [[gnu::visibility("default")]] void vramtrace_end_test() {
  vramtrace::interpose::contain([] { vramtrace::interpose::end_phase(kTestRange); });
}
