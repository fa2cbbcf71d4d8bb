// XLA takes most of the card at once, whatever it needs.
#include "core/findings/findings.h"
#include "core/findings/shortage.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

std::string advice_for(const Subject& subject) {
  for (const char* name : {"XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"}) {
    if (const std::optional<std::string> value = subject.setting(name)) {
      return fmt::format("Lower {}, which is {}, or set XLA_PYTHON_CLIENT_PREALLOCATE=false.", name, *value);
    }
  }
  return "Set XLA_PYTHON_CLIENT_PREALLOCATE=false, or cap it with XLA_PYTHON_CLIENT_MEM_FRACTION.";
}

const ledger::Failure* starved_by(const Subject& subject, trace::DeviceId device, ledger::HolderId id) {
  for (const ledger::Failure& failure : subject.replay.failures.all()) {
    const auto held = std::ranges::find(failure.snapshot.holdings, id, &ledger::Holding::holder);
    if (failure.recovery == ledger::Recovery::None && failure.call.device == device &&
        held != failure.snapshot.holdings.end() && subject.sites.of(failure.call.stack).owner != "XLA" &&
        ledger::bounded(failure.call.bytes) <= held->tally.bytes + free_at(subject, failure)) {
      return &failure;
    }
  }
  return nullptr;
}

}  // namespace

void find_preallocation(const Subject& subject, Findings& found) {
  const std::string switched = subject.setting("XLA_PYTHON_CLIENT_PREALLOCATE").value_or("");
  if (switched == "false" || switched == "False" || switched == "0" ||
      subject.setting("XLA_PYTHON_CLIENT_ALLOCATOR") == "platform")
    return;
  for (trace::DeviceId device = 0; device < subject.books().size(); ++device) {
    const std::vector<ledger::Holder>& holders = subject.books()[device].holders();
    for (ledger::HolderId id = 0; id < holders.size(); ++id) {
      const double part = share(holders[id].largest, subject.capacity(device));
      if (holders[id].use != ledger::Use::Allocation || part < threshold::kPreallocationShareOfCard ||
          subject.sites.of(holders[id].stack).owner != "XLA")
        continue;
      const ledger::Failure* starved = starved_by(subject, device, id);
      const Severity severity = starved == nullptr          ? Severity::Note
                                : subject.ending.is_clean() ? Severity::Warning
                                                            : Severity::Error;
      Finding finding = subject.finding("preallocation", severity, holders[id].stack);
      finding.title = fmt::format("XLA takes {}, {} of {}, up front{}", format_bytes(holders[id].largest),
                                  format_percent(part), subject.device_name(device),
                                  starved != nullptr ? ", and leaves too little for the rest" : "");
      finding.evidence.emplace_back(
          "It takes that in one piece whatever it needs. What it does inside is not visible.");
      if (starved != nullptr) {
        const symbols::Site& site = subject.sites.of(starved->call.stack);
        finding.evidence.push_back(fmt::format("{} then could not get {} at {}.",
                                               site.owner == "program" ? "The program" : site.owner,
                                               format_bytes(starved->call.bytes), site.label));
        finding.weight = kCauseOfFailure;
      }
      finding.advice = (starved != nullptr ? "" : "This matters only if something else needs the GPU. ") +
                       advice_for(subject);
      finding.cost_bytes = holders[id].largest;
      finding.figures = {{"share", part}};
      found.push_back(std::move(finding));
    }
  }
}

}  // namespace vramtrace::findings
