// Rule 4: every call reaches the driver, and its caller sees only what the driver did.
#include <sys/mman.h>

#include <cerrno>

#include "tests/programs/support.h"

namespace {

void null_arguments() {
  start_cuda();
  CUmemGenericAllocationHandle handle = 0;
  CUarray array = nullptr;
  CUmemoryPool pool = nullptr;
  for (const CUresult result :
       {cuMemAlloc(nullptr, kMiB), cuMemAllocAsync(nullptr, kMiB, nullptr), cuMemAllocHost(nullptr, kMiB),
        cuMemAllocPitch(nullptr, nullptr, 512, 2, 4), cuMemCreate(&handle, 2 * kMiB, nullptr, 0),
        cuArrayCreate(&array, nullptr), cuArray3DCreate(&array, nullptr), cuMemPoolCreate(&pool, nullptr),
        cuCtxCreate(nullptr, nullptr, 0, 0), cuGetProcAddress(nullptr, nullptr, 12000, 0, nullptr),
        cuGetProcAddress("cuMemAlloc", nullptr, 12000, 0, nullptr)}) {
    EXPECT(result == CUDA_ERROR_INVALID_VALUE);
  }
}

void unknown_pointers() {
  start_cuda();
  const CUdeviceptr address = allocate(kMiB);
  int local = 0;
  CHECK(cuMemFree(0));
  for (const CUresult result : {cuMemFree(address + 512), cuMemFreeAsync(1234, nullptr),
                                cuMemFreeHost(&local), cuMemRelease(1234), cuMemUnmap(address, 2 * kMiB)}) {
    EXPECT(result == CUDA_ERROR_INVALID_VALUE);
  }
}

void thread_with_no_context() {
  start_cuda();
  on_threads(1, [] {
    CUdeviceptr address = 0;
    EXPECT(cuMemAlloc(&address, kMiB) == CUDA_ERROR_INVALID_CONTEXT);
    const CUmemAllocationProp properties = on_first_device();
    CUmemGenericAllocationHandle handle = 0;
    CHECK(cuMemCreate(&handle, 2 * kMiB, &properties, 0));
  });
}

// The test makes the driver fail with 999 before it touches the output.
void unreadable_output() {
  start_cuda();
  void* page = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(cuMemAlloc(static_cast<CUdeviceptr*>(page), kMiB) == CUDA_ERROR_UNKNOWN);
}

// Long enough to pass the points at which a tracer opens and extends its file.
void errno_value() {
  errno = EDOM;
  start_cuda();
  allocate_and_free(20000);
  EXPECT(errno == EDOM);
  EXPECT(dlsym(RTLD_NEXT, "cuMemFree_v2") != nullptr && errno == EDOM);
}

void pending_dlerror() {
  CHECK(cuInit(0));  // The real one loads libraries, and so clears the message itself.
  EXPECT(dlopen("libnot-there.so", RTLD_NOW) == nullptr);
  start_cuda();
  allocate_and_free(1);
  const char* error = dlerror();
  EXPECT(error != nullptr && std::strstr(error, "libnot-there.so") != nullptr);
}

void no_dlerror() {
  start_cuda();
  allocate_and_free(1);
  EXPECT(dlerror() == nullptr);
  FIND(load("libcuda.so.1"), cuMemFree_v2);
  EXPECT(dlerror() == nullptr);
}

}  // namespace

int main(int, char** arguments) {
  return play(arguments, {SCENARIO(null_arguments), SCENARIO(unknown_pointers),
                          SCENARIO(thread_with_no_context), SCENARIO(unreadable_output),
                          SCENARIO(errno_value), SCENARIO(pending_dlerror), SCENARIO(no_dlerror)});
}
