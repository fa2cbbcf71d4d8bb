#pragma once

#include <ostream>

#include "core/summary/histories.h"

namespace vramtrace::reporters {

// One offline page. It takes the histories, because it shrinks them until the page is under 5 MB.
void write_html(std::ostream& out, const summary::Summary& summary, summary::Histories histories);

}  // namespace vramtrace::reporters
