#pragma once

#include <elfutils/libdw.h>
#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <string>

namespace vramtrace::symbols {

// Short, qualified names for the functions in one file's debug information.
class FunctionNames {
 public:
  // `function` is a subprogram or an inlined call. Empty if it has no name.
  std::string of(Dwarf_Die function);

 private:
  // gcc gives no mangled name to a lambda, a static function or a template instantiated with a local type.
  std::string qualified_name(Dwarf_Die declaration);
  bool find_parent(Dwarf_Die& die);

  tsl::robin_map<const void*, std::string> names_;
  tsl::robin_map<const void*, Dwarf_Die> parents_;
  tsl::robin_set<const Dwarf_CU*> indexed_units_;
};

}  // namespace vramtrace::symbols
