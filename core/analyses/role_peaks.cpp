#include "core/analyses/role_peaks.h"

namespace vramtrace::analyses {

std::vector<uint32_t> RolePeaks::subjects_of(trace::DeviceId device, HolderId id) {
  constexpr size_t kDeepest = 64;
  std::vector<uint32_t> found;
  const auto add_subject = [&](bool is_module, const std::string& name) {
    const auto [entry, added] = numbers_.try_emplace({device, is_module, name}, subjects_.size());
    if (added) subjects_.push_back({device, is_module, name});
    found.push_back(entry->second);
  };
  const auto [role, module] = roles_.role_and_module(device, id);
  add_subject(false, std::string(model::name_of(role).key));
  for (size_t end = 0; end < module.name.size() && found.size() < kDeepest; ++end) {
    end = std::min(module.name.find('.', end), module.name.size());
    add_subject(true, module.name.substr(0, end));
  }
  levels_.resize(subjects_.size());
  return found;
}

void RolePeaks::add(trace::DeviceId device, HolderId id, int64_t bytes) {
  std::vector<std::vector<uint32_t>>& known = by_holder_[device];
  if (id >= known.size()) [[unlikely]]
    known.resize(id + 1);
  if (known[id].empty()) [[unlikely]]
    known[id] = subjects_of(device, id);
  for (const uint32_t number : known[id])
    subjects_[number].peak = std::max(subjects_[number].peak, levels_[number] += bytes);
}

void RolePeaks::count_again() {
  counted_with_ = roles_.revision();
  for (uint32_t number = numbers_.size(); number < subjects_.size(); ++number)
    numbers_[{subjects_[number].device, subjects_[number].is_module, subjects_[number].name}] = number;
  levels_.assign(subjects_.size(), 0);
  by_holder_.assign(process_.accounts().size(), {});
  for (trace::DeviceId device = 0; device < process_.accounts().size(); ++device) {
    for (HolderId id = 0; id < process_.accounts()[device].holders().size(); ++id) {
      const Holder& holder = process_.accounts()[device].holders()[id];
      if (holder.kind == Kind::Tensor && holder.live.bytes != 0)
        add(device, id, holder.live.bytes - holder.live.slack);
    }
  }
}

void RolePeaks::finish() {
  if (is_wanted()) count_again();
}

extern const Analysis kRolePeaks{"role-peaks 1", track<RolePeaks>};

}  // namespace vramtrace::analyses
