#include "core/symbols/function_names.h"

#include "core/symbols/die_tree.h"
#include "core/symbols/short_name.h"

namespace vramtrace::symbols {
namespace {

// Only a declaration stands inside its namespace or class. Real chains have two or three links.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int link = 0; link < 8; ++link) {
    Dwarf_Attribute reference;
    const bool refers = dwarf_attr(&die, DW_AT_abstract_origin, &reference) != nullptr ||
                        dwarf_attr(&die, DW_AT_specification, &reference) != nullptr;
    Dwarf_Die target;
    if (!refers || dwarf_formref_die(&reference, &target) == nullptr) break;
    die = target;
  }
  return die;
}

const char* mangled_name(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  for (const unsigned kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    const char* name = dwarf_formstring(dwarf_attr_integrate(&function, kind, &attribute));
    if (name != nullptr && std::string_view(name).starts_with("_Z")) return name;
  }
  return nullptr;
}

}  // namespace

std::string FunctionNames::of(Dwarf_Die function) {
  Dwarf_Die declaration = declaration_of(function);
  if (const auto known = names_.find(declaration.addr); known != names_.end()) return known->second;
  const char* mangled = mangled_name(function);
  std::string full = mangled == nullptr ? "" : demangle(mangled);
  const bool demangled = !full.empty() && !full.starts_with("_Z") && !full.ends_with("<...>");
  if (!demangled && dwarf_diename(&declaration) != nullptr) full = qualified_name(declaration);
  return names_[declaration.addr] = short_name(full);
}

std::string FunctionNames::qualified_name(Dwarf_Die declaration) {
  std::string qualified = std::string(dwarf_diename(&declaration)) + "()";
  Dwarf_Die scope = declaration;
  for (int depth = 0; depth < kDeepestDie && find_parent(scope); ++depth) {
    scope = declaration_of(scope);
    const int tag = dwarf_tag(&scope);
    if (tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit) break;
    const bool is_class = tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
    if (const char* name = dwarf_diename(&scope)) {
      qualified.insert(0, std::string(name) + (tag == DW_TAG_subprogram ? "()::" : "::"));
    } else if (is_class) {
      qualified.insert(0, qualified.starts_with("operator()") ? "{lambda}::" : "{unnamed}::");
    }
  }
  return qualified;
}

// libdw has no link to the parent, and its own search walks the whole unit each time.
bool FunctionNames::find_parent(Dwarf_Die& die) {
  Dwarf_Die unit;
  if (indexed_units_.insert(die.cu).second && dwarf_diecu(&die, &unit, nullptr, nullptr) != nullptr) {
    for_each_scope(unit, [&](Dwarf_Die& child, Dwarf_Die& parent) {
      parents_.emplace(child.addr, parent);
      return true;
    });
  }
  const auto parent = parents_.find(die.addr);
  if (parent == parents_.end()) return false;
  die = parent->second;
  return true;
}

}  // namespace vramtrace::symbols
