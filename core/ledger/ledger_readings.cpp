// Squares the ledger with what the driver reports.
#include <algorithm>

#include "core/ledger/ledger.h"

namespace vramtrace::ledger {
namespace {

std::optional<Kind> kind_for(trace::Cost cost) {
  switch (cost) {
    case trace::Cost::Context: return Kind::Context;
    case trace::Cost::Code: return Kind::Code;
    case trace::Cost::LocalMemory: return Kind::LocalMemory;
    case trace::Cost::Streams: return Kind::Streams;
    case trace::Cost::Graphs: return Kind::Graphs;
    default: return std::nullopt;
  }
}

}  // namespace

void Ledger::account_for(const trace::Reserve& reserve) {
  Account& account = state_.accounts[reserve.device];
  int64_t& level =
      reserve.layer == trace::Layer::Graph ? account.adjust().graph_reserve : account.adjust().pool_reserve;
  const bool falls = bounded(reserve.bytes) < level;
  if (falls) account.settle();
  level = bounded(reserve.bytes);
  if (!falls) account.rose(state_.now);
}

void Ledger::account_for(const trace::Reading& reading) {
  std::optional<int64_t> unexplained_before;
  if (reading.bracket != trace::Bracket::None) {
    const auto open = std::ranges::find(state_.brackets, state_.thread, &LedgerState::OpenBracket::thread);
    if (open != state_.brackets.end()) {
      if (reading.bracket == trace::Bracket::Closes && open->device == reading.device)
        unexplained_before = open->unexplained;
      state_.brackets.erase(open);
    }
  }
  if (!reading.has_footprint) return;

  Account& account = state_.accounts[reading.device];
  account.settle();
  Levels& levels = account.adjust();
  levels.measured = true;
  levels.estimate = reading.estimate;
  levels.managed_pages = levels.imported = 0;
  const int64_t gap = bounded(reading.footprint) - levels.explained();
  levels.managed_pages =
      std::min(bounded(reading.managed), reading.estimate ? std::max<int64_t>(gap, 0) : state_.managed);
  // Whether the driver counts imported memory for the importer depends on its kind and on its exporter.
  levels.imported =
      std::clamp<int64_t>(gap - levels.managed_pages, 0, std::max<int64_t>(levels[Kind::Imported], 0));
  levels.unexplained = gap - levels.managed_pages - levels.imported;

  if (unexplained_before) {
    charge(reading, levels.unexplained - *unexplained_before);
    // What overlapping calls took meanwhile has now been charged once.
    for (LedgerState::OpenBracket& other : state_.brackets) {
      if (other.device == reading.device) other.unexplained = levels.unexplained;
    }
  }
  if (reading.bracket == trace::Bracket::Opens)
    state_.brackets.push_back({state_.thread, reading.device, levels.unexplained});
  if (levels.footprint() > account.levels_at(Mark::Bucket).footprint() || unexplained_before)
    account.rose(state_.now);
}

void Ledger::charge(const trace::Reading& reading, int64_t bytes) {
  const std::optional<Kind> kind = kind_for(reading.cost);
  if (!kind) return;
  Account& account = state_.accounts[reading.device];
  if (bytes > 0) {
    Holder& held =
        account.holder(find_holder(reading.device, {.stack = reading.stack,
                                                    .kind = *kind,
                                                    .context = reading.context,
                                                    .kernel = reading.label,
                                                    .api = reading.api,
                                                    .local_per_thread = reading.local_per_thread}));
    account.adjust().unexplained -= bytes;
    account.take(held, {bytes, 1}, state_.now);
    held.allocated_bytes += bytes;
    ++held.allocations;
  }
  // The driver does not say whose memory an unload gave back, so the newest of its kind is taken to go first.
  for (auto id = static_cast<HolderId>(account.holders().size()); bytes < 0 && id-- > 0;) {
    Holder& held = account.holder(id);
    if (held.kind != *kind || held.live.bytes == 0) continue;
    const int64_t freed = std::min(-bytes, held.live.bytes);
    account.give_back(held, {freed, freed == held.live.bytes ? held.live.count : 0}, state_.now);
    account.adjust().unexplained += freed;
    bytes += freed;
  }
}

}  // namespace vramtrace::ledger
