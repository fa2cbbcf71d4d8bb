// Which jitted function JAX is running or compiling, and at which line it was asked to.
#pragma once

#include "core/trace/fields.h"

namespace vramtrace::interpose::pools::xla {

// One of XLA's own threads gets the stack of the call that waits for it, if just one call is running. The
// thread must have a lane.
trace::StackId within_running_call(trace::StackId stack);

}  // namespace vramtrace::interpose::pools::xla
