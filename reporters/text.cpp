#include "reporters/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "reporters/chart.h"
#include "reporters/finding_list.h"
#include "reporters/printable.h"

namespace vramtrace::reporters {
namespace {

using model::Finding;
using model::Severity;

constexpr size_t kLineWidth = 110;
// A longer cell pushes its own row along, not the whole column.
constexpr size_t kWidestColumn = 60;

// Parameters of the terminal's "select graphic rendition".
constexpr std::string_view kBold = "1";
constexpr std::string_view kCyan = "36";
constexpr std::string_view colour_of(Severity severity) {
  return severity == Severity::Error ? "1;31" : severity == Severity::Warning ? "1;33" : "1;34";
}

std::string painted(const TextStyle& style, std::string_view colour, std::string_view raw) {
  return style.colour ? fmt::format("\x1b[{}m{}\x1b[0m", colour, printable(raw)) : printable(raw);
}

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

void write_wrapped(std::ostream& out, std::string_view indent, std::string_view raw) {
  const std::string text = printable(raw);
  std::string_view rest = text;
  for (std::string_view more; !rest.empty(); more = "  ") {
    const size_t room = kLineWidth - indent.size() - more.size();
    const size_t space = rest.size() <= room ? std::string_view::npos : rest.rfind(' ', room);
    const size_t end = space == std::string_view::npos || space < room / 2 ? rest.size() : space;
    out << indent << more << rest.substr(0, end) << '\n';
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
}

void write_finding(std::ostream& out, const Finding& finding, bool in_full, const TextStyle& style) {
  out << fmt::format(
      "\n{}: {} [{}]\n  at {}\n", painted(style, colour_of(finding.severity), name_of(finding.severity)),
      painted(style, kBold, finding.title), finding.kind, painted(style, kCyan, place_of(finding)));
  if (!in_full) return;
  if (!finding.source.empty()) out << "      " << printable(finding.source) << '\n';
  if (!finding.library_line.empty()) out << "  in " << printable(finding.library_line) << '\n';
  for (const std::string& line : finding.evidence) write_wrapped(out, "  ", line);
  write_wrapped(out, "  ", "To do: " + finding.advice);
}

void write_headline(std::ostream& out, const model::Summary& summary, const TextStyle& style) {
  const std::vector<std::string> lines = headline(summary);
  for (const std::string& line : lines)
    out << (&line == &lines.front() ? painted(style, kBold, line) : printable(line)) << '\n';
}

void write_chart(std::ostream& out, const model::Summary& summary, const TextStyle& style) {
  if (!summary.view) return;
  const model::View& view = *summary.view;
  const auto lines = chart_lines(view.timeline, summary.processes[view.process].devices[view.device].label);
  if (!lines.empty()) out << '\n';
  for (const std::string& line : lines) out << painted(style, kCyan, line) << '\n';
}

}  // namespace

void write_table(std::ostream& out, Table table, const TextStyle& style) {
  std::vector<size_t> widths;
  for (std::vector<std::string>& row : table.rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      if (width_of(row[column]) <= kWidestColumn)
        widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  out << '\n' << painted(style, kBold, table.title) << '\n';
  for (const std::vector<std::string>& row : table.rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - std::min(widths[column], width_of(row[column])), ' ');
      const bool is_number = column < table.number_columns;
      out << "  " << (is_number ? padding : "") << row[column]
          << (is_number || column + 1 == row.size() ? "" : padding);
    }
    out << '\n';
  }
}

void write_text(std::ostream& out, const model::Summary& summary, const TextStyle& style) {
  write_headline(out, summary, style);
  const FindingList list = list_findings(summary, style.most_rows);
  for (const Finding& finding : list.shown) write_finding(out, finding, true, style);
  if (!list.remark.empty()) out << '\n' << list.remark << '\n';
  write_chart(out, summary, style);
  for (const Table& table : ledger_tables(summary, style.most_rows, style.grouping))
    write_table(out, table, style);
  for (const Table& table : other_tables(summary, style.most_rows)) write_table(out, table, style);
  if (!summary.hints.empty()) out << '\n';
  for (const std::string& hint : summary.hints) write_wrapped(out, "", "Hint: " + hint);
}

void write_epilogue(std::ostream& out, const model::Summary& summary, const TextStyle& style) {
  constexpr size_t kMostFindings = 3;
  write_headline(out, summary, style);
  for (size_t index = 0; index < std::min(summary.findings.size(), kMostFindings); ++index) {
    const Finding& finding = summary.findings[index];
    if (finding.severity != Severity::Note)
      write_finding(out, finding, finding.severity == Severity::Error, style);
  }
  if (!summary.view || summary.view->when != model::When::Failure) return;
  for (const Table& table : ledger_tables(summary, style.most_rows, style.grouping))
    write_table(out, table, style);
}

}  // namespace vramtrace::reporters
