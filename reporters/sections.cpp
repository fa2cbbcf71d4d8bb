#include "reporters/sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "reporters/job_sections.h"
#include "reporters/tensor_sections.h"

namespace vramtrace::reporters {
namespace {

using namespace model;  // NOLINT(google-build-using-namespace): this file is all about its types.

std::string peak_line(const Summary& summary) {
  const DeviceUse* highest = nullptr;
  const Process* owner = nullptr;
  for (const Process& process : summary.processes) {
    for (const DeviceUse& use : process.devices) {
      if (highest != nullptr && use.peak.footprint <= highest->peak.footprint) continue;
      highest = &use;
      owner = &process;
    }
  }
  if (highest == nullptr || highest->peak.footprint == 0) return "Peak: no device memory was used";
  const trace::Device& device = highest->device;
  std::string line = fmt::format("Peak: {}{}", highest->peak.estimate ? "about " : "",
                                 format_bytes(highest->peak.footprint));
  if (const int64_t card = highest->limit.value_or(device.capacity); card != 0) {
    line += fmt::format(" of {}{} ({})", highest->limit ? "a --limit of " : "", format_bytes(card),
                        format_percent(share(highest->peak.footprint, card)));
  }
  line += fmt::format(" on {}{}", highest->label, device.name.empty() ? "" : ", " + device.name);
  if (summary.processes.size() > 1) line += fmt::format(", in {}", name_of(*owner));
  return line;
}

std::string requests_line(const Totals& totals) {
  std::vector<std::string> parts{fmt::format("{} of device memory", format_bytes(totals.peak_device_bytes))};
  if (totals.peak_tensor_bytes != 0)
    parts.back() += fmt::format(" ({} of tensors)", format_bytes(totals.peak_tensor_bytes));
  if (totals.peak_managed_bytes != 0)
    parts.push_back(fmt::format("{} managed", format_bytes(totals.peak_managed_bytes)));
  if (totals.peak_pinned_bytes != 0)
    parts.push_back(fmt::format("{} pinned", format_bytes(totals.peak_pinned_bytes)));
  std::vector<std::string> causes;
  if (totals.refusals != 0) causes.push_back(format_count(totals.refusals) + " caused by --limit");
  if (totals.pool_failures != 0) causes.push_back(format_count(totals.pool_failures) + " inside a pool");
  if (totals.memory_failures != totals.failures)
    causes.push_back(format_count(totals.memory_failures + totals.pool_failures) + " for lack of memory");
  return fmt::format("Requested at most {}, in {} with {}{}", fmt::join(parts, ", "),
                     count_of(totals.allocations, "allocation"),
                     count_of(totals.failures + totals.pool_failures, "failure"),
                     causes.empty() ? "" : fmt::format(" ({})", fmt::join(causes, ", ")));
}

int64_t sum_of(const std::vector<HolderLine>& lines) {
  int64_t sum = 0;
  for (const HolderLine& line : lines) sum += line.bytes;
  return sum;
}

void add_library_lines(Table& table, const HolderLine& line, int64_t least_bytes) {
  constexpr size_t kMostShown = 4;
  std::vector<std::pair<int64_t, std::string>> parts;
  for (const auto& [label, bytes] : line.by_library_line) {
    if (bytes >= least_bytes) parts.emplace_back(bytes, label);
  }
  std::ranges::sort(parts, std::greater{});
  for (const auto& [bytes, label] : std::span(parts).first(std::min(parts.size(), kMostShown)))
    table.rows.push_back({"", fmt::format("  {} in {}", format_bytes(bytes), label)});
}

Table holder_table(std::string title, const std::vector<HolderLine>& lines, size_t most_rows,
                   bool with_library_lines = false) {
  Table table{std::move(title)};
  const size_t listed = lines.size() <= most_rows + 1 ? lines.size() : most_rows;
  int64_t rest = 0;
  const int64_t all = sum_of(lines);
  for (const HolderLine& line : std::span(lines).subspan(listed)) rest += line.bytes;
  for (const HolderLine& line : std::span(lines).first(listed)) {
    table.rows.push_back({format_bytes(line.bytes), line.label, contents_of(line)});
    if (with_library_lines) add_library_lines(table, line, all / 20);
  }
  if (listed < lines.size())
    table.rows.push_back({format_bytes(rest), count_of(lines.size() - listed, "other line")});
  return table;
}

std::string instant_name(const View& view) {
  const std::string time = format_seconds(view.ledger.time);
  switch (view.when) {
    case When::Peak: return fmt::format("at the peak ({})", time);
    case When::Need: return fmt::format("at its highest need ({})", time);
    case When::Failure: return fmt::format("at the failure ({})", time);
    case When::End: return "at the end";
    default: return fmt::format("at {}", time);
  }
}

Table rows_table(const Summary& summary) {
  const View& view = *summary.view;
  const Process& process = summary.processes[view.process];
  const Breakdown& ledger = view.ledger;
  Table table{fmt::format("{}{} {}: {}{}", process.devices[view.device].label,
                          summary.processes.size() > 1 ? " in " + name_of(process) : "", instant_name(view),
                          format_bytes(ledger.footprint),
                          ledger.estimate ? ", estimated from device-wide readings" : ""),
              2};
  for (size_t index = 0; index < kRows; ++index) {
    const auto row = static_cast<Row>(index);
    const int64_t bytes = ledger.rows[index];
    if (bytes == 0 && row != Row::Unexplained) continue;
    std::string name(kRowNames[index].title);
    if (row == Row::Allocations && !view.owners.empty()) {
      std::vector<std::string> owners;
      owners.reserve(view.owners.size());
      for (const auto& [owner, held] : view.owners)
        owners.push_back(view.owners.size() == 1 ? owner : fmt::format("{} {}", owner, format_bytes(held)));
      name += fmt::format(": {}", fmt::join(owners, ", "));
    }
    if (row == Row::ManagedPages) name += " (an estimate)";
    if (row == Row::Unexplained && !ledger.measured) {
      table.rows.push_back({"unknown", "", name + ": the driver gave no footprint"});
    } else {
      table.rows.push_back({format_bytes(bytes), format_percent(share(bytes, ledger.footprint)), name});
    }
  }
  return table;
}

Table surroundings_table(const View& view) {
  Table table{"Around it"};
  if (!view.neighbours.empty()) {
    table.rows.push_back(
        {format_bytes(held_by(view.neighbours)), "held on this GPU by " + describe(view.neighbours)});
  }
  if (!view.host) return table;
  const auto add = [&table](uint64_t bytes, std::string_view what, uint64_t of) {
    if (of != 0)
      table.rows.push_back({format_bytes(bytes), fmt::format("{}, of {}", what, format_bytes(of))});
  };
  add(view.host->available, "host memory available", view.host->total);
  add(view.host->cgroup_used, "used in the cgroup", view.host->cgroup_limit);
  add(view.host->address_space, "address space taken", view.host->address_space_limit);
  return table;
}

// Keeps the largest, in their own order.
template <class Item, class Size>
std::vector<Item> largest_of(std::vector<Item> items, size_t most, Size size) {
  if (items.size() <= most) return items;
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t index) { return size(items[index]); });
  order.resize(most);
  std::ranges::sort(order);
  std::vector<Item> kept;
  kept.reserve(most);
  for (const size_t index : order) kept.push_back(std::move(items[index]));
  return kept;
}

