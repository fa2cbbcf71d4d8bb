// Copies and other work in a stream. Device addresses have no memory behind them, so they read as zeros.
#include <cstring>

#include "tests/drivers/cuda/driver.h"

namespace sim {
namespace {

void accept_work(auto... /*arguments*/) { current_context(); }

void copy_to_host(void* host, CUdeviceptr /*device*/, size_t bytes, auto... /*stream*/) {
  current_context();
  std::memset(host, 0, bytes);
}

void call_at_once(CUstream /*stream*/, CUhostFn function, void* argument) { function(argument); }

}  // namespace
}  // namespace sim

SIM_CUDA(Unlocked, cuMemcpyHtoD_v2, 3020, 3, accept_work)
SIM_CUDA(Unlocked, cuMemcpyHtoDAsync_v2, 3020, 4, accept_work)
SIM_CUDA(Unlocked, cuMemcpyDtoDAsync_v2, 3020, 4, accept_work)
SIM_CUDA(Unlocked, cuMemcpyDtoH_v2, 3020, 3, copy_to_host)
SIM_CUDA(Unlocked, cuMemcpyDtoHAsync_v2, 3020, 4, copy_to_host)
SIM_CUDA(Unlocked, cuMemsetD8Async, 3020, 4, accept_work)
SIM_CUDA(Unlocked, cuMemsetD32Async, 3020, 4, accept_work)
SIM_CUDA(Unlocked, cuStreamWaitEvent, 3020, 3, accept_work)
SIM_CUDA(Unlocked, cuStreamQuery, 2000, 1, accept_work)
SIM_CUDA(Unlocked, cuLaunchHostFunc, 10000, 3, call_at_once)
