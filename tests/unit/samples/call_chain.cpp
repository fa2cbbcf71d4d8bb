// Prints its own stack as the tracer would record it, then the line of each call, innermost first.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <cstdio>

// Work after each call keeps it from becoming a jump.
#define CALL(index, call) (lines[index] = __LINE__, (call), sink = 0)

namespace {

volatile int lines[5];
volatile int sink;

const link_map* module_of(const void* address) {
  Dl_info info;
  void* module = nullptr;
  dladdr1(address, &info, &module, RTLD_DL_LINKMAP);
  return static_cast<const link_map*>(module);
}

}  // namespace

extern "C" __attribute__((noinline)) void print_stack() {
  void* frames[32];
  const int count = backtrace(frames, 32);
  const link_map* self = module_of(frames[0]);
  for (int i = 1; i < count && module_of(frames[i]) == self; ++i) {
    std::printf("address %lu\n", reinterpret_cast<ElfW(Addr)>(frames[i]) - self->l_addr - 1);
  }
  for (const int line : lines) std::printf("line %d\n", line);
}

namespace thrust {

template <class Work>
__attribute__((noinline)) void with_temporary(Work /*work*/) {
  CALL(0, print_stack());
}

}  // namespace thrust

namespace solver {

__attribute__((always_inline)) inline void reserve() {
  CALL(1, thrust::with_temporary([] {}));
}

static __attribute__((noinline)) void step() {
  const auto body = [] { CALL(2, reserve()); };
  CALL(3, body());
}

}  // namespace solver

#ifdef UNUSED_CODE
// Once discarded it is described as lying at address 0, and it is long enough to reach the real code.
void unused() {
#pragma GCC unroll 2000
  for (int i = 0; i < 2000; ++i) sink = i;
}
#endif

int main() { CALL(4, solver::step()); }
