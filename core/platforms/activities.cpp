#include "core/platforms/activities.h"

#include <algorithm>
#include <array>

namespace vramtrace::platforms {
namespace {

// An empty field matches any frame.
struct ActivityFrame {
  std::string_view part_of_path;
  std::string_view function;
  Activity activity;
};

constexpr auto kActivityFrames = std::to_array<ActivityFrame>({
    {"/torch/optim/", "", Activity::Optimizer},
    {"", "forward", Activity::Forward},
    {"/torch/nn/modules/module.py", "_call_impl", Activity::Forward},
    {"/flax/linen/module.py", "apply", Activity::Forward},
    {"", "<listcomp>", Activity::Incidental},
    {"", "<dictcomp>", Activity::Incidental},
    {"/torch/nn/modules/", "__init__", Activity::Incidental},
    {"/torch/nn/modules/module.py", "_apply", Activity::Incidental},
    {"/torch/nn/modules/module.py", "load_state_dict", Activity::Incidental},
    {"/torch/nn/init.py", "", Activity::Incidental},
    {"/torch/serialization.py", "", Activity::Incidental},
    {"/torch/_dynamo/convert_frame.py", "", Activity::Incidental},
    {"/torch/_inductor/runtime/benchmarking.py", "", Activity::Incidental},
    {"/triton/testing.py", "", Activity::Incidental},
    {"/transformers/", "from_pretrained", Activity::Incidental},
    {"/flax/linen/module.py", "init", Activity::Incidental},
    {"/jax/_src/compiler.py", "", Activity::Incidental},
    {"/jax/_src/tree_util.py", "tree_map", Activity::Incidental},
});

}  // namespace

Activity activity_of_python_frame(std::string_view file, std::string_view function, Activity of_caller) {
  // From Python 3.11 on, a function's name may begin with that of its class.
  function.remove_prefix(function.rfind('.') + 1);
  const auto* const known = std::ranges::find_if(kActivityFrames, [&](const ActivityFrame& frame) {
    return (frame.function.empty() || frame.function == function) &&
           file.find(frame.part_of_path) != std::string_view::npos;
  });
  const Activity own = known != kActivityFrames.end() ? known->activity : Activity::Other;
  // What an optimizer calls outside its own package is a closure, which computes the loss.
  return of_caller == Activity::Optimizer ? own : std::max(own, of_caller);
}

Activity activity_of_worker(const model::NamedStack& stack) {
  for (const model::Frame* frame : stack.frames) {
    const std::string_view function = frame->function;
    if (function.starts_with("torch::autograd::Engine::")) return Activity::Backward;
    if (function.starts_with("xla::") && (function.find("Autotun") != std::string_view::npos ||
                                          function.starts_with("xla::gpu::GpuProfiler::")))
      return Activity::Incidental;
  }
  return Activity::Other;
}

}  // namespace vramtrace::platforms
