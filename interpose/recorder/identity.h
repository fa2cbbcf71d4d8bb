// Who this process is and where its trace goes. It names no argument but a script, and no variable but the
// listed GPU settings, because the rest may be secret.
#pragma once

#include <string>
#include <vector>

#include "core/trace/definitions.h"

namespace vramtrace::interpose {

// Puts the run's name and its absolute folder in the environment, where children inherit them.
void publish_run();

std::string output_folder();
// For a process that is starting its trace. From then on, an _exit is recorded as its end.
trace::Process describe_process();
std::vector<trace::Setting> gpu_settings();

}  // namespace vramtrace::interpose
