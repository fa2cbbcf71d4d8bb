#pragma once

#include <string>

#include "core/symbols/binary.h"

namespace vramtrace::symbols {

// Why the user's own frames in this binary lack names or lines, and what to do. Empty if they do not.
std::string hint_for(const LoadedBinary& loaded, Classifier& classifier);

}  // namespace vramtrace::symbols
