#pragma once

namespace vramtrace::interpose {

// The next dlsym after ours.
void* real_dlsym(void* handle, const char* name);

}  // namespace vramtrace::interpose
