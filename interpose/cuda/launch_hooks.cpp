// Launches and the waits that follow them. A kernel's later launches are forwarded with no record.
#include "interpose/cuda/managed_ranges.h"
#include "interpose/cuda/measured_call.h"
#include "interpose/cuda/reserves.h"

namespace vramtrace::interpose::cuda {
namespace {

using trace::Action;
using trace::Cost;

// Every context comes with a stack this large for each thread.
constexpr uint64_t kDefaultStackBytes = 1024;

// A launch takes a function, or a kernel that belongs to no context, under the same type.
void describe_kernel(trace::Operation& record, CUfunction function, const Device* device) {
  const char* name = nullptr;
  int local_bytes = 0;
  without_disturbing_captures([&] {
    auto* const kernel = reinterpret_cast<CUkernel>(function);
    if (ask::cuFuncGetAttribute(&local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function) &&
        ask::cuFuncGetName(&name, function))
      return;
    if (device == nullptr || !ask::cuKernelGetName(&name, kernel)) return;
    ask::cuKernelGetAttribute(&local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel, device->ordinal);
  });
  record.label = name != nullptr ? intern_text(name) : 0;
  record.value = local_bytes;
}

[[gnu::noinline]] int launch_first_time(HookCall& call, CUfunction function) {
  Device* const device = current_device();
  trace::Operation record = operation(Action::Launch, number(function));
  return measure(call, record, device, Cost::Code, [&](trace::Reading& charge) {
    // After any other error the handle may not be one.
    if (record.outcome != trace::Outcome::Error) describe_kernel(record, function, device);
    if (record.value > kDefaultStackBytes) charge.cost = Cost::LocalMemory;
    charge.local_per_thread = record.value;
  });
}

void note_launch() {
  if (!kernels_may_be_running.load(std::memory_order_relaxed)) kernels_may_be_running = true;
}

constexpr auto launch = [](auto& call, CUfunction function, auto... /*configuration*/) {
  note_launch();
  return on_first_use(
      call, number(function), [&] { return launch_first_time(call, function); },
      [&] { record_late_failure(call, operation(Action::Launch, number(function))); });
};

constexpr auto launch_with_config = [](auto& call, const CUlaunchConfig* /*config*/, CUfunction function, auto... /*parameters*/) {
  return launch(call, function);
};

int launch_graph(HookCall& call, CUgraphExec graph, CUstream /*stream*/) {
  note_launch();
  return on_first_use(
      call, number(graph), [&] { return measure(call, Action::Launch, Cost::Graphs); },
      [&] { record_late_failure(call, operation(Action::Launch)); });
}

// Pools give memory back at a wait, and managed pages have moved by then.
constexpr auto wait = [](HookCall& call, auto... /*what_for*/) {
  const int result = call.forward();
  Device* const device = result == CUDA_SUCCESS ? current_device() : nullptr;
  if (device == nullptr) return result;
  const bool had_launched =
      kernels_may_be_running.load(std::memory_order_relaxed) && kernels_may_be_running.exchange(false);
  record_reserves(call.lane, *device);
  if (had_launched && has_managed_ranges()) read_if_affordable(call.lane, device);
  read_if_due(call.lane, ticks());
  return result;
};

}  // namespace

VRAMTRACE_HOT_CUDA_AND_PTSZ(cuLaunchKernel, launch);
VRAMTRACE_HOT_CUDA_AND_PTSZ(cuLaunchKernelEx, launch_with_config);
VRAMTRACE_CUDA_AND_PTSZ(cuLaunchCooperativeKernel, launch);
VRAMTRACE_CUDA_AND_PTSZ(cuGraphLaunch, launch_graph);

VRAMTRACE_CUDA(cuCtxSynchronize, wait);
VRAMTRACE_CUDA(cuCtxSynchronize_v2, wait);
VRAMTRACE_CUDA_AND_PTSZ(cuStreamSynchronize, wait);
VRAMTRACE_CUDA(cuEventSynchronize, wait);

}  // namespace vramtrace::interpose::cuda
