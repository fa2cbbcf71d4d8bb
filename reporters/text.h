#pragma once

#include <ostream>

#include "core/model/summary.h"
#include "reporters/sections.h"

namespace vramtrace::reporters {

struct TextStyle {
  size_t most_rows = 8;  // In each table. Findings get half as many.
  bool colour = false;
  std::optional<model::Grouping> grouping = std::nullopt;
};

void write_table(std::ostream& out, Table table, const TextStyle& style);

void write_text(std::ostream& out, const model::Summary& summary, const TextStyle& style);

// What `run` says when the program has ended: the peak and the worst findings, and after a failure the
// ledger.
void write_epilogue(std::ostream& out, const model::Summary& summary, const TextStyle& style);

}  // namespace vramtrace::reporters
