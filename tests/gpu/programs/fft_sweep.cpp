// Plans 120 x N x N real-to-complex transforms. The work area jumps where N has a large prime factor.
// Usage: fft_sweep [FIRST_N [LAST_N]]
#include <cufft.h>

#include "driver.h"

int main(int argc, char** argv) {
  const int first = argc > 1 ? std::atoi(argv[1]) : 60;
  const int last = argc > 2 ? std::atoi(argv[2]) : 512;
  for (int n = first; n <= last; ++n) {
    cufftHandle plan = 0;
    size_t work_bytes = 0;
    CHECK(cufftPlan3d(&plan, 120, n, n, CUFFT_R2C));
    CHECK(cufftGetSize(plan, &work_bytes));
    std::printf("plan 120 %d %d work %zu\n", n, n, work_bytes);
    CHECK(cufftDestroy(plan));
  }
}
