// What `diff` and `check` read and write.
#pragma once

#include "core/summary/gate/verdict.h"
#include "tools/verbs.h"

namespace vramtrace::tools {

std::string read_text(const std::filesystem::path& path);

// From a trace or a JSON summary.
gate::Profile load_profile(const TraceOptions& source);

void write_verdict(const gate::Verdict& verdict, const VerdictOptions& options);

// Throws UserError if `output` is one of the inputs.
void refuse_to_replace(const std::filesystem::path& output,
                       std::initializer_list<std::filesystem::path> inputs);

}  // namespace vramtrace::tools
