// A toy training job with two memory problems: a brief spike, and a final evaluation that does not fit.
// It is an ordinary CUDA driver API program: g++ -g demo.cpp -lcuda
#include <cuda.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace {

void check(CUresult result, const char* what) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  cuGetErrorName(result, &name);
  std::fprintf(stderr, "demo: %s failed with %s\n", what, name);
  std::exit(1);
}

// Sizes are percentages of what is free at the start, so the story is the same on every card.
size_t one_percent = 0;

void start_gpu() {
  CUcontext context = nullptr;
  check(cuInit(0), "starting CUDA");
  check(cuDevicePrimaryCtxRetain(&context, 0), "creating a context");
  check(cuCtxSetCurrent(context), "choosing the context");
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  check(cuMemGetInfo(&free_bytes, &total_bytes), "asking for free memory");
  one_percent = free_bytes / 100 >> 20 << 20;
}

void load_model() {
  CUdeviceptr weights = 0;
  CUdeviceptr optimizer_state = 0;
  check(cuMemAlloc(&weights, 5 * one_percent), "allocating the weights");
  check(cuMemAlloc(&optimizer_state, 10 * one_percent), "allocating the optimizer's state");
}

void train_step() {
  CUdeviceptr activations = 0;
  check(cuMemAlloc(&activations, 2 * one_percent), "allocating activations");
  usleep(5000);
  check(cuMemFree(activations), "freeing activations");
}

// Asks for more than there is, and copes by halving the request.
void search_algorithms() {
  CUdeviceptr workspace = 0;
  size_t bytes = 120 * one_percent;
  while (cuMemAlloc(&workspace, bytes) == CUDA_ERROR_OUT_OF_MEMORY) bytes /= 2;
  usleep(5000);
  check(cuMemFree(workspace), "freeing the workspace");
}

// Does not cope: the whole test set has to fit beside the model.
void evaluate() {
  CUdeviceptr predictions = 0;
  check(cuMemAlloc(&predictions, 90 * one_percent), "allocating the predictions");
}

}  // namespace

int main() {
  start_gpu();
  load_model();
  for (int step = 0; step < 200; ++step) {
    if (step == 50) search_algorithms();
    train_step();
  }
  evaluate();
  return 0;
}
