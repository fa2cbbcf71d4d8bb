// PyTorch failed although its unused cache, taken together, was large enough.
#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

bool has_expandable_segments(const Subject& subject) {
  return std::ranges::any_of(std::array{"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"},
                             [&](const char* name) {
                               std::string value = subject.setting(name).value_or("");
                               std::erase(value, ' ');
                               return value.find("expandable_segments:True") != std::string::npos;
                             });
}

}  // namespace

void find_fragmentation(const Subject& subject, Findings& found) {
  constexpr size_t kPinsShown = 3;
  for (const auto& [place, split] : subject.replay.patterns.fragments.by_place()) {
    const bool was_fatal =
        !subject.ending.is_clean() &&
        std::ranges::any_of(subject.replay.failures.all(), [&, at = place](const ledger::Failure& failure) {
          return failure.recovery == ledger::Recovery::None && subject.place(failure.call.stack) == at;
        });
    const int64_t request = ledger::bounded(split.call.bytes);
    Finding finding =
        subject.finding("fragmentation", was_fatal ? Severity::Error : Severity::Warning, split.call.stack);
    finding.title = fmt::format("PyTorch could not place a tensor of {} in {} of unused cache",
                                format_bytes(request), format_bytes(split.unused));
    if (split.largest_gap) {
      finding.evidence.push_back(fmt::format(
          "The largest free block was {}{}.", format_bytes(*split.largest_gap),
          *split.largest_gap >= request ? ", but it belongs to another stream or to a graph's pool" : ""));
    }
    std::vector<HolderLine> pins = subject.lines(split.call.device, split.pins, ledger::is_tensor);
    if (!pins.empty())
      finding.evidence.push_back(
          fmt::format("Segments of {} in all were mostly empty, and could not be given back because of:",
                      format_bytes(split.pinned)));
    pins.resize(std::min(pins.size(), kPinsShown));
    for (const HolderLine& line : pins) finding.evidence.push_back(fmt::format("  {}", describe(line)));
    // Where segments grow by mapping, the ledger has none by address, however that was switched on.
    finding.advice = split.largest_gap && !has_expandable_segments(subject)
                         ? "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or allocate long-lived "
                           "tensors before large temporary ones."
                         : "Expandable segments are on already. Allocate long-lived tensors before large "
                           "temporary ones, and use fewer streams and graph pools.";
    finding.cost_bytes = split.unused;
    finding.figures = {{"request_bytes", request}, {"unused_bytes", split.unused}};
    if (split.largest_gap) finding.figures["largest_block_bytes"] = static_cast<double>(*split.largest_gap);
    finding.weight = kCauseOfFailure;
    found.push_back(std::move(finding));
  }
}

}  // namespace vramtrace::findings
