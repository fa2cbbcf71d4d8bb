#include "core/ledger/phases.h"

namespace vramtrace::ledger {
namespace {

constexpr size_t kMostSpans = 256;

// Halves the spans at least, since only so many gaps can be wider than this one.
void join_close_spans(PhaseTotals& totals) {
  const std::vector<Span> spans = std::exchange(totals.spans, {});
  const Ticks gap = (spans.back().ended - spans.front().began) / (kMostSpans / 2);
  for (const Span& span : spans) {
    if (totals.spans.empty() || span.began - totals.spans.back().ended > gap) totals.spans.push_back(span);
    totals.spans.back().ended = span.ended;
  }
  totals.joined = true;
}

void close_span(PhaseTotals& totals, Ticks now) {
  totals.spans.back().ended = std::max(now, totals.spans.back().began);
  if (totals.spans.size() > kMostSpans) join_close_spans(totals);
}

}  // namespace

void Phases::on(const trace::Phase& phase, Ticks now) {
  Heights since_last_edge;
  for (Book& book : books_) since_last_edge.raise(book.take_heights());
  for (const auto& [name, count] : open_names_) by_name_[name].peak.raise(since_last_edge);

  if (const auto ended = open_.extract(phase.range)) {
    const Open& open = ended.mapped();
    by_name_[open.name].time += now - std::min(now, open.began);
    if (--open_names_[open.name] == 0) {
      open_names_.erase(open.name);
      close_span(by_name_[open.name], now);
    }
  }
  if (phase.name == 0) return;
  open_[phase.range] = {phase.name, phase.time};
  PhaseTotals& totals = by_name_[phase.name];
  if (open_names_[phase.name]++ == 0) {
    const Ticks began = totals.spans.empty() ? phase.time : std::max(phase.time, totals.spans.back().ended);
    totals.spans.push_back({began, began});
  }
  if (totals.count++ == 0) totals.first_began = phase.time;
}

void Phases::finish(Ticks now) {
  while (!open_.empty()) on({now, 0, open_.begin()->first}, now);
}

}  // namespace vramtrace::ledger
