#pragma once

#include <nvtx3/nvToolsExt.h>

#include <string>

namespace vramtrace::interpose::nvtx {

// NVTX reports only to the library that a variable names. If none is named, this names us.
void ask_for_ranges();

// Both are empty if there is none, and belong inside `contain`.
std::string text_of(uint32_t type, nvtxMessageValue_t message);
std::string name_of(nvtxDomainHandle_t domain);

}  // namespace vramtrace::interpose::nvtx
