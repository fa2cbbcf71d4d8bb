// Built once against each version of cuFFT.
#include <cufft.h>

#include "tests/programs/support.h"

extern "C" size_t fft_work_bytes(int length) {
  cufftHandle plan = 0;
  size_t bytes = 0;
  CHECK(cufftCreate(&plan));
  CHECK(cufftMakePlan1d(plan, length, CUFFT_C2C, 1, &bytes));
  return bytes;
}
