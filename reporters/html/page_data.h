#pragma once

#include <string>

#include "core/summary/histories.h"

namespace vramtrace::reporters {

// The JSON that page/data.js reads. Only the page of the same build reads it, so it is no interface.
std::string page_data(const summary::Summary& summary, const summary::Histories& histories);

}  // namespace vramtrace::reporters
