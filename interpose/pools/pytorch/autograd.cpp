// What autograd tells: which tensors are saved for the backward pass, which are gradients, and to which
// module and which call of the program each part of that pass belongs.
#include "interpose/base/watch_throws.h"
#include "interpose/pools/pytorch/tensors.h"

namespace vramtrace::interpose::pools::pytorch {
namespace {

using Save = void(void*, const Tensor* const*, bool, bool);
constexpr auto save = [](const Entry& entry, Save* real, void* saved, const Tensor* const* tensor,
                         bool is_output, bool is_in_place) {
  report_role(entry.frame, *tensor, {.role = trace::Role::Activation});
  real(saved, tensor, is_output, is_in_place);
};

// AccumulateGrad first asks its parameter where the gradient goes.
struct Accumulation {
  bool is_running = false;
  const Tensor* parameter = nullptr;
  const Tensor* const* gradient = nullptr;
};
constinit thread_local Accumulation accumulation;

using GradientOf = uintptr_t(const Tensor*);
uintptr_t gradient_of(const Entry& /*entry*/, GradientOf* real, const Tensor* tensor) {
  const uintptr_t place = real(tensor);
  if (accumulation.is_running) accumulation = {false, tensor, reinterpret_cast<const Tensor* const*>(place)};
  return place;
}

using Accumulate = uintptr_t(void*, void*, void*);
uintptr_t accumulate(const Entry& entry, Accumulate* real, void* result, void* node, void* gradients) {
  accumulation = {.is_running = true};
  const uintptr_t returned = real(result, node, gradients);
  // A hook that ran another backward pass meanwhile has emptied this.
  if (const Accumulation done = std::exchange(accumulation, {}); done.gradient != nullptr)
    report_role(entry.frame, *done.gradient,
                {.role = trace::Role::Gradient, .parameter = number(block_of(done.parameter))});
  return returned;
}

// Each thread numbers the nodes that it makes. Those of one thread are remembered: the last to call backward.
struct Nodes {
  static constexpr int kIdBits = 20;

  std::atomic<const void*> thread{nullptr};
  std::array<std::atomic<uint64_t>, 65536>
      modules{};  // By a node's number. Each has one more than that, above the id.

  trace::StringId module_of(uint64_t number) const {
    const uint64_t entry = modules[number % modules.size()].load(std::memory_order_relaxed);
    return entry >> kIdBits == number + 1 ? entry % (1 << kIdBits) : 0;
  }
};

using NextNumber = uint64_t();
uint64_t number_node(const Entry& /*entry*/, NextNumber* real) {
  const uint64_t number = real();
  const trace::StringId module = is_in_use() ? running_module() : 0;
  if (module == 0) return number;
  auto& nodes = per_process<Nodes>();
  if (nodes.thread.load(std::memory_order_relaxed) == nullptr) nodes.thread = &this_thread;
  if (nodes.thread.load(std::memory_order_relaxed) == &this_thread)
    nodes.modules[number % nodes.modules.size()].store((number + 1) << Nodes::kIdBits | module,
                                                       std::memory_order_relaxed);
  return number;
}

// The number follows a count of references, or in older releases a weak pointer.
uint64_t number_of(const uint64_t* node) {
  constexpr uint64_t kMostNodes = uint64_t{1} << 40;
  return node[2] < kMostNodes || node[2] == UINT64_MAX ? node[2] : node[3];
}

// The number of threads that are in backward() in the upper bits, and the sum of their calls below.
constexpr uint64_t kOneBackward = uint64_t{1} << 48;
struct Backwards {
  std::atomic<uint64_t> sum{0};
};
constinit thread_local bool is_in_a_node = false;
constinit thread_local bool has_called_backward = false;

using Execute = uintptr_t(void*, void*, void*, void*, bool, bool, bool, void*, uint64_t);
// Newer releases have a ninth argument. For older ones, that word of the caller's stack is passed on unread.
uintptr_t run_backward(const Entry& entry, Execute* real, void* result, void* engine, void* roots,
                       void* inputs, bool keeps_graph, bool makes_graph, bool accumulates, void* outputs,
                       uint64_t more) {
  uintptr_t returned = 0;
  const auto run = [&] {
    returned = real(result, engine, roots, inputs, keeps_graph, makes_graph, accumulates, outputs, more);
  };
  if (!is_in_use() || is_in_a_node) {
    run();
    return returned;
  }
  if (auto& nodes = per_process<Nodes>(); nodes.thread.exchange(&this_thread) != &this_thread) {
    for (std::atomic<uint64_t>& module : nodes.modules) module.store(0, std::memory_order_relaxed);
  }
  const uint64_t share = kOneBackward + running_call(entry.frame);
  const auto end = [share] {
    per_process<Backwards>().sum -= share;
    has_called_backward = false;
  };
  per_process<Backwards>().sum += share;
  has_called_backward = true;
  watch_throws(run, end);
  end();
  return returned;
}

using Evaluate = void(void*, void*, const uint64_t*, void*, void*);
void evaluate(const Entry& /*entry*/, Evaluate* real, void* engine, void* task, const uint64_t* node,
              void* inputs, void* queue) {
  const auto run = [=] { real(engine, task, node, inputs, queue); };
  // The nodes of a backward pass within a node were numbered by this thread, and belong to that node.
  if (!is_in_use() || is_in_a_node) return run();
  const uint64_t sum = per_process<Backwards>().sum;
  if (sum / kOneBackward == 1) {
    module_in_backward = per_process<Nodes>().module_of(number_of(node));
    if (!has_called_backward) this_thread.working_for = static_cast<trace::StackId>(sum);
  }
  const auto end = [] {
    is_in_a_node = false;
    module_in_backward = this_thread.working_for = 0;
  };
  is_in_a_node = true;
  watch_throws(run, end);
  end();
}

}  // namespace

VRAMTRACE_HOOK_WITH(FlatThunks, kTorchCpu, _ZN5torch8autograd13SavedVariableC1ERKN2at6TensorEbb, Save, save);
VRAMTRACE_RAW_HOOK(kTorch, _ZN3c1010TensorImpl12mutable_gradEv, GradientOf, gradient_of);
VRAMTRACE_RAW_HOOK(kTorchCpu, _ZN5torch8autograd14AccumulateGrad5applyEOSt6vectorIN2at6TensorESaIS4_EE,
                   Accumulate, accumulate);
VRAMTRACE_RAW_HOOK(kTorchCpu, _ZN2at15sequence_number17get_and_incrementEv, NextNumber, number_node);
VRAMTRACE_RAW_HOOK(
    kTorchCpu,
    _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_, Execute,
    run_backward);
VRAMTRACE_RAW_HOOK(
    kTorchCpu,
    _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_b,
    Execute, run_backward);
VRAMTRACE_RAW_HOOK(
    kTorchCpu,
    _ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERNS0_11InputBufferERKS2_INS0_10ReadyQueueEE,
    Evaluate, evaluate);

}  // namespace vramtrace::interpose::pools::pytorch
