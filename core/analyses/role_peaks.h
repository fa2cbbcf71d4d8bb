// The highest level of each role and of each module with its children, for the gate.
#pragma once

#include "core/analyses/roles.h"

namespace vramtrace::analyses {

class RolePeaks final : public Tracker {
 public:
  // The name is a role's key, or a module's dotted name.
  struct Subject {
    trace::DeviceId device = 0;
    bool is_module = false;
    std::string name;
    int64_t peak = 0;

    VRAMTRACE_MEMBERS(device, is_module, name, peak)
  };

  explicit RolePeaks(TracedProcess& process) : Tracker(process), roles_(process.get<Roles>()) {}

  void on(const Taking& event) { change(event.allocation, event.holder, event.allocation.holder, 1); }
  void on(const GivingBack& event) { change(event.allocation, event.holder, event.allocation.holder, -1); }
  void on(const Moving& event) {
    change(event.allocation, event.from, event.allocation.holder, -1);
    change(event.allocation, event.to, event.to_id, 1);
  }
  void transfer(trace::Archive& archive) override { archive.transfer(subjects_); }
  void finish() override;

  // It is empty where the trace tells no roles.
  const std::vector<Subject>& subjects() const { return subjects_; }

 private:
  void change(Allocation allocation, const Holder& holder, HolderId id, int direction) {
    if (holder.kind != Kind::Tensor || !is_wanted()) return;
    if (counted_with_ != roles_.revision()) [[unlikely]]
      count_again();
    add(allocation.device, id, direction * allocation.asked_for());
  }
  bool is_wanted() const { return process_.options.with_gauges && process_.ledger.counts().roles_set != 0; }
  void add(trace::DeviceId device, HolderId id, int64_t bytes);
  void count_again();
  std::vector<uint32_t> subjects_of(trace::DeviceId device, HolderId id);

  const Roles& roles_;
  std::vector<Subject> subjects_;
  // These follow from the accounts and the subjects, so a checkpoint leaves them out.
  std::optional<size_t> counted_with_;
  std::vector<int64_t> levels_;  // By subject.
  std::map<std::tuple<trace::DeviceId, bool, std::string>, uint32_t> numbers_;
  std::vector<std::vector<std::vector<uint32_t>>> by_holder_;  // By device first.
};

}  // namespace vramtrace::analyses
