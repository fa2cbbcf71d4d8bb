#include "core/summary/site_table.h"

#include <algorithm>

namespace vramtrace::summary {
namespace {

auto size_of(const SiteFigures& figures) {
  return std::tuple(figures.weight(), figures.live_bytes, figures.allocated_bytes);
}

}  // namespace

SiteFigures figures_of(const Account& account, const Holder& holder, bool has_the_peak,
                       bool has_the_tensor_peak) {
  SiteFigures figures;
  if (!is_block(holder.kind)) {
    figures.allocations = holder.allocations;
    figures.allocated_bytes = holder.allocated_bytes;
  }
  if (is_requested(holder.kind)) {
    figures.bytes_at_peak = has_the_peak ? account.tally_at(Mark::Requested, holder).bytes : 0;
    figures.live_bytes = holder.live.bytes;
    figures.at_most_bytes = holder.highest;
  }
  if (is_tensor(holder.kind)) {
    figures.tensors = holder.allocations;
    figures.tensor_bytes_at_peak = has_the_tensor_peak ? account.tally_at(Mark::Tensors, holder).bytes : 0;
    figures.live_tensor_bytes = holder.live.bytes;
    figures.at_most_tensor_bytes = holder.highest;
  }
  return figures;
}

void SiteTable::add(const TracedProcess& traced, trace::DeviceId device, bool has_the_peak,
                    bool has_the_tensor_peak) {
  if (has_the_peak || has_the_tensor_peak) {
    for (auto& [key, line] : lines_) {
      if (has_the_peak) line.figures.bytes_at_peak = 0;
      if (has_the_tensor_peak) line.figures.tensor_bytes_at_peak = 0;
    }
  }
  // The largest holder comes first, so that a line shows its stack.
  const Account& account = traced.accounts()[device];
  std::vector<std::pair<SiteFigures, trace::StackId>> holders;
  for (const Holder& holder : account.holders()) {
    if (is_allocated(holder.kind))
      holders.emplace_back(figures_of(account, holder, has_the_peak, has_the_tensor_peak), holder.stack);
  }
  std::ranges::stable_sort(holders, std::greater{}, [](const auto& holder) { return size_of(holder.first); });
  std::map<SiteLine*, SiteFigures> here;
  for (const auto& [figures, stack] : holders) here[&line_for(traced, stack)].add(figures);
  for (const auto& [line, figures] : here) {
    const SiteFigures before = line->figures;
    line->figures.add(figures);
    // A peak is that of one process on one device.
    line->figures.at_most_bytes = std::max(before.at_most_bytes, figures.at_most_bytes);
    line->figures.at_most_tensor_bytes = std::max(before.at_most_tensor_bytes, figures.at_most_tensor_bytes);
  }
}

SiteLine& SiteTable::line_for(const TracedProcess& traced, trace::StackId stack) {
  const NamedStack& site = traced.site(stack);
  const auto [entry, added] = lines_.try_emplace({site.id, site.label}, SiteLine{site.label, site.owner});
  for (size_t depth = 0; added && depth < site.frames.size(); ++depth)
    entry->second.frames.push_back(*site.frames[depth]);
  return entry->second;
}

std::vector<Site> SiteTable::sorted() && {
  std::vector<Site> sites;
  for (auto& [key, line] : lines_) {
    if (sites.empty() || sites.back().id != key.first) sites.push_back({key.first});
    sites.back().figures.add(line.figures);
    sites.back().lines.push_back(std::move(line));
  }
  const auto size = [](const auto& entry) { return size_of(entry.figures); };
  for (Site& site : sites) std::ranges::stable_sort(site.lines, std::greater{}, size);
  std::ranges::stable_sort(sites, std::greater{}, size);
  return sites;
}

}  // namespace vramtrace::summary
