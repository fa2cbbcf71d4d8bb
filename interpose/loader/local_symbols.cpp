#include "interpose/loader/local_symbols.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/trace/descriptors.h"

namespace vramtrace::interpose {

// It is empty unless it lies within the file.
template <class Entry>
std::span<const Entry> LocalSymbols::table(uint64_t offset, uint64_t count) const {
  if (offset > file_.size() || count > (file_.size() - offset) / sizeof(Entry) ||
      offset % alignof(Entry) != 0)
    return {};
  return {reinterpret_cast<const Entry*>(file_.data() + offset), count};
}

LocalSymbols::LocalSymbols(const LoadedObject& object) : object_(object) {
  const trace::StandardStreamsHeld held;
  const int descriptor = open(object.path().c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  struct stat status {};
  void* const mapped = fstat(descriptor, &status) == 0
                           ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                           : MAP_FAILED;
  close(descriptor);
  if (mapped == MAP_FAILED) return;
  file_ = {static_cast<const char*>(mapped), static_cast<size_t>(status.st_size)};

  for (const auto& header : table<ElfW(Ehdr)>(0, 1))
    sections_ = table<ElfW(Shdr)>(header.e_shoff, header.e_shnum);
  for (const auto& section : sections_) {
    if (section.sh_type != SHT_SYMTAB || section.sh_link >= sections_.size()) continue;
    names_ = table<char>(sections_[section.sh_link].sh_offset, sections_[section.sh_link].sh_size);
    if (!names_.empty() && names_.back() == '\0')
      symbols_ = table<ElfW(Sym)>(section.sh_offset, section.sh_size / sizeof(ElfW(Sym)));
  }
}

LocalSymbols::~LocalSymbols() {
  if (!file_.empty()) munmap(const_cast<char*>(file_.data()), file_.size());
}

void* LocalSymbols::loaded(const ElfW(Sym) & symbol) const {
  if (symbol.st_shndx >= sections_.size() || symbol.st_size == 0) return nullptr;
  const auto& section = sections_[symbol.st_shndx];
  const auto stored = table<char>(section.sh_offset + symbol.st_value - section.sh_addr, symbol.st_size);
  auto* const code = reinterpret_cast<char*>(object_.base() + symbol.st_value);
  const bool is_same = !stored.empty() && object_.holds_code_at(code) &&
                       object_.segment_at(code).contains(code + stored.size() - 1) &&
                       std::equal(stored.begin(), stored.end(), code);
  return is_same ? code : nullptr;
}

// A dot marks a piece or a variant that the compiler made of a function, which is called in another way.
void* LocalSymbols::function_beginning(std::string_view prefix) const {
  for (const auto& symbol : symbols_) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names_.size()) continue;
    const char* const name = &names_[symbol.st_name];
    if (std::strncmp(name, prefix.data(), prefix.size()) == 0 && std::strchr(name, '.') == nullptr)
      return loaded(symbol);
  }
  return nullptr;
}

std::string_view LocalSymbols::name_at(const void* function) const {
  for (const auto& symbol : symbols_) {
    if (object_.base() + symbol.st_value == reinterpret_cast<uintptr_t>(function) &&
        symbol.st_name < names_.size() && loaded(symbol) != nullptr)
      return &names_[symbol.st_name];
  }
  return {};
}

}  // namespace vramtrace::interpose
