#include "core/ledger/phases.h"

namespace vramtrace::ledger {
namespace {

// For each name. A program with thousands of names gets fewer.
size_t most_spans(size_t names) { return std::clamp<size_t>(65536 / names, 4, 256); }

// Halves the spans at least, since only so many gaps can be wider than this one.
void join_close_spans(PhaseTotals& totals, size_t most) {
  const std::vector<Span> spans = std::exchange(totals.spans, {});
  const Ticks gap = (spans.back().ended - spans.front().began) / (most / 2);
  for (const Span& span : spans) {
    if (totals.spans.empty() || span.began - totals.spans.back().ended > gap) totals.spans.push_back(span);
    totals.spans.back().ended = span.ended;
  }
  totals.joined = true;
}

void close_span(PhaseTotals& totals, Ticks now, size_t most) {
  totals.spans.back().ended = std::max(now, totals.spans.back().began);
  if (totals.spans.size() > most) join_close_spans(totals, most);
}

}  // namespace

void Phases::on(const trace::Phase& phase, Ticks now) {
  Heights since_last_edge;
  for (Book& book : books_) since_last_edge.raise(book.take_heights());
  // A name that was opened earlier has seen all that a later one has.
  for (auto open = open_names_.rbegin(); open != open_names_.rend(); ++open) {
    const Heights before = open->peak;
    open->peak.raise(since_last_edge);
    if (open->peak == before) break;
  }

  if (const auto ended = open_.extract(phase.range)) {
    const Open& open = ended.mapped();
    by_name_[open.name].time += now - std::min(now, open.began);
    PhaseTotals& totals = by_name_[open.name];
    if (--totals.open == 0) {
      const auto name =
          std::ranges::find(open_names_.rbegin(), open_names_.rend(), open.name, &OpenName::name);
      totals.peak.raise(name->peak);
      open_names_.erase(std::next(name).base());
      close_span(totals, now, most_spans(by_name_.size()));
    }
  }
  if (phase.name == 0) return;
  open_[phase.range] = {phase.name, phase.time};
  PhaseTotals& totals = by_name_[phase.name];
  if (totals.open++ == 0) {
    open_names_.push_back({phase.name});
    const Ticks began = totals.spans.empty() ? phase.time : std::max(phase.time, totals.spans.back().ended);
    totals.spans.push_back({began, began});
  }
  if (totals.count++ == 0) totals.first_began = phase.time;
}

std::vector<trace::Phase> Phases::open() const {
  std::vector<trace::Phase> ranges;
  ranges.reserve(open_.size());
  for (const auto& [range, open] : open_) ranges.push_back({open.began, open.name, range});
  std::ranges::sort(ranges, {}, &trace::Phase::time);
  return ranges;
}

void Phases::finish(Ticks now) {
  while (!open_.empty()) on({now, 0, open_.begin()->first}, now);
}

}  // namespace vramtrace::ledger
