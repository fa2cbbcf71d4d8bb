#pragma once

#include <libelf.h>

#include "core/symbols/resolution.h"

namespace vramtrace::symbols {

// Names each address that lies inside a function symbol, in one pass over the table that `detail` stands
// for: Symbols or Exports. Returns false if the file has no such table.
bool read_symbol_table(Elf* elf, Detail detail, Batch batch);

}  // namespace vramtrace::symbols
