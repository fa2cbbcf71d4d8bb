// Allocates and frees up to 1 GiB, again and again, until its input ends.
#include <poll.h>

#include <random>

#include "driver.h"

int main() {
  use_first_device();
  std::minstd_rand random;
  pollfd input{0, POLLIN, 0};
  for (bool ended = false; !ended;) {
    CUdeviceptr address = 0;
    CHECK(cuMemAlloc(&address, (random() % 1024 + 1) << 20));
    ended = poll(&input, 1, 5) != 0;
    CHECK(cuMemFree(address));
  }
}
