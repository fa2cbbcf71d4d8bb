// Ranks and children. It needs no MPI library: ranks meet through files in the working folder.
#include <fcntl.h>
#include <spawn.h>

#include <csignal>
#include <string>

#include "tests/programs/support.h"

namespace {

char* self = nullptr;

int number_in(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable)) return std::atoi(value);
  }
  return 0;
}

const int rank = number_in({"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"});
const int ranks = number_in({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"});

void meet() {
  static int meeting = 0;
  const std::string name =
      "meeting-" + std::to_string(number_in({"ROUND"})) + "-" + std::to_string(meeting++);
  const int file = open(name.c_str(), O_RDWR | O_CREAT | O_APPEND, 0600);
  EXPECT(write(file, "x", 1) == 1);
  while (lseek(file, 0, SEEK_END) < ranks) usleep(5000);
  close(file);
}

void alone() {
  start_cuda();
  allocate(8 * kMiB);
}

void together() {
  alone();
  meet();
}

// Rank 5 is the outlier. Each rank also has a context that it never uses, but for rank 2.
void unbalanced() {
  if (rank != 2) start_cuda(1);
  start_cuda();
  allocate(64 * kMiB);
  CUdeviceptr extra = 0;
  if (rank == 5) CHECK(cuMemAlloc(&extra, kGiB));  // site: extra
  meet();
}

void take_turns() {
  start_cuda();
  for (int turn = 0; turn < ranks; ++turn) {
    meet();
    if (turn == rank) CHECK(cuMemFree(allocate(kGiB)));
  }
  meet();
}

// Rank 1 fails first, and is the last to exit.
void fail_in_turn() {
  together();
  CUdeviceptr address = 0;
  if (rank == 1) EXPECT(cuMemAlloc(&address, 1024 * kGiB) != CUDA_SUCCESS);  // site: too_much
  meet();
  if (rank == 1) usleep(100'000);
  std::exit(1);
}

void idle_manager() {
  if (rank != 0) alone();
}

void share_memory() {
  start_cuda();
  CUipcMemHandle handle{};
  const int file = open("handle", O_RDWR | O_CREAT, 0600);
  if (rank == 0) {
    CHECK(cuIpcGetMemHandle(&handle, allocate(kGiB)));
    EXPECT(write(file, &handle, sizeof handle) == sizeof handle);
  }
  meet();
  if (rank != 0) {
    CUdeviceptr address = 0;
    EXPECT(read(file, &handle, sizeof handle) == sizeof handle);
    CHECK(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  }
  meet();
}

void become_another() {
  alone();
  CHECK(execl(self, self, "alone", nullptr));
}

void children() {
  wait_for_child(start_child([] {
    alone();
    _exit(0);
  }));
  wait_for_child(start_child(become_another));
  std::string scenario = "alone";
  char* arguments[] = {self, scenario.data(), nullptr};  // NOLINT(modernize-avoid-c-arrays)
  pid_t child = 0;
  CHECK(posix_spawn(&child, self, nullptr, nullptr, arguments, environ));
  wait_for_child(child);
}

// The child shares our memory, and its end is not ours.
void killed_after_vfork() {
  alone();
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) _exit(0);
  wait_for_child(child);
  std::raise(SIGKILL);
}

}  // namespace

int main(int, char** arguments) {
  self = arguments[0];
  return play(arguments, {SCENARIO(alone), SCENARIO(together), SCENARIO(unbalanced), SCENARIO(take_turns),
                          SCENARIO(fail_in_turn), SCENARIO(idle_manager), SCENARIO(share_memory),
                          SCENARIO(children), SCENARIO(killed_after_vfork)});
}
