#include "reporters/markdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "reporters/finding_list.h"
#include "reporters/printable.h"

namespace vramtrace::reporters {
namespace {

bool is_markup(std::string_view before, char letter, std::string_view after) {
  if (std::string_view("\\`*_[]<>|~&#$").find(letter) != std::string_view::npos) return true;
  if (letter == ':') return after.starts_with("//");
  if (letter == '.' && before.ends_with("www")) return true;
  // What is left could only begin a list or a rule.
  if (letter == '-' || letter == '+') return before.find_first_not_of(' ') == std::string_view::npos;
  return (letter == '.' || letter == ')') && (after.empty() || after.front() == ' ') &&
         before.find_first_not_of(" 0123456789") == std::string_view::npos;
}

void write_row(std::ostream& out, const std::vector<std::string>& cells, size_t columns) {
  for (size_t column = 0; column < columns; ++column)
    out << "| " << (column < cells.size() ? markdown_escaped(cells[column]) : "") << ' ';
  out << "|\n";
}

}  // namespace

std::string markdown_escaped(std::string_view text) {
  const std::string harmless = printable(text);
  const std::string_view all = harmless;
  std::string result;
  for (size_t index = 0; index < all.size(); ++index) {
    if (is_markup(all.substr(0, index), all[index], all.substr(index + 1))) result += '\\';
    result += all[index];
    // No escape keeps "@name" from notifying someone, but an invisible joiner does.
    if (all[index] == '@') result += "&#8288;";
  }
  return result;
}

void write_markdown(std::ostream& out, const Table& table, const std::vector<std::string>& headings) {
  size_t columns = std::max<size_t>(headings.size(), 1);
  for (const std::vector<std::string>& row : table.rows) columns = std::max(columns, row.size());
  if (!table.title.empty()) out << "\n### " << markdown_escaped(table.title) << '\n';
  out << '\n';
  write_row(out, headings, columns);
  for (size_t column = 0; column < columns; ++column)
    out << (column < table.number_columns ? "| ---: " : "| --- ");
  out << "|\n";
  for (const std::vector<std::string>& row : table.rows) write_row(out, row, columns);
}

void write_markdown(std::ostream& out, const model::Finding& finding) {
  out << fmt::format("\n### {}: {} (`{}`)\n\nAt {}\n\n", name_of(finding.severity),
                     markdown_escaped(finding.title), finding.kind, markdown_escaped(place_of(finding)));
  if (!finding.source.empty()) out << "> " << markdown_escaped(finding.source) << "\n\n";
  if (!finding.library_line.empty()) out << "In " << markdown_escaped(finding.library_line) << "\n\n";
  for (const std::string& line : finding.evidence) out << "- " << markdown_escaped(line) << '\n';
  out << "\n**To do:** " << markdown_escaped(finding.advice) << '\n';
}

void write_markdown(std::ostream& out, const model::Summary& summary, size_t most_rows,
                    std::optional<model::Grouping> grouping) {
  const char* lead = "## ";
  for (const std::string& line : headline(summary))
    out << std::exchange(lead, "\n- ") << markdown_escaped(line) << '\n';
  const FindingList list = list_findings(summary, most_rows);
  for (const model::Finding& finding : list.shown) write_markdown(out, finding);
  if (!list.remark.empty()) out << '\n' << list.remark << '\n';
  for (const Table& table : ledger_tables(summary, most_rows, grouping)) write_markdown(out, table);
  for (const Table& table : other_tables(summary, most_rows)) write_markdown(out, table);
  for (const std::string& hint : summary.hints) out << "\n**Hint:** " << markdown_escaped(hint) << '\n';
}

}  // namespace vramtrace::reporters
