// A context on a GPU that the process never uses.
#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

bool is_used(const Subject& subject, trace::DeviceId device) {
  return subject.replay.patterns.launched_on[device] ||
         std::ranges::any_of(subject.books()[device].holders(), [](const ledger::Holder& holder) {
           return !ledger::is_measured(holder.use) && holder.use != ledger::Use::Pinned;
         });
}

}  // namespace

void find_idle_contexts(const Subject& subject, Findings& found) {
  std::optional<trace::DeviceId> used;
  for (trace::DeviceId device = 1; device < subject.books().size(); ++device) {
    if (is_used(subject, device)) used = device;
  }
  // Alone, a program that only opens a context may be asking about the GPU, or may have failed early.
  if (!used && (subject.definitions.process.rank.empty() || !subject.ending.is_clean())) return;

  for (trace::DeviceId device = 1; device < subject.books().size(); ++device) {
    for (const ledger::Holder& holder : subject.books()[device].holders()) {
      if (holder.use != ledger::Use::Context || holder.live.bytes == 0 || is_used(subject, device)) continue;
      Finding finding = subject.finding("idle-context", Severity::Warning, holder.stack);
      finding.title = fmt::format("a context on {} takes {} and is never used", subject.device_name(device),
                                  format_bytes(holder.live.bytes));
      finding.evidence.push_back(
          fmt::format("Nothing was allocated or launched there{}.",
                      used ? "; the process works on " + subject.device_name(*used) : ""));
      finding.advice =
          used ? "Choose the device before the first GPU call (cudaSetDevice, torch.cuda.set_device), or "
                 "show each process only its own with CUDA_VISIBLE_DEVICES."
               : "Keep this process off the GPU, for instance with an empty CUDA_VISIBLE_DEVICES.";
      finding.cost_bytes = holder.live.bytes;
      found.push_back(std::move(finding));
    }
  }
}

}  // namespace vramtrace::findings
