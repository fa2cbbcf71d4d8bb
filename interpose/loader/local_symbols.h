// The functions that a loaded object does not export, from the symbol table in its file. Belongs inside
// `contain`.
#pragma once

#include "interpose/loader/loaded_objects.h"

namespace vramtrace::interpose {

class LocalSymbols {
 public:
  // A file that is stripped or cannot be read has none.
  explicit LocalSymbols(const LoadedObject& object);
  ~LocalSymbols();
  LocalSymbols(const LocalSymbols&) = delete;
  LocalSymbols& operator=(const LocalSymbols&) = delete;

  // Both give nothing unless the file has the same code there as is loaded, since it may have been replaced.
  void* function_beginning(std::string_view prefix) const;
  std::string_view name_at(const void* function) const;

 private:
  template <class Entry>
  std::span<const Entry> table(uint64_t offset, uint64_t count) const;
  void* loaded(const ElfW(Sym) & symbol) const;

  const LoadedObject& object_;
  std::span<const char> file_;
  std::span<const ElfW(Shdr)> sections_;
  std::span<const ElfW(Sym)> symbols_;
  std::span<const char> names_;
};

}  // namespace vramtrace::interpose
