#pragma once

#include <libelf.h>

#include "core/symbols/resolution.h"

namespace vramtrace::symbols {

// Adds files, lines and inlined calls to the addresses that the file's DWARF covers, in one pass over each
// compile unit that holds any. Other addresses keep what they have.
void read_debug_info(Elf* elf, Batch batch);

}  // namespace vramtrace::symbols
