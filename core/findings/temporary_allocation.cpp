// Memory that is taken from the driver and given straight back: hidden in a library's call, or in a loop.
#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

using ledger::Holder;
using ledger::Use;

struct Temporaries {
  const Holder* largest = nullptr;
  uint64_t count = 0;
  trace::Ticks allocating = 0;
  trace::Ticks freeing = 0;
  trace::Ticks waiting = 0;
  bool hidden = false;
};

bool is_hidden(const Subject& subject, const Holder& holder) {
  if (is_in_temporary_buffer(subject, holder.stack)) return true;
  return subject.sites.of(holder.stack).owner == "Thrust" && holder.freed_by != 0 &&
         subject.place(holder.freed_by) == subject.place(holder.stack);
}

std::string advice_for(const std::string& owner, Use use, bool hidden) {
  if (hidden)
    return "Give Thrust an allocator that keeps its buffer: thrust::cuda::par(allocator), with a cached "
           "buffer or a pool behind it.";
  if (owner == "CuPy") return "Leave CuPy's memory pool on, and do not call free_all_blocks() in the loop.";
  if (use == Use::Allocation)
    return "Allocate it once and reuse it, or take it from a pool with cudaMallocAsync and a raised release "
           "threshold.";
  return "Allocate it once and reuse it.";
}

void report(const Subject& subject, const ledger::Book& book, const Temporaries& made, Findings& found) {
  const Holder& holder = *made.largest;
  const double seconds = subject.seconds(made.allocating + made.freeing - made.waiting);
  const bool is_large = made.hidden && holder.largest >= threshold::kNotableBytes;
  Severity severity = made.count >= threshold::kRepeats ? subject.severity_of_time(seconds) : Severity::Note;
  if (!is_large && severity == Severity::Note) return;
  const double share_of_peak = share(holder.largest, book.levels_at(ledger::Mark::Demand).demand());
  if (is_large && holder.largest >= threshold::kLargeBytes &&
      share_of_peak >= threshold::kTemporaryShareOfPeak)
    severity = Severity::Warning;

  const std::string& owner = subject.sites.of(holder.stack).owner;
  Finding finding = subject.finding("temporary-allocation", severity, holder.stack);
  finding.title = made.hidden ? fmt::format("{} takes a hidden temporary of {} in each call", owner,
                                            format_bytes(holder.largest))
                              : fmt::format("up to {} is allocated and freed {}",
                                            format_bytes(holder.largest), count_of(made.count, "time"));
  finding.evidence.push_back(fmt::format(
      "It was made {}. Allocating it took {} in all, and freeing it {}{}.", count_of(made.count, "time"),
      subject.duration(made.allocating), subject.duration(made.freeing),
      made.waiting * 2 > made.freeing ? ", mostly waiting for kernels" : ""));
  if (is_large)
    finding.evidence.push_back(
        fmt::format("It is {} of the most that the program had in use, and must be free at each call.",
                    format_percent(share_of_peak)));
  finding.advice = advice_for(owner, holder.use, made.hidden);
  finding.cost_bytes = is_large ? holder.largest : 0;
  finding.cost_seconds = seconds;
  finding.figures = {{"bytes", holder.largest},
                     {"count", made.count},
                     {"allocating_seconds", subject.seconds(made.allocating)},
                     {"freeing_seconds", subject.seconds(made.freeing)}};
  found.push_back(std::move(finding));
}

}  // namespace

bool is_in_temporary_buffer(const Subject& subject, trace::StackId stack) {
  for (const symbols::Frame* frame : subject.sites.of(stack).frames) {
    if (frame->user) break;
    if (frame->function.starts_with("thrust::") && frame->function.find("temporary") != std::string::npos)
      return true;
  }
  return false;
}

void find_temporary_allocations(const Subject& subject, Findings& found) {
  for (const ledger::Book& book : subject.books()) {
    std::map<uint32_t, Temporaries> by_place;
    for (const Holder& holder : book.holders()) {
      const bool from_driver =
          holder.use == Use::Allocation || holder.use == Use::Pinned || holder.use == Use::Managed;
      // What piles up before it is freed is not a temporary, and a plan's memory is the plan's business.
      if (!from_driver || holder.frees == 0 ||
          holder.spells * threshold::kTemporariesAtOnce < holder.allocations ||
          subject.sites.of(holder.stack).owner == "cuFFT")
        continue;
      Temporaries& made = by_place[subject.place(holder.stack)];
      if (made.largest == nullptr || holder.largest > made.largest->largest) {
        made.largest = &holder;
        made.hidden = is_hidden(subject, holder);
      }
      made.count = std::max(made.count, holder.frees);
      made.allocating += holder.allocating;
      made.freeing += holder.freeing;
      made.waiting += holder.waiting;
    }
    for (const auto& [place, made] : by_place) report(subject, book, made, found);
  }
}

}  // namespace vramtrace::findings
