// Somebody else's interposer, which passes its calls on to the next library. With HOOKS_DLSYM it also answers
// lookups, as those do that share a GPU between containers.
#include "tests/programs/support.h"

namespace {

using Dlsym = void*(void*, const char*);

decltype(&cuMemAlloc_v2) looked_up = nullptr;

CUresult pass_on(decltype(looked_up) next, CUdeviceptr* address, size_t bytes) {
  std::printf("shim saw %zu bytes\n", bytes);
  return next(address, bytes);
}

#ifdef HOOKS_DLSYM
Dlsym* next_dlsym() {
  return reinterpret_cast<Dlsym*>(
      reinterpret_cast<Dlsym*>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"))(RTLD_NEXT, "dlsym"));
}
#else
Dlsym* next_dlsym() { return dlsym; }
#endif

}  // namespace

extern "C" CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return pass_on(reinterpret_cast<decltype(looked_up)>(next_dlsym()(RTLD_NEXT, "cuMemAlloc_v2")), address,
                 bytes);
}

#ifdef HOOKS_DLSYM
extern "C" void* dlsym(void* library, const char* name) noexcept {
  void* const found = next_dlsym()(library, name);
  if (found == nullptr || library == RTLD_NEXT || std::strcmp(name, "cuMemAlloc_v2") != 0) return found;
  looked_up = reinterpret_cast<decltype(looked_up)>(found);
  return reinterpret_cast<void*>(
      +[](CUdeviceptr* address, size_t bytes) { return pass_on(looked_up, address, bytes); });
}
#endif
