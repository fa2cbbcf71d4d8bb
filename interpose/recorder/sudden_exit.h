// _exit runs no exit handler, yet it is how a forked worker ends normally.
//
// It may be called from a signal handler, or by a child of vfork, so the hook takes no lock and leaves the
// trace file alone. It makes an empty file, CODE.TIME.PID.HOST@RUN.end, which needs no block and no write.
#pragma once

#include <string>

#include "core/trace/definitions.h"

namespace vramtrace::interpose {

void prepare_for_sudden_exit(const std::string& folder, const trace::Process& process);

}  // namespace vramtrace::interpose
