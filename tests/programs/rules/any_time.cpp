// Rule 8: hooks work before main and after it, and leave signals and stdout to the program.
#include <csignal>

#include "tests/programs/support.h"

extern "C" CUdeviceptr static_buffer();

int main() {
  EXPECT(static_buffer() != 0);
  allocate_and_free(1);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) != 0) continue;
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
      std::printf("signal %d has a handler\n", number);
  }
  std::puts("done");
  return 0;
}
