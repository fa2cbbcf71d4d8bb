#include "reporters/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "reporters/finding_list.h"
#include "reporters/printable.h"
#include "reporters/sections.h"

namespace vramtrace::reporters {
namespace {

using findings::Finding;
using findings::Severity;

constexpr size_t kLineWidth = 110;
// A longer cell pushes its own row along, not the whole column.
constexpr size_t kWidestColumn = 60;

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

void write_table(std::ostream& out, Table table) {
  std::vector<size_t> widths;
  for (std::vector<std::string>& row : table.rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      if (width_of(row[column]) <= kWidestColumn)
        widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  out << '\n' << printable(table.title) << '\n';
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

void write_finding(std::ostream& out, const Finding& finding, bool in_full) {
  out << '\n'
      << name_of(finding.severity) << ": " << printable(finding.title) << " [" << finding.kind << "]\n";
  out << "  at " << printable(place_of(finding)) << '\n';
  if (!in_full) return;
  for (const std::string& line : finding.evidence) write_wrapped(out, "  ", line);
  write_wrapped(out, "  ", "To do: " + finding.advice);
}

void write_headline(std::ostream& out, const summary::Summary& summary) {
  for (const std::string& line : headline(summary)) out << printable(line) << '\n';
}

}  // namespace

void write_text(std::ostream& out, const summary::Summary& summary, const TextStyle& style) {
  write_headline(out, summary);
  const size_t shown = std::min(summary.findings.size(), std::max<size_t>(style.most_rows / 2, 1));
  for (size_t index = 0; index < shown; ++index) write_finding(out, summary.findings[index], true);
  if (shown < summary.findings.size())
    out << "\nAnd " << count_of(summary.findings.size() - shown, "more finding") << ": add --all.\n";
  if (summary.findings.empty())
    out << "\nNo problems found" << (summary.complete() ? "" : " in what could be read") << ".\n";
  for (const Table& table : ledger_tables(summary, style.most_rows)) write_table(out, table);
  for (const Table& table : other_tables(summary, style.most_rows)) write_table(out, table);
  if (!summary.hints.empty()) out << '\n';
  for (const std::string& hint : summary.hints) write_wrapped(out, "", "Hint: " + hint);
}

void write_epilogue(std::ostream& out, const summary::Summary& summary, const TextStyle& style) {
  constexpr size_t kMostFindings = 3;
  write_headline(out, summary);
  for (size_t index = 0; index < std::min(summary.findings.size(), kMostFindings); ++index) {
    const Finding& finding = summary.findings[index];
    if (finding.severity != Severity::Note) write_finding(out, finding, finding.severity == Severity::Error);
  }
  if (!summary.view || summary.view->when != summary::When::Failure) return;
  for (const Table& table : ledger_tables(summary, style.most_rows)) write_table(out, table);
}

}  // namespace vramtrace::reporters
