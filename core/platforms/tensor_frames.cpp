#include "core/platforms/tensor_frames.h"

#include <algorithm>
#include <array>

#include "core/platforms/platforms.h"

namespace vramtrace::platforms {
namespace {

using model::Frame;
using trace::Role;

struct RoleRule {
  std::string_view file;      // It is part of the file's path.
  std::string_view function;  // The function's name begins with it.
  Role role;
};

// The innermost frame that has a rule decides.
constexpr std::array<RoleRule, 17> kRoleRules{{
    {"/torch/nn/modules/module.py", "_apply", Role::Parameter},
    {"/torch/nn/modules/", "__init__", Role::Parameter},
    {"/torch/nn/parameter.py", "__deepcopy__", Role::Parameter},
    {"/accelerate/utils/modeling.py", "set_module_tensor_to_device", Role::Parameter},
    {"/fsdp/_fully_shard/_fsdp_param.py", "", Role::Parameter},
    {"/fsdp/_fully_shard/_fsdp_init.py", "", Role::Parameter},
    {"/fsdp/_fully_shard/_fsdp_collectives.py", "foreach_all_gather", Role::Parameter},
    {"/fsdp/_fully_shard/_fsdp_collectives.py", "foreach_reduce", Role::Gradient},
    {"/torch/optim/", "_init_group", Role::OptimizerState},
    {"/torch/optim/optimizer.py", "load_state_dict", Role::OptimizerState},
    {"/transformers/cache_utils.py", "", Role::KvCache},
    {"/vllm/", "_allocate_kv_cache", Role::KvCache},
    {"", "c10d::Reducer::initialize_buckets", Role::Workspace},
    {"/torch/nn/parallel/distributed.py", "_ddp_init_helper", Role::Workspace},
    {"/torch/utils/data/", "", Role::Input},
    {"/accelerate/data_loader.py", "", Role::Input},
    {"/transformers/trainer.py", "_prepare_input", Role::Input},
}};

bool is_in(const Frame* frame, std::string_view path) { return frame->file.find(path) != std::string::npos; }

// Every optimizer's step runs inside one wrapper. So may a closure, whose code lies in yet another file.
bool is_optimizers(const std::vector<const Frame*>& frames) {
  const std::string* own_file = nullptr;
  std::string_view outermost = "step";
  for (const Frame* frame : frames) {
    if (frame->function == "wrapper" && is_in(frame, "/torch/optim/optimizer.py")) return outermost == "step";
    if (!frame->python || is_in(frame, "/torch/")) continue;
    if (own_file != nullptr && *own_file != frame->file) return false;
    own_file = &frame->file;
    outermost = frame->function;
  }
  return false;
}

}  // namespace

StepPart step_part(const model::NamedStack& stack) {
  if (main_thread_waits_for(stack)) return StepPart::Backward;
  if (std::ranges::any_of(stack.frames,
                          [](const Frame* frame) { return frame->function == "_wrapped_call_impl"; }))
    return StepPart::Forward;
  return is_optimizers(stack.frames) ? StepPart::Optimizer : StepPart::Unknown;
}

Role role_by_frames(const model::NamedStack& stack) {
  if (stack.is_workspace) return Role::Workspace;
  for (const Frame* frame : stack.frames) {
    // A module that such code calls makes tensors of every kind.
    if (frame->function == "_wrapped_call_impl") break;
    for (const RoleRule& rule : kRoleRules) {
      if (frame->function.starts_with(rule.function) && is_in(frame, rule.file)) return rule.role;
    }
  }
  return Role::Other;
}

// Operators call each other, and the outermost one is what Python or the backward pass called.
std::string_view operator_of(const model::NamedStack& stack) {
  constexpr std::string_view kPrefix = "at::_ops::";
  std::string_view name = stack.compiled_function;
  for (const Frame* frame : stack.frames) {
    if (frame->python && !name.empty()) break;
    if (const std::string_view node = backward_node(frame->function); !node.empty()) name = node;
    if (!frame->function.starts_with(kPrefix)) continue;
    name = std::string_view(frame->function).substr(kPrefix.size());
    name = name.substr(0, name.find(':'));
    // An overload's name follows an underscore, and mostly names the type of an argument.
    for (const std::string_view overload : {"_Tensor", "_Scalar", "_memory_format", "_dtype", "_int", "_dim"})
      name = name.substr(0, name.find(overload, 1));
  }
  return name;
}

}  // namespace vramtrace::platforms