Table phases_table(const Summary& summary, size_t most_rows) {
  const auto shown = largest_of(summary.phases, most_rows, [](const Phase& phase) {
    return std::pair(phase.peak.tensors, phase.peak.footprint);
  });
  Table table{title_with_count("Phases, with their peaks", shown.size(), summary.phases.size())};
  for (const Phase& phase : shown) {
    table.rows.push_back(
        {format_bytes(phase.peak.footprint), phase.name,
         phase.peak.tensors != 0 ? format_bytes(phase.peak.tensors) + " of tensors"
                                 : format_bytes(phase.peak.requested) + " requested",
         fmt::format("{}, {}", count_of(phase.count, "time"), format_seconds(phase.seconds))});
  }
  return table;
}

Table plans_table(const Summary& summary, size_t most_rows) {
  const auto shown = largest_of(summary.fft_plans, most_rows,
                                [](const FftPlan& plan) { return std::pair(plan.result != 0, plan.bytes); });
  Table table{title_with_count("cuFFT plans", shown.size(), summary.fft_plans.size()), 2};
  for (const FftPlan& plan : shown) {
    table.rows.push_back(
        {plan.result != 0 ? "failed" : format_bytes(plan.bytes), format_seconds(plan.seconds),
         plan.name + (plan.count > 1 ? fmt::format(", {}", count_of(plan.count, "time")) : ""),
         plan.location});
  }
  return table;
}

