#include "interpose/recorder/sudden_exit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <atomic>

#include "core/trace/launch_environment.h"
#include "interpose/loader/dlsym.h"

namespace vramtrace::interpose {
namespace {

// Room is left in the path, since a signal handler's stack may be too small for a copy.
struct Note {
  pid_t pid;
  std::string path;
  size_t numbers_at;
};
constexpr size_t kCodeDigits = 3;
constexpr size_t kTimeDigits = 20;

constinit std::atomic<Note*> prepared{nullptr};
using Exit = void(int);
constinit Exit* next_exit = nullptr;

[[gnu::constructor]] void find_next_exit() {
  next_exit = reinterpret_cast<Exit*>(real_dlsym(RTLD_NEXT, "_exit"));
}

void fill(char* digits, size_t count, uint64_t number) {
  for (; count > 0; number /= 10) digits[--count] = static_cast<char>('0' + number % 10);
}

[[noreturn]] void note_and_exit(int code) {
  Note* const note = prepared;
  if (note != nullptr && note->pid == getpid() && prepared.exchange(nullptr) != nullptr) {
    fill(&note->path[note->numbers_at], kCodeDigits, code & 0xff);
    fill(&note->path[note->numbers_at + kCodeDigits + 1], kTimeDigits, trace::wall_ns());
    // Not through open(), where a pending cancellation would act.
    syscall(SYS_openat, AT_FDCWD, note->path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666);
  }
  if (next_exit != nullptr) next_exit(code);
  for (;;) syscall(SYS_exit_group, code);
}

}  // namespace

void prepare_for_sudden_exit(const std::string& folder, const trace::Process& process) {
  prepared = new Note{getpid(),
                      fmt::format("{}/{}.{}.{}.{}@{}.end", folder, std::string(kCodeDigits, '0'),
                                  std::string(kTimeDigits, '0'), process.pid,
                                  trace::safe_in_file_name(process.host), process.run),
                      folder.size() + 1};
}

}  // namespace vramtrace::interpose

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name): libc's
// names.
extern "C" [[gnu::visibility("default")]] void _exit(int code) { vramtrace::interpose::note_and_exit(code); }
extern "C" [[gnu::visibility("default")]] void _Exit(int code) noexcept {
  vramtrace::interpose::note_and_exit(code);
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
