#include "reporters/export/profile.h"

#include <unordered_map>

#include "core/summary/site_table.h"

namespace vramtrace::reporters {
namespace {

// Places in kValues.
constexpr size_t kPeak = 0;
constexpr size_t kTensorPeak = 4;

std::array<int64_t, kValues.size()> values_of(const summary::SiteFigures& figures) {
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

  void add(const findings::Subject& subject) {
    if (profile.program.empty()) profile.program = subject.definitions.process.program;
    frames_of_process_.clear();
    for (const ledger::Book& book : subject.books()) {
      const bool has_the_peak = takes_peak(kPeak, book.levels_at(ledger::Mark::Requested).requested());
      const bool has_the_tensor_peak =
          takes_peak(kTensorPeak, book.levels_at(ledger::Mark::Tensors).tensors());
      for (const ledger::Holder& holder : book.holders()) {
        if (ledger::is_measured(holder.use)) continue;
        profile.has_tensors |= ledger::is_tensor(holder.use);
        const symbols::Site& site = subject.sites.of(holder.stack);
        auto& sums = profile.samples[{stack_of(site), ledger::kUseNames[static_cast<size_t>(holder.use)],
                                      site.owner, site.id}];
        const auto values = values_of(summary::figures_of(book, holder, has_the_peak, has_the_tensor_peak));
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

  std::vector<uint32_t> stack_of(const symbols::Site& site) {
    std::vector<uint32_t> stack;
    for (const symbols::Frame* frame : site.frames) {
      if (own_frames_ && !frame->user) continue;
      const auto [entry, added] = frames_of_process_.try_emplace(frame);
      if (added) {
        const std::string label = symbols::describe(*frame);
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
  std::unordered_map<const symbols::Frame*, uint32_t> frames_of_process_;
  std::map<std::pair<std::string, std::string>, uint32_t> indices_;
};

}  // namespace

Profile make_profile(Job& job, bool own_frames) {
  ProfileBuilder builder(own_frames);
  job.for_each_process([&](summary::ReplayedProcess& process) {
    process.replay();
    builder.add(process.subject());
  });
  return std::move(builder.profile);
}

}  // namespace vramtrace::reporters
