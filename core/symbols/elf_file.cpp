#include "core/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <span>
#include <vector>

namespace vramtrace::symbols {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDebugFolder = "usr/lib/debug";

std::vector<fs::path> search_roots(const fs::path& sysroot) {
  if (sysroot.empty()) return {"/"};
  return {sysroot, "/"};
}

uint32_t checksum(const ElfFile& file) {
  size_t size = 0;
  const char* bytes = elf_rawfile(file.elf(), &size);
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size);
}

std::unique_ptr<ElfFile> debug_file_by_id(const std::string& id, const fs::path& sysroot) {
  if (id.size() <= 2) return nullptr;
  for (const fs::path& root : search_roots(sysroot)) {
    auto file =
        ElfFile::open(root / kDebugFolder / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"));
    if (file && file->build_id() == id) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> debug_file_by_link(const ElfFile& binary, const trace::Module& module,
                                            const fs::path& sysroot) {
  GElf_Word expected_checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(binary.elf(), &expected_checksum);
  if (name == nullptr) return nullptr;
  std::vector<fs::path> folders{binary.path().parent_path(), binary.path().parent_path() / ".debug"};
  for (const fs::path& root : search_roots(sysroot)) {
    folders.push_back(root / kDebugFolder / fs::path(module.path).parent_path().relative_path());
  }
  for (const fs::path& folder : folders) {
    if (folder / name == binary.path()) continue;
    auto file = ElfFile::open(folder / name);
    if (!file) continue;
    if (module.build_id.empty() ? checksum(*file) == expected_checksum : file->is_build_of(module))
      return file;
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return nullptr;
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  elf_version(EV_CURRENT);
  auto file = std::make_unique<ElfFile>(descriptor, path);
  if (elf_kind(file->elf()) != ELF_K_ELF) return nullptr;
  return file;
}

ElfFile::ElfFile(int descriptor, fs::path path)
    : descriptor_(descriptor),
      path_(std::move(path)),
      elf_(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr)) {}

ElfFile::~ElfFile() {
  elf_end(elf_);
  close(descriptor_);
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  if (size <= 0) return {};
  return fmt::format("{:02x}", fmt::join(std::span(static_cast<const uint8_t*>(bytes), size), ""));
}

bool ElfFile::is_build_of(const trace::Module& module) const {
  if (!module.build_id.empty()) return build_id() == module.build_id;
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0) return false;
  const uint64_t modified_ns = status.st_mtim.tv_sec * uint64_t{1'000'000'000} + status.st_mtim.tv_nsec;
  return static_cast<uint64_t>(status.st_size) == module.file_bytes && modified_ns == module.modified_ns;
}

ModuleFiles find_files(const trace::Module& module, const fs::path& sysroot) {
  const fs::path path = module.path;
  std::vector<fs::path> candidates;
  if (!sysroot.empty()) candidates = {sysroot / path.relative_path(), sysroot / path.filename()};
  candidates.push_back(path);

  ModuleFiles files;
  for (const fs::path& candidate : candidates) {
    auto file = ElfFile::open(candidate);
    if (file && file->is_build_of(module)) {
      files.binary = std::move(file);
      break;
    }
    files.found_other_build |= file != nullptr;
  }
  files.debug = debug_file_by_id(module.build_id, sysroot);
  if (!files.debug && files.binary) files.debug = debug_file_by_link(*files.binary, module, sysroot);
  return files;
}

}  // namespace vramtrace::symbols
