// A call that blocks for long, only to say that there is no memory.
#include "core/findings/attempts.h"
#include "core/findings/findings.h"

namespace vramtrace::findings {
namespace {

struct Blocked {
  const ledger::Failure* worst = nullptr;
  uint64_t calls = 0;
  trace::Ticks time = 0;
};

Finding explain(const Subject& subject, const Blocked& blocked) {
  const trace::Call& call = blocked.worst->slowest.call;
  Finding finding = subject.finding("slow-failure", Severity::Warning, call.stack);
  finding.title = fmt::format("{} blocked for {} before it failed{}", subject.function_name(call.api),
                              subject.duration(call.duration),
                              call.bytes != 0 ? " to get " + format_bytes(call.bytes) : "");
  if (blocked.worst->memory == trace::Memory::Device) add_room(subject, blocked.worst->slowest, finding);
  if (blocked.calls > 1) {
    finding.evidence.push_back(fmt::format("{} failed here, and took {} together.",
                                           count_of(blocked.calls, "call"), subject.duration(blocked.time)));
  }
  add_never_freed(subject, call.stack, call.stack, finding);
  finding.advice = fmt::format(
      "Ask how much is free first ({}), and stay below it. Without changing the program, `vramtrace run "
      "--limit "
      "free` refuses at once a request for device memory that cannot fit.",
      how_to_ask_for_free_memory(subject, call.device));
  finding.cost_seconds = subject.seconds(blocked.time);
  finding.figures.insert({{"seconds", subject.seconds(call.duration)},
                          {"calls", blocked.calls},
                          {"total_seconds", finding.cost_seconds}});
  // A wait for nothing is lost outright, so it comes before findings about how memory is used.
  finding.weight = 2 * kExplainsAnother;
  return finding;
}

}  // namespace

void find_slow_failures(const Subject& subject, Findings& found) {
  std::map<uint32_t, Blocked> by_place;
  for (const ledger::Failure& failure : subject.replay.failures.all()) {
    // Making a context or a plan, or loading code, takes this long even when it succeeds.
    if (failure.slowest.call.bytes == 0 || (failure.plan && failure.call.api == failure.plan->api)) continue;
    Blocked& blocked = by_place[subject.replay.traits.place(failure.call.stack)];
    if (blocked.worst == nullptr || ledger::is_clearly_slower(failure.slowest, blocked.worst->slowest))
      blocked.worst = &failure;
    blocked.calls += failure.attempts;
    blocked.time += failure.in_failed_calls;
  }
  for (const auto& [place, blocked] : by_place) {
    if (subject.seconds(blocked.worst->slowest.call.duration) >= threshold::kSlowFailureSeconds)
      found.push_back(explain(subject, blocked));
  }
}

}  // namespace vramtrace::findings
