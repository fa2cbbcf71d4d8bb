#pragma once

#include <vector>

#include "core/findings/finding.h"
#include "core/findings/subject.h"

namespace vramtrace::findings {

using Findings = std::vector<Finding>;

// Everything that one process's trace shows, worst first, with one finding of a kind for each line.
Findings find_all(const Subject& subject);

// One file each.
void find_out_of_memory(const Subject& subject, Findings& found);
void find_slow_calls(const Subject& subject, Findings& found);
void find_spikes(const Subject& subject, Findings& found);

}  // namespace vramtrace::findings
