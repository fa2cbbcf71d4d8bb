#include <unordered_map>

#include "core/analyses/roles.h"
#include "core/replay/replayed_process.h"
#include "core/summary/exported_job.h"
#include "core/summary/site_table.h"

namespace vramtrace::summary {
namespace {

// Places in kValues.
constexpr size_t kPeak = 0;
constexpr size_t kTensorPeak = 4;

std::array<int64_t, kValues.size()> values_of(const SiteFigures& figures) {
  return {figures.bytes_at_peak,
          figures.live_bytes,
          static_cast<int64_t>(figures.allocated_bytes),
          static_cast<int64_t>(figures.allocations),
          figures.tensor_bytes_at_peak,
          figures.live_tensor_bytes,
          static_cast<int64_t>(figures.tensors)};
}

class ProfileBuilder {
 public:
  explicit ProfileBuilder(bool own_frames) : own_frames_(own_frames) {}

  void add(const TracedProcess& traced) {
    if (profile.program.empty()) profile.program = traced.definitions.process.program;
    frames_of_process_.clear();
    for (trace::DeviceId device = 0; device < traced.accounts().size(); ++device) {
      const Account& account = traced.accounts()[device];
      const bool has_the_peak = takes_peak(kPeak, account.levels_at(Mark::Requested).requested());
      const bool has_the_tensor_peak = takes_peak(kTensorPeak, account.levels_at(Mark::Tensors).tensors());
      for (HolderId id = 0; id < account.holders().size(); ++id) {
        const Holder& holder = account.holders()[id];
        if (!is_allocated(holder.kind)) continue;
        profile.has_tensors |= is_tensor(holder.kind);
        const NamedStack& site = traced.site(holder.stack);
        const TensorGroup what =
            is_tensor(holder.kind) ? traced.get<Roles>().describe(device, id) : TensorGroup();
        const std::string_view role = what.role != trace::Role::Other ? model::name_of(what.role).key : "";
        auto& sums = profile.samples[{stack_of(site), traits(holder.kind).key, site.owner, site.id, role,
                                      what.module.name}];
        const auto values = values_of(figures_of(account, holder, has_the_peak, has_the_tensor_peak));
        for (size_t value = 0; value < values.size(); ++value) sums[value] += values[value];
      }
    }
  }

  Profile profile;

 private:
  // A job's peak is that of one process on one device, so a higher one replaces what was there.
  bool takes_peak(size_t value, int64_t bytes) {
    if (bytes <= peaks_[value]) return false;
    peaks_[value] = bytes;
    for (auto& sample : profile.samples) sample.second[value] = 0;
    return true;
  }

  std::vector<uint32_t> stack_of(const NamedStack& site) {
    std::vector<uint32_t> stack;
    for (const Frame* frame : site.frames) {
      if (own_frames_ && !frame->user) continue;
      const auto [entry, added] = frames_of_process_.try_emplace(frame);
      if (added) {
        const std::string label = describe(*frame);
        entry->second = index_of({label, frame->function.empty() ? label : frame->function,
                                  frame->file.empty() ? frame->module : frame->file, frame->line});
      }
      stack.push_back(entry->second);
    }
    if (stack.empty()) stack.push_back(index_of({site.label, site.label}));
    return stack;
  }

  uint32_t index_of(Profile::Location location) {
    const auto [entry, added] =
        indices_.try_emplace({location.label, location.file}, profile.locations.size());
    if (added) profile.locations.push_back(std::move(location));
    return entry->second;
  }

  bool own_frames_;
  std::array<int64_t, kValues.size()> peaks_{};
  std::unordered_map<const Frame*, uint32_t> frames_of_process_;
  std::map<std::pair<std::string, std::string>, uint32_t> indices_;
};

}  // namespace

Profile ExportedJob::profile(bool own_frames) {
  ProfileBuilder builder(own_frames);
  for_each_file([&](replay::ReplayedProcess& process) {
    process.replay_all();
    builder.add(process.replay.process);
  });
  return std::move(builder.profile);
}

}  // namespace vramtrace::summary
