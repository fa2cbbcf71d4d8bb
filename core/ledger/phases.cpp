#include "core/ledger/phases.h"

namespace vramtrace::ledger {

void Phases::on(const trace::Phase& phase, Ticks now) {
  Heights since_last_edge;
  for (Book& book : books_) since_last_edge.raise(book.take_heights());
  for (const auto& [name, count] : open_names_) by_name_[name].peak.raise(since_last_edge);

  if (const auto ended = open_.extract(phase.range)) {
    const Open& open = ended.mapped();
    by_name_[open.name].time += now - std::min(now, open.began);
    if (--open_names_[open.name] == 0) open_names_.erase(open.name);
  }
  if (phase.name == 0) return;
  open_[phase.range] = {phase.name, phase.time};
  ++open_names_[phase.name];
  PhaseTotals& totals = by_name_[phase.name];
  if (totals.count++ == 0) totals.first_began = phase.time;
}

void Phases::finish(Ticks now) {
  while (!open_.empty()) on({now, 0, open_.begin()->first}, now);
}

}  // namespace vramtrace::ledger
