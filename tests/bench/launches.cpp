// Times launches of an empty kernel. The request "linked" calls the exported name, which a preload can take;
// "direct" calls the driver's own function. One process times both, so its luck with memory layout cancels.
// Usage: launches [MODULE_IMAGE]
#include <dlfcn.h>

#include <cstring>

#include "serve.h"

namespace {

using Launch = decltype(&cuLaunchKernel);

constexpr const char* kPtx =
    ".version 7.0\n.target sm_60\n.address_size 64\n.visible .entry empty() { ret; }";
constexpr int kBursts = 4;
constexpr int kLaunchesPerBurst = 256;  // Few enough that the driver's queue never fills and blocks.

Launch drivers_own_launch() {
  // Asking for a version skips a preload's dlsym, which would hand back its hook.
  const auto real_dlsym = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5"));
  void* launch = real_dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "cuLaunchKernel");
  Dl_info owner{};
  if (!dladdr(launch, &owner) || !std::strstr(owner.dli_fname, "libcuda.so")) {
    std::cerr << "could not reach the driver's own cuLaunchKernel\n";
    std::exit(1);
  }
  return reinterpret_cast<Launch>(launch);
}

double time_burst(Launch launch, CUfunction kernel, CUstream stream) {
  const double elapsed = nanoseconds_for([&] {
    for (int i = 0; i < kLaunchesPerBurst; ++i) {
      CHECK(launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
    }
  });
  CHECK(cuStreamSynchronize(stream));
  return elapsed;
}

}  // namespace

int main(int argc, char** argv) {
  const CUdevice device = use_first_device();
  CUfunction kernel = load_kernel(argc > 1 ? argv[1] : kPtx, "empty");
  CUstream stream = nullptr;
  CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  const Launch direct = drivers_own_launch();

  serve(device, [&](const std::string& request) {
    const Launch launch = request == "direct" ? direct : &cuLaunchKernel;
    time_burst(launch, kernel, stream);  // Takes the GPU and the caches back from the previous worker.
    double elapsed = 0;
    for (int burst = 0; burst < kBursts; ++burst) elapsed += time_burst(launch, kernel, stream);
    return elapsed / (kBursts * kLaunchesPerBurst);
  });
}
