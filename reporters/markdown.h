// GitHub's flavour of Markdown, for pull requests and job summaries.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "core/model/summary.h"
#include "reporters/sections.h"

namespace vramtrace::reporters {

// Renders as `printable(text)` in a paragraph, a heading, a list item or a table's cell.
std::string markdown_escaped(std::string_view text);

// A blank line, the title and the rows, all escaped. Columns beyond `headings` get a blank one.
void write_markdown(std::ostream& out, const Table& table, const std::vector<std::string>& headings = {});

void write_markdown(std::ostream& out, const model::Finding& finding);

void write_markdown(std::ostream& out, const model::Summary& summary, size_t most_rows,
                    std::optional<model::Grouping> grouping = {});

}  // namespace vramtrace::reporters
