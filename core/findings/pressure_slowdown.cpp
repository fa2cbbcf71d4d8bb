// Allocations of like size that get slower as free memory falls.
#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

using Sample = ledger::Pressure::Sample;

template <class Field>
auto median(std::span<const Sample> samples, Field field) {
  std::vector<Sample> sorted(samples.begin(), samples.end());
  std::ranges::sort(sorted, {}, field);
  return sorted[(sorted.size() - 1) / 2].*field;
}

void examine(const Subject& subject, trace::StackId stack, trace::DeviceId device,
             std::vector<Sample> samples, Findings& found) {
  std::ranges::stable_sort(samples, {}, &Sample::taken_before);
  const auto free_at = [&](const Sample& sample) {
    return std::max<int64_t>(subject.capacity(device) - sample.taken_before, 0);
  };
  // The tight calls are the run of slow ones at the end; every one of them must be far slower than the rest.
  const trace::Ticks usual = median(std::span(samples).first((samples.size() + 2) / 3), &Sample::time);
  size_t first_tight = samples.size();
  while (first_tight > 0 && share(samples[first_tight - 1].time, usual) >= threshold::kPressureRatio)
    --first_tight;
  const std::span<const Sample> roomy = std::span(samples).first(first_tight);
  const std::span<const Sample> tight = std::span(samples).subspan(first_tight);
  if (roomy.empty() || tight.size() < 2) return;

  const int64_t roomy_free = free_at({.taken_before = median(roomy, &Sample::taken_before)});
  const int64_t tight_free = free_at({.taken_before = median(tight, &Sample::taken_before)});
  double lost = 0;
  for (const Sample& sample : tight) lost += subject.seconds(sample.time - usual);
  const int64_t bytes = median(tight, &Sample::bytes);
  const bool is_short = tight_free < std::max(subject.capacity(device) / 4, 2 * bytes);
  if (lost < threshold::kNotableSeconds || !is_short ||
      share(tight_free, roomy_free) > threshold::kPressureFreeShare)
    return;

  Finding finding = subject.finding("pressure-slowdown", subject.severity_of_time(lost), stack);
  const trace::Ticks slow = median(tight, &Sample::time);
  finding.title = fmt::format("allocating {} gets {:.0f} times slower as {} fills up", format_bytes(bytes),
                              share(slow, usual), subject.device_name(device));
  finding.evidence.push_back(fmt::format("With {} free it took {}; with {} free, {}. {} lost {}.",
                                         format_bytes(roomy_free), subject.duration(usual),
                                         format_bytes(tight_free), subject.duration(slow),
                                         count_of(tight.size(), "call"), format_seconds(lost)));
  const int64_t host_growth = median(tight, &Sample::host_resident) - median(roomy, &Sample::host_resident);
  if (host_growth >= threshold::kNotableBytes) {
    finding.evidence.push_back(
        fmt::format("The process's host memory had grown by {} by then, so the driver may be paging.",
                    format_bytes(host_growth)));
  }
  finding.advice =
      "Allocate this buffer once, while memory is plentiful, and reuse it; or use a pooled allocator.";
  finding.cost_seconds = lost;
  finding.figures = {{"roomy_free_bytes", roomy_free},
                     {"tight_free_bytes", tight_free},
                     {"roomy_seconds", subject.seconds(usual)},
                     {"tight_seconds", subject.seconds(slow)},
                     {"host_growth_bytes", host_growth}};
  finding.weight = kExplainsAnother;
  found.push_back(std::move(finding));
}

}  // namespace

void find_pressure_slowdowns(const Subject& subject, Findings& found) {
  std::map<std::tuple<uint32_t, trace::DeviceId, int>, std::pair<trace::StackId, std::vector<Sample>>>
      by_place;
  for (const auto& [key, samples] : subject.replay.patterns.pressure.samples()) {
    const auto [stack, device, size_class] = key;
    auto& [any_stack, merged] = by_place[{subject.place(stack), device, size_class}];
    any_stack = stack;
    merged.insert(merged.end(), samples.begin(), samples.end());
  }
  for (const auto& [key, group] : by_place)
    examine(subject, group.first, std::get<1>(key), group.second, found);
}

}  // namespace vramtrace::findings
