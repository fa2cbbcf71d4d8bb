// Rule 10: writes far more trace than the test leaves room for. Halfway, the test may tamper with the file.
#include "tests/programs/support.h"

int main() {
  start_cuda();
  allocate_and_free(50000);
  wait_for_test();
  allocate_and_free(50000);
  std::puts("done");
  return 0;
}
