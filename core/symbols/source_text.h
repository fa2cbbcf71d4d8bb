#pragma once

#include <string>

#include "core/model/frame.h"

namespace vramtrace::symbols {

// The text of the user's innermost line, without its indentation. It is empty unless that is a line of
// Python, in a file that has not changed since `started_ns`, which is a time of the wall clock on `host`.
std::string source_text(const model::NamedStack& stack, const std::string& host, int64_t started_ns);

}  // namespace vramtrace::symbols
