// A program that finds out how much memory there is by asking for sizes until one fits.
#include <fmt/format.h>

#include "core/findings/attempts.h"
#include "core/findings/findings.h"

namespace vramtrace::findings {
namespace {

using ledger::Search;

bool blocked(const Subject& subject, const Search& search) {
  return subject.seconds(search.slowest) >= threshold::kSlowFailureSeconds;
}

// One quick failure and then a smaller request is how libraries fall back, and no search.
bool is_probing(const Subject& subject, const Search& search) {
  return search.failed_sizes > 1 || blocked(subject, search);
}

std::string sizes_tried(const Search& search) {
  std::vector<std::string> sizes;
  sizes.reserve(search.steps.size());
  for (const auto& [bytes, granted] : search.steps)
    sizes.push_back(format_bytes(bytes) + (granted ? " (granted)" : ""));
  return fmt::format("It tried {}{}.", fmt::join(sizes, ", "),
                     search.calls_in_loop > search.steps.size() ? " and more" : "");
}

Finding explain(const Subject& subject, const Search& search) {
  const double lost = subject.seconds(search.in_failed_calls);
  const bool costly =
      blocked(subject, search) || (lost >= threshold::kSlowCallWarningSeconds &&
                                   share(lost, subject.run_seconds()) >= threshold::kWarningShareOfRun);
  Finding finding =
      subject.finding("capacity-probing", costly ? Severity::Warning : Severity::Note, search.loop);
  finding.title = fmt::format("looking for a size that fits lost {} in {}", format_seconds(lost),
                              count_of(search.failures, "failed call"));
  finding.evidence.push_back(sizes_tried(search));
  if (search.largest_granted == 0) finding.evidence.emplace_back("No size was granted.");
  if (search.times > 1)
    finding.evidence.push_back(fmt::format("It searched {} here.", count_of(search.times, "time")));
  if (search.memory == trace::Memory::Device) add_room(subject, search.first, finding);
  add_never_freed(subject, search.first.call.stack, search.loop, finding);
  finding.advice = fmt::format(
      "Ask how much is free ({}) and allocate once, a little below that. Where the driver cannot tell, take "
      "the "
      "capacity less what the program holds.",
      how_to_ask_for_free_memory(subject, search.first.call.device));
  finding.cost_seconds = lost;
  finding.figures.insert({{"failed_calls", search.failures},
                          {"searches", search.times},
                          {"total_seconds", lost},
                          {"granted_bytes", search.largest_granted}});
  finding.weight = costly ? kExplainsAnother : 0;  // Next to the slow failures that it is made of.
  return finding;
}

}  // namespace

bool is_capacity_probing(const Subject& subject, const ledger::Failure& failure) {
  const auto& place = subject.replay.traits.place;
  const bool may_have_been_fatal =
      failure.recovery == ledger::Recovery::None && !failure.program_went_on && !subject.ending.is_clean();
  return std::ranges::any_of(subject.replay.failures.searches(), [&](const Search& search) {
    if (search.first.call.device != failure.call.device || !is_probing(subject, search)) return false;
    if (place(failure.call.stack) == place(search.loop)) return !may_have_been_fatal;
    return place(failure.call.stack) == place(search.first.call.stack);
  });
}

void find_capacity_probing(const Subject& subject, Findings& found) {
  for (const Search& search : subject.replay.failures.searches()) {
    if (is_probing(subject, search)) found.push_back(explain(subject, search));
  }
}

}  // namespace vramtrace::findings
