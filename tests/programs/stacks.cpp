// Allocates under all kinds of stacks, and prints each as libgcc sees it, in the form of dump_stacks.
// Every allocation has a size of its own.
//
//   stacks SCENARIO export|dlsym async|plain
#include <alloca.h>
#include <link.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unwind.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <iterator>
#include <optional>

#include "tests/programs/support.h"

namespace {

constexpr int kRepeats = 3;

decltype(&cuMemAlloc) allocate_plain = cuMemAlloc;
decltype(&cuMemAllocAsync) allocate_async = cuMemAllocAsync;
bool is_async = false;
std::atomic<size_t> last_size = 0;

_Unwind_Reason_Code print_frame(_Unwind_Context* context, void* frames_seen) {
  int interrupted = 0;
  uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  if (address == 0 || ++*static_cast<int*>(frames_seen) == 1) return _URC_NO_REASON;
  if (interrupted == 0) --address;
  Dl_info info{};
  link_map* module = nullptr;
  EXPECT(
      dladdr1(reinterpret_cast<void*>(address), &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP));
  std::printf("\t%s|%lx", info.dli_fname, address - module->l_addr);
  return _URC_NO_REASON;
}

template <class... Rest>
CUresult print_stack(CUdeviceptr* /*address*/, size_t bytes, Rest... /*stream*/) {
  int frames_seen = 0;
  flockfile(stdout);
  std::printf("%zu", bytes);
  _Unwind_Backtrace(print_frame, &frames_seen);
  std::puts("");
  funlockfile(stdout);
  return CUDA_SUCCESS;
}

// One instruction makes both calls, so even the innermost frames must be equal.
template <class... Rest>
void print_and_call(CUresult (*function)(CUdeviceptr*, size_t, Rest...), Rest... rest) {
  const size_t bytes = ++last_size;
  CUdeviceptr address = 0;
  const volatile decltype(function) callees[] = {print_stack<Rest...>, function};
#pragma GCC unroll 1
  for (const auto& callee : callees) CHECK(callee(&address, bytes, rest...));
  CHECK(cuMemFreeAsync(address, nullptr));
}

void leaf() { is_async ? print_and_call(allocate_async, CUstream{}) : print_and_call(allocate_plain); }

void keep(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

// Its own generator, so that a seed means the same path everywhere.
struct Random {
  size_t below(size_t limit) {
    return ((state = state * 6364136223846793005 + 1442695040888963407) >> 33) % limit;
  }
  uint64_t state;
};

struct Path {
  Random turns;
  Random sizes;  // Differs between repeats, so the same calls meet other frame sizes.
  size_t kinds;
  size_t frames_left;
};

void descend(Path& path);

template <size_t kBytes>
void fixed_frame(Path& path) {
  char frame[kBytes];
  keep(frame);
  descend(path);
}

template <size_t kAlignment>
void alloca_frame(Path& path) {
  alignas(kAlignment) char aligned[8];
  keep(aligned);
  keep(alloca(16 * path.sizes.below(4) + 1));
  descend(path);
}

void array_frame(Path& path) {
  char frame[16 * path.sizes.below(4) + 1];
  keep(frame);
  descend(path);
}

void aligned_frame(Path& path) {
  alignas(128) char frame[8];
  keep(frame);
  descend(path);
}

// A path draws on the first so many. The last kind's frame is found through a saved pointer.
constexpr void (*kFrames[])(Path&) = {fixed_frame<8>,   fixed_frame<24>, fixed_frame<40>, fixed_frame<5000>,
                                      alloca_frame<16>, array_frame,     aligned_frame,   alloca_frame<64>};
constexpr size_t kFixedKinds = 4;
constexpr size_t kUnalignedKinds = 6;
constexpr size_t kAllKinds = std::size(kFrames);

void descend(Path& path) { path.frames_left-- == 0 ? leaf() : kFrames[path.turns.below(path.kinds)](path); }

void follow_paths(uint64_t count, size_t kinds, size_t least_frames = 0) {
#pragma GCC unroll 1
  for (uint64_t turn = 0; turn < count * kRepeats; ++turn) {
    Path path{{turn % count}, {turn}, kinds, least_frames + turn % count % 12};
    descend(path);
  }
}

void some_paths() { follow_paths(24, kAllKinds); }

void random_paths() { follow_paths(2000, kFixedKinds); }
void varying_frames() { follow_paths(1000, kUnalignedKinds); }
void realigned_frames() { follow_paths(300, kAllKinds); }

// Each step is one or two frames, so some of these end before the limit and some after.
void deep_recursion() {
  for (const size_t steps : {248, 500}) {
    follow_paths(12, kFixedKinds, steps);
    follow_paths(2, kAllKinds, steps);
  }
}

alignas(4096) char spare_stack[1 << 20];

[[gnu::noinline]] void handle_signals(int flags) {
  struct sigaction action {};
  action.sa_handler = [](int) { some_paths(); };
  action.sa_flags = flags;
  CHECK(sigaction(SIGUSR1, &action, nullptr));
  // The handler's frames are the same for both; only what it interrupted differs.
  CHECK(raise(SIGUSR1));
  CHECK(raise(SIGUSR1));
}

void signal_handlers() { handle_signals(0); }

void alternate_stack() {
  const stack_t stack{spare_stack, 0, sizeof spare_stack};
  CHECK(sigaltstack(&stack, nullptr));
  handle_signals(SA_ONSTACK);
}

void on_fibre(void (*entry)()) {
  ucontext_t home{};
  ucontext_t fibre{};
  CHECK(getcontext(&fibre));
  fibre.uc_stack = {spare_stack, 0, sizeof spare_stack};
  fibre.uc_link = &home;
  makecontext(&fibre, entry, 0);
  CHECK(swapcontext(&home, &fibre));
}

void user_contexts() {
  for (void (*entry)() : {some_paths, leaf, signal_handlers, some_paths}) {
    on_fibre(entry);
    leaf();
  }
}

// glibc gives a new thread the stack of one that has ended. The large stacks that it cannot keep are
// unmapped.
void reused_thread_stacks() {
  for (const int threads : {1, 1, 8, 1, 8}) {
    on_threads(threads, [] {
      start_cuda();
      some_paths();
    });
    on_threads(1, [] {
      start_cuda();
      leaf();
    });
  }
}

[[gnu::noinline]] void* call_through(const char* name, void (*callback)() = some_paths) {
  void* plugin = load(name);
  auto* const relay = find<char(void (*)())>(plugin, "relay");
  relay(callback);
  CHECK(dlclose(plugin));
  return reinterpret_cast<void*>(relay);
}

// The twin leaves the very same words on the stack. The wide one has another frame size at the same address.
void replaced_plugin() {
  constexpr const char* kPlugins[] = {"librelay.so", "librelay_twin.so", "librelay_wide.so"};
  void* previous = nullptr;
  bool shared_an_address = false;
#pragma GCC unroll 1
  for (int turn = 0; turn < 9; ++turn) {
    void* const address = call_through(kPlugins[turn % 3]);
    shared_an_address = shared_an_address || address == previous;
    previous = address;
  }
  EXPECT(shared_an_address);
}

// Each thread's plugin keeps landing where another's was, while one more thread stays outside them all.
void plugins_on_many_threads() {
  constexpr const char* kPlugins[] = {"librelay.so", "librelay_twin.so", "librelay_wide.so"};
  std::atomic<size_t> threads = 0;
  on_threads(4, [&] {
    start_cuda();
    const size_t thread = threads++;
    if (thread == std::size(kPlugins)) return follow_paths(200, kFixedKinds);
#pragma GCC unroll 1
    for (int turn = 0; turn < 300; ++turn) {
      call_through(kPlugins[thread], [] { follow_paths(1, kFixedKinds); });
      sched_yield();
    }
  });
}

// The next plugin is in use, at the same address, before the thread that closed the last one has returned.
void plugin_closed_by_another_thread() {
  void* closing = nullptr;
  auto close_plugin = [&closing] { CHECK(dlclose(closing)); };
  std::optional<Thread> closer;
#pragma GCC unroll 1
  for (int turn = 0; turn < 12; ++turn) {
    void* const plugin = load(turn % 2 == 0 ? "librelay.so" : "librelay_twin.so");
    auto* const relay = find<char(void (*)())>(plugin, "relay");
#pragma GCC unroll 1
    for (int call = 0; call < 2; ++call) {
      relay(leaf);
      closer.reset();
    }
    closing = plugin;
    closer.emplace(close_plugin);
    void* const page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(relay) / 4096 * 4096);
    // Something else may be mapped there next, so the wait is bounded.
    for (int wait = 0; wait < 1000 && msync(page, 1, MS_ASYNC) == 0; ++wait) usleep(100);
  }
}

void no_unwind_tables() { call_through("librelay_without_tables.so"); }

}  // namespace

int main(int count, char** arguments) {
  EXPECT(count == 4);
  start_cuda();
  if (std::strcmp(arguments[2], "dlsym") == 0) {
    allocate_plain = FIND(load("libcuda.so.1"), cuMemAlloc_v2);
    allocate_async = FIND(load("libcuda.so.1"), cuMemAllocAsync);
  }
  is_async = std::strcmp(arguments[3], "async") == 0;
  return play(arguments, {SCENARIO(random_paths), SCENARIO(varying_frames), SCENARIO(realigned_frames),
                          SCENARIO(deep_recursion), SCENARIO(signal_handlers), SCENARIO(alternate_stack),
                          SCENARIO(user_contexts), SCENARIO(reused_thread_stacks), SCENARIO(replaced_plugin),
                          SCENARIO(plugins_on_many_threads), SCENARIO(plugin_closed_by_another_thread),
                          SCENARIO(no_unwind_tables)});
}
