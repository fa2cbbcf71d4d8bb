#pragma once

#include "core/findings/subject.h"
#include "core/trace/file_reader.h"
#include "core/trace/folder.h"

namespace vramtrace::summary {

// How a process ended, from its own file and from what lies beside it.
findings::Ending ending_of(const trace::FileReader& reader, const trace::Run& run);

}  // namespace vramtrace::summary
