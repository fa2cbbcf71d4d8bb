// Rule 9: forks, closed descriptors and a changed directory.
#include <fcntl.h>
#include <sys/stat.h>

#include "tests/programs/support.h"

namespace {

// Enough calls to fill several chunks.
constexpr int kPairs = 20000;

void fork_before_init() {
  CUdeviceptr address = 0;
  EXPECT(cuMemAlloc(&address, kMiB) == CUDA_ERROR_NOT_INITIALIZED);
  const auto work = [] {
    start_cuda();
    allocate(2 * kMiB);
    allocate_and_free(kPairs);
  };
  const pid_t child = start_child(work);
  work();
  wait_for_child(child);
}

void in_child_of_cuda_process(void (*work)()) {
  start_cuda();
  allocate(2 * kMiB);
  wait_for_child(start_child(work));
  allocate(kMiB);
}

void fork_after_init() {
  in_child_of_cuda_process([] {
    CUdeviceptr address = 0;
    EXPECT(cuMemAlloc(&address, kMiB) == CUDA_ERROR_NOT_INITIALIZED);
  });
}

void idle_child() {
  in_child_of_cuda_process([] {});
}

// Whatever number a tracer kept now belongs to the program's own file.
void daemonise() {
  start_cuda();
  for (int file = 3; file < 1024; ++file) close(file);
  const int own = open("own-file", O_RDWR | O_CREAT, 0600);
  EXPECT(own >= 0);
  for (int file = own + 1; file < 256; ++file) EXPECT(dup2(own, file) == file);
  CHECK(chdir("/"));
  allocate_and_free(kPairs);
  struct stat status {};
  EXPECT(fstat(own, &status) == 0 && status.st_size == 0);
}

}  // namespace

int main(int, char** arguments) {
  return play(arguments, {SCENARIO(fork_before_init), SCENARIO(fork_after_init), SCENARIO(idle_child),
                          SCENARIO(daemonise)});
}
