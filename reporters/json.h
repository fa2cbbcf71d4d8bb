#pragma once

#include <ostream>

#include "core/summary/summary.h"

namespace vramtrace::reporters {

void write_json(std::ostream& out, const summary::Summary& summary);

}  // namespace vramtrace::reporters
