#include "reporters/live.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporters/printable.h"

namespace vramtrace::reporters {
namespace {

using model::LiveJob;
using model::LiveProcess;

struct LiveRow {
  const LiveProcess* process;
  const model::View* view;

  const model::DeviceUse& use() const { return process->process.devices[view->device]; }
};

std::vector<LiveRow> rows_of(const LiveJob& job) {
  std::vector<LiveRow> rows;
  for (const LiveProcess& process : job.processes) {
    for (const model::View& view : process.views) rows.push_back({&process, &view});
  }
  return rows;
}

std::string state_of(const LiveProcess& process) {
  const model::Ending& ending = process.process.ending;
  if (ending.signal) return fmt::format("signal {}", *ending.signal);
  if (ending.exit_code) return fmt::format("exit {}", *ending.exit_code);
  return process.has_ended ? "ended" : ending.may_be_running ? "running" : "no end seen";
}

Table process_table(const std::vector<LiveRow>& rows, size_t chosen, size_t most_rows) {
  const size_t count = std::min(rows.size(), most_rows);
  const size_t first = std::min(chosen - std::min(chosen, count / 2), rows.size() - count);
  Table table{count == rows.size()
                  ? "Footprints"
                  : fmt::format("Footprints {} to {} of {}", first + 1, first + count, rows.size()),
              4,
              {{"", "latest", "peak", "failures", "device", "state", "process"}}};
  for (size_t index = first; index < first + count; ++index) {
    const LiveProcess* const process = rows[index].process;
    const model::DeviceUse& use = rows[index].use();
    const trace::Process& identity = process->process.identity;
    const auto size = [](const model::Breakdown& ledger) {
      return (ledger.estimate ? "~" : "") + format_bytes(ledger.footprint);
    };
    table.rows.push_back({index == chosen ? ">" : "", size(use.end), size(use.peak),
                          format_count(process->failures), use.label, state_of(*process),
                          fmt::format("{}{} {}", identity.rank.empty() ? "" : "rank " + identity.rank + ", ",
                                      fmt::format("pid {},", identity.pid), identity.program)});
  }
  return table;
}

Table findings_table(const LiveRow& row, size_t most_rows) {
  Table table{"Findings", 0};
  for (const model::Finding& finding : row.process->findings) {
    if (table.rows.size() < most_rows && (finding.device == 0 || finding.device == row.use().device.id))
      table.rows.push_back({name_of(finding.severity),
                            fmt::format("{} [{}], at {}", finding.title, finding.kind, finding.location)});
  }
  return table;
}

}  // namespace

size_t write_live(std::ostream& out, const LiveJob& job, std::optional<size_t> chosen, size_t height,
                  const TextStyle& style) {
  out << printable(job.status) << '\n';
  for (const std::string& problem : job.problems) out << "Incomplete: " << printable(problem) << '\n';
  const std::vector<LiveRow> rows = rows_of(job);
  if (rows.empty()) {
    out << "\nNo device memory has been used.\n";
    return 0;
  }
  const auto fullest = std::ranges::max_element(rows, {}, [](const LiveRow& row) {
    return std::pair(!row.process->has_ended, row.use().end.footprint);
  });
  const size_t shown = std::min<size_t>(chosen.value_or(fullest - rows.begin()), rows.size() - 1);
  const Table processes = process_table(rows, shown, std::max<size_t>(height / 5, 1));
  write_table(out, processes, style);

  const Table findings = findings_table(rows[shown], std::max<size_t>(height / 12, 1));
  if (!findings.rows.empty()) write_table(out, findings, style);

  const model::Summary summary{.processes = {rows[shown].process->process}, .view = *rows[shown].view};
  const auto lines_with = [&](size_t most_rows) {
    size_t lines = 1 + job.problems.size() + 2 + processes.rows.size();
    if (!findings.rows.empty()) lines += 2 + findings.rows.size();
    for (const Table& table : ledger_tables(summary, most_rows)) lines += 2 + table.rows.size();
    return lines;
  };
  size_t most_rows = std::min(height, style.most_rows);
  while (most_rows > 2 && lines_with(most_rows) > height) --most_rows;
  for (const Table& table : ledger_tables(summary, most_rows)) write_table(out, table, style);
  return shown;
}

}  // namespace vramtrace::reporters
