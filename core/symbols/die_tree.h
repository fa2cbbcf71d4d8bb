#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

namespace vramtrace::symbols {

// No real program nests this deep; a damaged file must not exhaust the stack.
constexpr int kDeepestDie = 1000;

// Calls visit(die, parent), parents first, for every entry under `parent` that is or can hold a function.
// It returns whether to go on to that entry's children.
template <class Visit>
void for_each_scope(Dwarf_Die& parent, const Visit& visit, int depth = 0) {
  Dwarf_Die die;
  if (depth > kDeepestDie || dwarf_child(&parent, &die) != 0) return;
  do {
    switch (dwarf_tag(&die)) {
      case DW_TAG_subprogram:
      case DW_TAG_inlined_subroutine:
      case DW_TAG_lexical_block:
      case DW_TAG_try_block:
      case DW_TAG_catch_block:
      case DW_TAG_namespace:
      case DW_TAG_module:
      case DW_TAG_class_type:
      case DW_TAG_structure_type:
      case DW_TAG_union_type:
        if (visit(die, parent)) for_each_scope(die, visit, depth + 1);
        break;
      default: break;
    }
  } while (dwarf_siblingof(&die, &die) == 0);
}

}  // namespace vramtrace::symbols