Table devices_table(const Summary& summary, size_t most_rows) {
  std::vector<std::pair<const Process*, const DeviceUse*>> uses;
  for (const Process& process : summary.processes) {
    for (const DeviceUse& use : process.devices) {
      if (use.peak.footprint != 0) uses.emplace_back(&process, &use);
    }
  }
  if (uses.size() < 2) return {};
  const auto shown = largest_of(uses, most_rows, [](const auto& use) { return use.second->peak.footprint; });
  Table table{title_with_count("Peaks by process and device", shown.size(), uses.size())};
  for (const auto& [process, use] : shown)
    table.rows.push_back({format_bytes(use->peak.footprint), use->label, name_of(*process)});
  return table;
}

Table pools_table(const Summary& summary, size_t most_rows) {
  const auto shown =
      largest_of(summary.pools, most_rows, [](const PoolUse& pool) { return pool.peak_used_bytes; });
  Table table{title_with_count("Pools, with their peaks", shown.size(), summary.pools.size())};
  for (const PoolUse& pool : shown) {
    const Process& process = summary.processes[pool.process];
    const DeviceUse* const use = process.device_with_id(pool.device);
    table.rows.push_back({format_bytes(pool.peak_used_bytes),
                          fmt::format("used of {}", format_bytes(pool.peak_reserved_bytes)),
                          pool.name + (use != nullptr ? " on " + use->label : "") +
                              (summary.processes.size() > 1 ? " in " + name_of(process) : ""),
                          count_of(pool.allocations, "block") +
                              (pool.failures != 0 ? ", " + count_of(pool.failures, "failure") : "")});
  }
  return table;
}

std::vector<Table> without_empty(std::vector<Table> tables) {
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace

std::string title_with_count(std::string_view title, size_t shown, size_t all) {
  return shown == all ? std::string(title)
                      : fmt::format("{} (the largest {} of {})", title, shown, format_count(all));
}

std::vector<std::string> headline(const Summary& summary) {
  std::vector<std::string> lines{peak_line(summary), requests_line(summary.totals)};
  std::ranges::move(process_lines(summary), std::back_inserter(lines));
  for (const std::string& problem : summary.problems)
    lines.push_back(fmt::format("This trace is incomplete: {}", problem));
  return lines;
}

std::vector<Table> ledger_tables(const Summary& summary, size_t most_rows, std::optional<Grouping> grouping) {
  if (!summary.view) return {};
  const View& view = *summary.view;
  const bool by_roles = !grouping && has_roles(view.tensors);
  const bool by_lines = grouping.value_or(Grouping::Line) == Grouping::Line || view.tensors.empty();
  std::vector<Table> tables{
      view.ledger.footprint != 0 ? rows_table(summary) : Table{},
      by_roles || !by_lines
          ? tensors_table(view, grouping.value_or(Grouping::Role), grouping ? 2 * most_rows : most_rows)
          : Table{},
      by_roles ? largest_tensors_table(view, most_rows / 2) : Table{},
      by_lines ? holder_table("Held by", view.holders, by_roles ? most_rows / 2 : most_rows, true) : Table{},
      holder_table("Managed and pinned memory", view.host_visible, most_rows / 2),
      holder_table("Imported from other processes and APIs", view.imported, most_rows / 2),
      holder_table("Blocks in managed or unmapped memory", view.unbacked, most_rows / 2),
      surroundings_table(view)};
  const int64_t tensor_peak = sum_of(view.tensors_at_their_peak);
  if (view.when == When::Peak && tensor_peak > row(view.ledger.rows, Row::Tensors)) {
    tables.push_back(holder_table(fmt::format("Tensors at their own peak: {}", format_bytes(tensor_peak)),
                                  view.tensors_at_their_peak, most_rows / 2));
  }
  return without_empty(std::move(tables));
}

std::vector<Table> other_tables(const Summary& summary, size_t most_rows) {
  std::vector<Table> tables{device_totals_table(summary, most_rows), devices_table(summary, most_rows),
                            pools_table(summary, most_rows), phases_table(summary, most_rows),
                            plans_table(summary, most_rows)};
  if (summary.view && summary.view->when != When::End) {
    const std::vector<HolderLine>& live = summary.view->live_at_end;
    tables.push_back(
        holder_table(fmt::format("Live at the end: {}", format_bytes(sum_of(live))), live, most_rows / 2));
  }
  return without_empty(std::move(tables));
}

}  // namespace vramtrace::reporters
