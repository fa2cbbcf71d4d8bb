#include "core/symbols/symbol_table.h"

#include <gelf.h>

#include "core/symbols/short_name.h"

namespace vramtrace::symbols {
namespace {

Elf_Scn* find_section(Elf* elf, GElf_Word type, GElf_Shdr& header) {
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == type) return section;
  }
  return nullptr;
}

// The tighter symbol wins, and among aliases the one that other code calls.
bool is_better(const GElf_Sym& symbol, const GElf_Sym& best) {
  if (symbol.st_size != best.st_size) return best.st_size == 0 || symbol.st_size < best.st_size;
  return GELF_ST_BIND(best.st_info) == STB_LOCAL && GELF_ST_BIND(symbol.st_info) != STB_LOCAL;
}

}  // namespace

bool read_symbol_table(Elf* elf, Detail detail, Batch batch) {
  GElf_Shdr header;
  Elf_Scn* section = find_section(elf, detail == Detail::Symbols ? SHT_SYMTAB : SHT_DYNSYM, header);
  Elf_Data* table = section == nullptr ? nullptr : elf_getdata(section, nullptr);
  if (table == nullptr) return false;

  std::vector<GElf_Sym> best(batch.size());
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    for (const Resolution& entry : within(batch, symbol.st_value, symbol.st_value + symbol.st_size)) {
      GElf_Sym& slot = best[&entry - batch.data()];
      if (is_better(symbol, slot)) slot = symbol;
    }
  }

  for (size_t i = 0; i < batch.size(); ++i) {
    batch[i].detail = detail;
    const char* text = best[i].st_size == 0 ? nullptr : elf_strptr(elf, header.sh_link, best[i].st_name);
    if (text == nullptr || *text == '\0') continue;
    const std::string_view versioned = text;
    batch[i].function_start = best[i].st_value;
    batch[i].locations = {{short_name(demangle(versioned.substr(0, versioned.find('@')))), "", 0}};
  }
  return true;
}

}  // namespace vramtrace::symbols
