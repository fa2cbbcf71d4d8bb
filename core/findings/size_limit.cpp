// One allocation larger than the device allows, however much is free.
#include "core/findings/findings.h"
#include "core/findings/shortage.h"

namespace vramtrace::findings {

void find_size_limits(const Subject& subject, Findings& found) {
  for (const ledger::Failure& failure : subject.replay.failures.all()) {
    if (failure.call.outcome != trace::Outcome::TooLarge) continue;
    const int64_t request = ledger::bounded(failure.call.bytes);
    const int64_t limit = ledger::bounded(subject.definitions.devices[failure.call.device].largest_request);
    const int64_t free = free_at(subject, failure);
    const bool handled = failure.recovery != ledger::Recovery::None || is_capacity_probing(subject, failure);
    const bool survived = failure.program_went_on && subject.ending.is_clean();
    Finding finding = subject.finding("size-limit",
                                      handled    ? Severity::Note
                                      : survived ? Severity::Warning
                                                 : Severity::Error,
                                      failure.call.stack);
    finding.title = fmt::format("{} refused {} as too large for one allocation on {}",
                                subject.function_name(failure.call.api), format_bytes(request),
                                subject.device_name(failure.call.device));
    finding.figures["request_bytes"] = static_cast<double>(request);
    if (limit != 0) {
      finding.evidence.push_back(fmt::format("The device's maxMemAllocSize is {}.", format_bytes(limit)));
      finding.figures["limit_bytes"] = static_cast<double>(limit);
    }
    if (failure.memory == trace::Memory::Device) {
      finding.evidence.push_back(
          fmt::format("{}{} was free.", failure.evidence.free ? "" : "At most ", format_bytes(free)));
    }
    if (failure.recovery != ledger::Recovery::None)
      finding.evidence.push_back(
          fmt::format("The program then got {}.", format_bytes(failure.granted_bytes)));
    finding.advice =
        failure.memory == trace::Memory::Device && request > free
            ? "Ask for less: it would not fit even with the limit lifted."
            : "Split the buffer, or lift the limit: set UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1 for SYCL, "
              "or pass a ze_relaxed_allocation_limits_exp_desc_t. Kernels that address over 4 GiB of one "
              "buffer need -ze-opt-greater-than-4GB-buffer-required.";
    finding.cost_bytes = request;
    found.push_back(std::move(finding));
  }
}

}  // namespace vramtrace::findings
