// Allocations whose sizes say which code made them. The build also compiles a copy with EDITED defined and
// its lines moved.
#include <functional>

#include "tests/programs/support.h"

CUdeviceptr address = 0;

[[gnu::noinline]] void two_lines() {
  CHECK(cuMemAlloc(&address, 1 * kMiB));  // site: first line
  CHECK(cuMemAlloc(&address, 2 * kMiB));  // site: second line
}

[[gnu::always_inline]] inline void inlined_helper() {
  CHECK(cuMemAlloc(&address, 4 * kMiB));  // site: inlined
}

[[gnu::noinline]] void calls_inlined() {
  inlined_helper();  // site: caller of inlined
}

[[gnu::noinline]] void shared_helper(size_t bytes) { CHECK(cuMemAlloc(&address, bytes)); }
[[gnu::noinline]] void first_path() { shared_helper(8 * kMiB); }
[[gnu::noinline]] void second_path() { shared_helper(16 * kMiB); }

[[gnu::noinline]] void in_lambda() {
#ifdef EDITED
  // Takes the first lambda number, and moves the code after it.
  [&]() __attribute__((noinline)) { usleep(1); }
  ();
#endif
  [&]() __attribute__((noinline)) { CHECK(cuMemAlloc(&address, 32 * kMiB)); }
  ();
}

// The standard library makes the call, so the innermost frames are not the user's.
[[gnu::noinline]] void through_library() {
  CHECK(std::invoke(cuMemAlloc, &address, 64 * kMiB));  // site: library
}

[[gnu::noinline]] void freed_before_peak() {
  CHECK(cuMemAlloc(&address, 100));
  CHECK(cuMemFree(address));
}

[[gnu::noinline]] void freed_after_peak() {
  CHECK(cuMemAlloc(&address, 128 * kMiB));
  CHECK(cuMemFree(address));
}

void all_sites() {
  freed_before_peak();
  two_lines();
  calls_inlined();
  first_path();
  second_path();
  in_lambda();
  through_library();
  freed_after_peak();
}

void hostile_file_name();

int main(int, char** arguments) {
  start_cuda();
  return play(arguments, {SCENARIO(all_sites), SCENARIO(hostile_file_name)});
}

// Fails after it has allocated, so that the name reaches the findings as well as the tables.
#line 1 "\033[2J\033]0;title\a\b{}%s%n\302\233hostile.cpp"
[[gnu::noinline]] void hostile_file_name() {
  CHECK(cuMemAlloc(&address, kMiB));
  if (cuMemAlloc(&address, 1024 * kGiB) != CUDA_SUCCESS) std::exit(1);
}
