// What a report says, in words and tables, before any format lays it out.
#pragma once

#include <string>
#include <vector>

#include "core/model/summary.h"
#include "core/units.h"

namespace vramtrace::reporters {

struct Table {
  std::string title;
  size_t number_columns = 1;  // The first columns hold numbers, and are aligned to the right.
  std::vector<std::vector<std::string>> rows;
};

// Says so where only the largest rows are shown.
std::string title_with_count(std::string_view title, size_t shown, size_t all);

// The answer: the peak against the card, then the program, then why the trace is incomplete.
std::vector<std::string> headline(const model::Summary& summary);

// Who held what at the report's instant. At most `most_rows` holders are listed, and the rest summed.
// Without a grouping, they are listed by role where that is known, and by line.
std::vector<Table> ledger_tables(const model::Summary& summary, size_t most_rows,
                                 std::optional<model::Grouping> grouping = {});

// What was live at the end, phases, plans, and the other processes and devices.
std::vector<Table> other_tables(const model::Summary& summary, size_t most_rows);

}  // namespace vramtrace::reporters
