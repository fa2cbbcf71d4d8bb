#pragma once

namespace vramtrace::interpose::nvtx {

// NVTX reports only to the library that a variable names. If none is named, this names us.
void ask_for_ranges();

}  // namespace vramtrace::interpose::nvtx
