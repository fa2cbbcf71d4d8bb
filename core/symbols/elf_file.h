// Opens ELF files, and finds the ones that belong to a traced module.
#pragma once

#include <libelf.h>

#include <filesystem>
#include <memory>
#include <string>

#include "core/trace/definitions.h"

namespace vramtrace::symbols {

class ElfFile {
 public:
  // Null unless `path` is a readable ELF file.
  static std::unique_ptr<ElfFile> open(const std::filesystem::path& path);

  ElfFile(int descriptor, std::filesystem::path path);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  Elf* elf() const { return elf_; }
  const std::filesystem::path& path() const { return path_; }
  std::string build_id() const;
  bool is_build_of(const trace::Module& module) const;

 private:
  int descriptor_;
  std::filesystem::path path_;
  Elf* elf_;
};

// Each file is checked to be of the very build that ran. Either or both may be null.
struct ModuleFiles {
  std::unique_ptr<ElfFile> binary;
  std::unique_ptr<ElfFile> debug;  // Debug information that was split off.
  bool found_other_build = false;
};

ModuleFiles find_files(const trace::Module& module, const std::filesystem::path& sysroot);

}  // namespace vramtrace::symbols
