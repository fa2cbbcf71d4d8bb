// The tables that say what the tensors are.
#pragma once

#include "reporters/sections.h"

namespace vramtrace::reporters {

// Each row also says what most of it is: a role's modules, or else its roles.
Table tensors_table(const model::View& view, model::Grouping by, size_t most_rows);

// Of several that are alike, one is listed.
Table largest_tensors_table(const model::View& view, size_t most_rows);

}  // namespace vramtrace::reporters
