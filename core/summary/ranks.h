#pragma once

#include "core/summary/summary.h"
#include "core/trace/launch.h"

namespace vramtrace::summary {

// One problem for each job that lacks ranks. A rank that `run` saw end without a GPU call is not lacking.
std::vector<std::string> missing_ranks(const std::vector<Process>& processes,
                                       const std::vector<trace::Launch>& launches);

}  // namespace vramtrace::summary
