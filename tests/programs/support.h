// What the test programs share. Each checks its own expectations and exits with kBroken if one fails.
#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kGiB = size_t{1} << 30;
constexpr int kBroken = 99;

inline void expect(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: expected %s\n", file, line, text);
  _exit(kBroken);
}

#define EXPECT(...) expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
// Success is 0 in every API that is used here.
#define CHECK(...) EXPECT((__VA_ARGS__) == 0)

struct Scenario {
  const char* name;
  void (*play)();
};

// clang-format off
#define SCENARIO(function) Scenario{#function, function}
// clang-format on

// Plays the scenario that the first argument names.
inline int play(char** arguments, std::initializer_list<Scenario> scenarios) {
  for (const Scenario& scenario : scenarios) {
    if (arguments[1] == nullptr || std::strcmp(arguments[1], scenario.name) != 0) continue;
    scenario.play();
    return 0;
  }
  for (const Scenario& scenario : scenarios) std::fprintf(stderr, "%s %s\n", arguments[0], scenario.name);
  return kBroken;
}

inline CUcontext start_cuda(CUdevice device = 0) {
  CUcontext context = nullptr;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  return context;
}

inline CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address = 0;
  CHECK(cuMemAlloc(&address, bytes));
  return address;
}

// The first is freed last. It keeps their page, and taking a new one each time would be slow.
inline void allocate_and_free(int times) {
  const CUdeviceptr first = allocate(4096);
  for (int i = 1; i < times; ++i) CHECK(cuMemFree(allocate(4096)));
  CHECK(cuMemFree(first));
}

inline CUmemAllocationProp on_first_device() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  return properties;
}

inline void* load(const char* library, int flags = RTLD_LOCAL) {
  void* handle = dlopen(library, RTLD_NOW | flags);
  expect(handle != nullptr, library, __FILE__, __LINE__);
  return handle;
}

template <class Function>
Function* find(void* library, const char* name) {
  void* function = dlsym(library, name);
  expect(function != nullptr, name, __FILE__, __LINE__);
  return reinterpret_cast<Function*>(function);
}

#define FIND(library, name) find<decltype(name)>(library, #name)

// Runs the function, which must outlive it, until the end of the scope.
class Thread {
 public:
  template <class Function>
  explicit Thread(Function& function) {
    const auto run = [](void* argument) -> void* {
      (*static_cast<Function*>(argument))();
      return nullptr;
    };
    CHECK(pthread_create(&thread_, nullptr, run, &function));
  }
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread() { CHECK(pthread_join(thread_, nullptr)); }

 private:
  pthread_t thread_{};
};

template <class Function>
void on_threads(int count, Function function) {
  const Thread thread(function);
  if (count > 1) on_threads(count - 1, function);
}

template <class Function>
pid_t start_child(Function function) {
  const pid_t child = fork();
  EXPECT(child >= 0);
  if (child > 0) return child;
  function();
  std::exit(0);
}

inline void wait_for_child(pid_t child) {
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

// Prints the pid, then waits until the test writes a byte or closes the input.
inline void wait_for_test() {
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  std::getchar();
}
