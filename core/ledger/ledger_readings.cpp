// Squares the ledger with what the driver reports.
#include <algorithm>

#include "core/ledger/ledger.h"

namespace vramtrace::ledger {
namespace {

std::optional<Use> use_for(trace::Cost cost) {
  switch (cost) {
    case trace::Cost::Context: return Use::Context;
    case trace::Cost::Code: return Use::Code;
    case trace::Cost::LocalMemory: return Use::LocalMemory;
    case trace::Cost::Streams: return Use::Streams;
    case trace::Cost::Graphs: return Use::Graphs;
    default: return std::nullopt;
  }
}

}  // namespace

void Ledger::on(const trace::Reserve& reserve) {
  Book& book = books_[reserve.device];
  int64_t& level =
      reserve.layer == trace::Layer::Graph ? book.adjust().graph_reserve : book.adjust().pool_reserve;
  const bool falls = bounded(reserve.bytes) < level;
  if (falls) book.settle();
  level = bounded(reserve.bytes);
  if (!falls) book.rose(now_);
}

void Ledger::on(const trace::Reading& reading) {
  std::optional<int64_t> unexplained_before;
  if (reading.bracket != trace::Bracket::None) {
    const auto open = std::ranges::find(brackets_, thread_, &OpenBracket::thread);
    if (open != brackets_.end()) {
      if (reading.bracket == trace::Bracket::Closes && open->device == reading.device)
        unexplained_before = open->unexplained;
      brackets_.erase(open);
    }
  }
  if (!reading.has_footprint) return;

  Book& book = books_[reading.device];
  book.settle();
  Levels& levels = book.adjust();
  levels.measured = true;
  levels.estimate = reading.estimate;
  levels.managed_pages = 0;
  const int64_t gap = bounded(reading.footprint) - levels.explained();
  levels.managed_pages =
      std::min(bounded(reading.managed), reading.estimate ? std::max<int64_t>(gap, 0) : managed_);
  levels.unexplained = gap - levels.managed_pages;

  if (unexplained_before) {
    charge(reading, levels.unexplained - *unexplained_before);
    // What overlapping calls took meanwhile has now been charged once.
    for (OpenBracket& other : brackets_) {
      if (other.device == reading.device) other.unexplained = levels.unexplained;
    }
  }
  if (reading.bracket == trace::Bracket::Opens)
    brackets_.push_back({thread_, reading.device, levels.unexplained});
  if (levels.footprint() > book.levels_at(Mark::Bucket).footprint() || unexplained_before) book.rose(now_);
}

void Ledger::charge(const trace::Reading& reading, int64_t bytes) {
  const std::optional<Use> use = use_for(reading.cost);
  if (!use) return;
  Book& book = books_[reading.device];
  if (bytes > 0) {
    Holder& holder = book.holder(find_holder(reading.device, {.stack = reading.stack,
                                                              .use = *use,
                                                              .context = reading.context,
                                                              .kernel = reading.label,
                                                              .api = reading.api,
                                                              .local_per_thread = reading.local_per_thread}));
    book.adjust().unexplained -= bytes;
    book.take(holder, {bytes, 1}, now_);
    holder.allocated_bytes += bytes;
    ++holder.allocations;
  }
  // The driver does not say whose memory an unload gave back, so the newest of its kind is taken to go first.
  for (auto id = static_cast<HolderId>(book.holders().size()); bytes < 0 && id-- > 0;) {
    Holder& holder = book.holder(id);
    if (holder.use != *use || holder.live.bytes == 0) continue;
    const int64_t freed = std::min(-bytes, holder.live.bytes);
    book.give_back(holder, {freed, freed == holder.live.bytes ? holder.live.count : 0}, now_);
    book.adjust().unexplained += freed;
    bytes += freed;
  }
}

}  // namespace vramtrace::ledger
