#include "core/symbols/debug_info.h"

#include <filesystem>
#include <map>
#include <memory>

#include "core/symbols/die_tree.h"
#include "core/symbols/function_names.h"

namespace vramtrace::symbols {
namespace {

// Linkers move code that they discarded to address 0 or 1, from where it can overlap real code.
bool was_discarded(Dwarf_Addr start) { return start <= 1; }

template <class Visit>
void for_each_range(Dwarf_Die& die, const Visit& visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) visit(start, end);
}

Dwarf_Word number(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

class UnitReader {
 public:
  // With split DWARF, `unit` has the ranges and lines and `tree` the functions. Otherwise they are the same.
  UnitReader(const Dwarf_Die& unit, const Dwarf_Die& tree, FunctionNames& names)
      : unit_(unit), tree_(tree), names_(names) {}

  void read(Batch batch) {
    if (!covers_any(batch)) return;
    for_each_scope(tree_, [&](Dwarf_Die& die, Dwarf_Die&) {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_subprogram && note_function(die, batch)) note_inlined_calls(die, batch);
      return tag != DW_TAG_inlined_subroutine;
    });
    for (auto& [entry, nest] : nests_) {
      if (entry->detail != Detail::DebugInfo) fill(*entry, nest);
    }
  }

 private:
  // The function that holds an address, then each inlined call that does, outermost first.
  struct Nest {
    Dwarf_Addr start = 0;
    std::vector<Dwarf_Die> dies;
  };

  bool covers_any(Batch batch) {
    bool found = false;
    for_each_range(unit_, [&](Dwarf_Addr start, Dwarf_Addr end) {
      if (found || was_discarded(start)) return;
      for (const Resolution& entry : within(batch, start, end)) found |= entry.detail != Detail::DebugInfo;
    });
    return found;
  }

  // Returns whether `die` is a function that holds a wanted address.
  bool note_function(Dwarf_Die& die, Batch batch) {
    bool wanted = false;
    for_each_range(die, [&](Dwarf_Addr start, Dwarf_Addr end) {
      if (was_discarded(start)) {
        discarded_end_ = std::max(discarded_end_, end);
        return;
      }
      for (Resolution& entry : within(batch, start, end)) {
        nests_[&entry] = {start, {die}};
        wanted = true;
      }
    });
    return wanted;
  }

  void note_inlined_calls(Dwarf_Die& function, Batch batch) {
    for_each_scope(function, [&](Dwarf_Die& die, Dwarf_Die&) {
      const int tag = dwarf_tag(&die);
      if (tag != DW_TAG_inlined_subroutine) return tag != DW_TAG_subprogram;
      bool wanted = false;
      for_each_range(die, [&](Dwarf_Addr start, Dwarf_Addr end) {
        for (Resolution& entry : within(batch, start, end)) {
          const auto nest = nests_.find(&entry);
          if (nest == nests_.end() || nest->second.dies.front().addr != function.addr) continue;
          nest->second.dies.push_back(die);
          wanted = true;
        }
      });
      return wanted;
    });
  }

  void fill(Resolution& entry, Nest& nest) {
    std::vector<Location> locations;
    Location location = line_at(entry.address);
    for (auto die = nest.dies.rbegin(); die != nest.dies.rend(); ++die) {
      location.function = names_.of(*die);
      locations.push_back(std::move(location));
      location = call_site(*die);
    }
    if (entry.locations.empty()) {
      entry.function_start = nest.start;
    } else if (locations.back().function.empty()) {
      locations.back().function = entry.locations.back().function;
    }
    entry.locations = std::move(locations);
    entry.detail = Detail::DebugInfo;
  }

  Location line_at(Dwarf_Addr address) {
    // libdw sorts the rows of discarded code in among the real ones, so a line found there may be wrong.
    Dwarf_Line* row = address < discarded_end_ ? nullptr : dwarf_getsrc_die(&unit_, address);
    int line = 0;
    if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
    return {"", full_path(dwarf_linesrc(row, nullptr, nullptr)), static_cast<uint32_t>(line)};
  }

  Location call_site(Dwarf_Die& inlined) {
    Dwarf_Files* files = nullptr;
    if (dwarf_hasattr(&inlined, DW_AT_call_file) == 0 || dwarf_getsrcfiles(&unit_, &files, nullptr) != 0)
      return {};
    return {"", full_path(dwarf_filesrc(files, number(inlined, DW_AT_call_file), nullptr, nullptr)),
            static_cast<uint32_t>(number(inlined, DW_AT_call_line))};
  }

  std::string full_path(const char* file) {
    if (file == nullptr) return {};
    Dwarf_Attribute attribute;
    const char* folder = dwarf_formstring(dwarf_attr(&unit_, DW_AT_comp_dir, &attribute));
    return (std::filesystem::path(folder == nullptr ? "" : folder) / file).lexically_normal();
  }

  Dwarf_Die unit_;
  Dwarf_Die tree_;
  FunctionNames& names_;
  std::map<Resolution*, Nest> nests_;
  Dwarf_Addr discarded_end_ = 0;
};

}  // namespace

void read_debug_info(Elf* elf, Batch batch) {
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(dwarf_begin_elf(elf, DWARF_C_READ, nullptr), dwarf_end);
  if (!dwarf) return;
  FunctionNames names;
  Dwarf_CU* handle = nullptr;
  uint8_t type = 0;
  Dwarf_Die unit;
  Dwarf_Die split;
  // Units are asked for their own ranges, because clang writes no index of them.
  while (dwarf_get_units(dwarf.get(), handle, &handle, nullptr, &type, &unit, &split) == 0) {
    if (type == DW_UT_compile) UnitReader(unit, unit, names).read(batch);
    if (type == DW_UT_skeleton && split.addr != nullptr) UnitReader(unit, split, names).read(batch);
  }
}

}  // namespace vramtrace::symbols
