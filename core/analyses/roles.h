// What each holder's tensors are for. The trace has the roles that PyTorch shows. The rest follow from the
// code that took the tensors, and from how long they lived.
#pragma once

#include <set>

#include "core/analyses/analysis.h"
#include "core/model/tensors.h"
#include "core/platforms/tensor_frames.h"

namespace vramtrace::analyses {

class Roles final : public Tracker {
 public:
  using Tracker::Tracker;

  void on(const Taking& event) {
    if (event.holder.kind != Kind::Tensor) return;
    // What a module takes is never the optimizer's, and most tensors are a module's.
    const bool is_optimizers =
        event.holder.nn_module == 0 && frames_of(event.holder.stack).part == platforms::StepPart::Optimizer;
    if (is_optimizers || !state_.in_this_step.empty()) [[unlikely]]
      follow_optimizer(event.allocation, is_optimizers);
  }
  void transfer(trace::Archive& archive) override;
  void finish() override;

  // It changes whenever a holder's role may have.
  size_t revision() const { return state_.optimizer_state.size(); }
  std::pair<trace::Role, Module> role_and_module(trace::DeviceId device, HolderId id) const;
  TensorGroup describe(trace::DeviceId device, HolderId id) const;  // It has no figures yet.
  // They are as asked for, and with their slack add up to the row of tensors.
  std::vector<TensorGroup> groups(trace::DeviceId device, const std::vector<Holding>& holdings) const;

 private:
  using Key = std::pair<trace::DeviceId, HolderId>;

  struct ByFrames {
    bool is_known = false;
    platforms::StepPart part = platforms::StepPart::Unknown;
    trace::Role role = trace::Role::Other;
  };

  const ByFrames& frames_of(trace::StackId stack) const {
    if (!by_frames_[stack].is_known) [[unlikely]]
      read_frames(stack);
    return by_frames_[stack];
  }
  void read_frames(trace::StackId stack) const;
  void follow_optimizer(Allocation allocation, bool is_optimizers);
  void end_optimizer_step();
  trace::Role role_of(trace::DeviceId device, HolderId id) const;

  struct State {
    uint32_t thread = 0;
    std::set<Key> in_this_step;
    std::set<Key> optimizer_state;  // These had memory left when a step of the optimizer was over.

    VRAMTRACE_MEMBERS(thread, in_this_step, optimizer_state)
  } state_;
  mutable std::vector<ByFrames> by_frames_{process_.definitions.stacks.size()};
};

}  // namespace vramtrace::analyses
