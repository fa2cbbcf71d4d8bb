#include "core/analyses/roles.h"

namespace vramtrace::analyses {

void Roles::read_frames(trace::StackId stack) const {
  const NamedStack& site = process_.site(stack);
  by_frames_[stack] = {true, platforms::step_part(site), platforms::role_by_frames(site)};
}

void Roles::follow_optimizer(Allocation allocation, bool is_optimizers) {
  if (is_optimizers) {
    state_.thread = process_.ledger.thread();
    state_.in_this_step.emplace(allocation.device, allocation.holder);
  } else if (state_.thread == process_.ledger.thread()) {
    end_optimizer_step();
  }
}

void Roles::end_optimizer_step() {
  for (const auto& [device, id] : std::exchange(state_.in_this_step, {})) {
    if (process_.accounts()[device].holders()[id].live.bytes != 0) state_.optimizer_state.emplace(device, id);
  }
}

// A run that died or is still going may be in the middle of a step.
void Roles::finish() {
  if (process_.ending.is_clean()) end_optimizer_step();
}

void Roles::transfer(trace::Archive& archive) {
  archive.transfer(state_);
  for (const auto& [device, id] : state_.in_this_step)
    archive.require(process_.ledger.has_holders(device, {{id}}));
}

trace::Role Roles::role_of(trace::DeviceId device, HolderId id) const {
  using trace::Role;
  const Holder& holder = process_.accounts()[device].holders()[id];
  const ByFrames& frames = frames_of(holder.stack);
  if (holder.role == Role::Parameter || holder.role == Role::Gradient) return holder.role;
  if (frames.role != Role::Other) return frames.role;
  if (holder.role != Role::Other) return holder.role;
  if (state_.optimizer_state.contains({device, id})) return Role::OptimizerState;
  // Without a module's name, the hooks that would have told an activation were not at work either.
  const bool is_told =
      frames.part == platforms::StepPart::Optimizer || holder.nn_module != 0 ||
      (frames.part == platforms::StepPart::Backward && process_.ledger.counts().roles_set != 0);
  return is_told ? Role::Temporary : Role::Other;
}

// A workspace serves every module.
std::pair<trace::Role, Module> Roles::role_and_module(trace::DeviceId device, HolderId id) const {
  const trace::Role role = role_of(device, id);
  const trace::StringId module =
      role != trace::Role::Workspace ? process_.accounts()[device].holders()[id].nn_module : 0;
  return {role, Module::named(process_.definitions.text(module))};
}

// It tells nothing which operator brought a parameter to the device.
TensorGroup Roles::describe(trace::DeviceId device, HolderId id) const {
  const Holder& holder = process_.accounts()[device].holders()[id];
  auto [role, module] = role_and_module(device, id);
  return {
      role, std::move(module),
      std::string(role != trace::Role::Parameter ? platforms::operator_of(process_.site(holder.stack)) : ""),
      process_.pool_name(holder.pool)};
}

std::vector<TensorGroup> Roles::groups(trace::DeviceId device, const std::vector<Holding>& holdings) const {
  std::vector<TensorGroup> found;
  for (const auto& [id, tally] : holdings) {
    if (traits(process_.accounts()[device].holders()[id].kind).row != Row::Tensors) continue;
    found.push_back(describe(device, id));
    found.back().tally = {tally.bytes - tally.slack, tally.count};
  }
  return found;
}

extern const Analysis kRoles{"roles 1", track<Roles>};

}  // namespace vramtrace::analyses
