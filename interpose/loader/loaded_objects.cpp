#include "interpose/loader/loaded_objects.h"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "interpose/base/contain.h"
#include "interpose/base/system.h"

namespace vramtrace::interpose {
namespace {

constinit std::atomic<size_t> objects_at_start{SIZE_MAX};
constinit std::atomic<int> threads_inside{0};
constinit std::atomic<int> forks_waiting{0};
constinit thread_local int depth_inside = 0;

// Bounded, because the other side may be waiting for a lock that this thread holds.
void wait_until_zero(const std::atomic<int>& count) {
  constexpr int kSteps = 5000;
  constexpr int kStepMicroseconds = 100;
  for (int step = 0; step < kSteps && count != 0; ++step) usleep(kStepMicroseconds);
}

void watch_forks() {
  pthread_atfork(
      [] {
        ++forks_waiting;
        if (depth_inside == 0) wait_until_zero(threads_inside);
      },
      [] { --forks_waiting; },
      [] {
        forks_waiting = 0;
        threads_inside = depth_inside == 0 ? 0 : 1;
        threads_in_dlclose = 0;
      });
}

void note_unloads(const dl_phdr_info& info) {
  // Under the loader's lock, so the count never steps back.
  if (known_unloads.load(std::memory_order_relaxed) != info.dlpi_subs) known_unloads = info.dlpi_subs;
}

// The kernel's name for a mapping is absolute, whatever the loader was given and wherever the program is now.
std::string mapped_file(uintptr_t address) {
  const std::string maps = fmt::format("\n{}", read_file("/proc/self/maps"));
  const size_t line = maps.find(fmt::format("\n{:08x}-", address & -static_cast<uintptr_t>(getpagesize())));
  if (line == std::string::npos) return {};
  std::string_view text = std::string_view(maps).substr(line + 1, maps.find('\n', line + 1) - line - 1);
  constexpr std::string_view kDeleted = " (deleted)";
  if (text.ends_with(kDeleted)) text.remove_suffix(kDeleted.size());
  std::string path(text.substr(std::min(text.find('/'), text.size())));
  constexpr std::string_view kNewline = "\\012";  // The only escape that the kernel uses here.
  for (size_t at = 0; (at = path.find(kNewline, at)) != std::string::npos;)
    path.replace(at, kNewline.size(), 1, '\n');
  return path;
}

}  // namespace

InsideLoader::InsideLoader() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  if (depth_inside++ != 0) return;
  ++threads_inside;
  if (forks_waiting == 0) return;
  --threads_inside;
  wait_until_zero(forks_waiting);
  ++threads_inside;
}

InsideLoader::~InsideLoader() {
  if (--depth_inside == 0) --threads_inside;
}

LoadedObject::LoadedObject(const dl_phdr_info& info, size_t position)
    : base_(info.dlpi_addr),
      path_(info.dlpi_name),
      segments_(info.dlpi_phdr, info.dlpi_phnum),
      position_(position) {
  for (const auto& segment : segments_) {
    const uintptr_t address = base_ + segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC) dynamic_ = reinterpret_cast<const ElfW(Dyn)*>(address);
    if (segment.p_type == PT_LOAD) begin_ = std::min(begin_, address);
  }
}

AddressRange LoadedObject::segment_at(const void* address) const {
  for (const auto& segment : segments_) {
    if (segment.p_type == PT_LOAD && range_of(segment).contains(address)) return range_of(segment);
  }
  return {};
}

bool LoadedObject::is_this_library() const { return contains(&objects_at_start); }
bool LoadedObject::loaded_at_start() const { return position_ < objects_at_start; }

uint64_t LoadedObject::number(int64_t tag) const {
  for (const auto* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

template <class T>
const T* LoadedObject::table(int64_t tag) const {
  // The loader relocates these in place, except where the section is read-only.
  const uintptr_t address = number(tag);
  return reinterpret_cast<const T*>(address != 0 && address < begin_ ? base_ + address : address);
}

std::string_view LoadedObject::name() const {
  const uint64_t soname = number(DT_SONAME);
  return soname != 0 ? table<char>(DT_STRTAB) + soname : base_name(path_);
}

bool LoadedObject::needs(std::string_view library) const {
  for (const auto* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && base_name(table<char>(DT_STRTAB) + entry->d_un.d_val) == library)
      return true;
  }
  return false;
}

std::string LoadedObject::path() const {
  if (path_[0] == '/') return path_;
  const std::string mapped = mapped_file(begin_);
  return mapped.empty() ? path_ : mapped;
}

std::string LoadedObject::build_id() const {
  for (const auto& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    const auto padded = [alignment](size_t bytes) { return (bytes + alignment - 1) & ~(alignment - 1); };
    const auto* notes = reinterpret_cast<const uint8_t*>(base_ + segment.p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const size_t value = at + padded(sizeof note + note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && value + note.n_descsz <= segment.p_memsz &&
          std::memcmp(&note + 1, "GNU", 4) == 0) {
        return fmt::format("{:02x}", fmt::join(notes + value, notes + value + note.n_descsz, ""));
      }
      at = value + padded(note.n_descsz);
    }
  }
  return {};
}

void* LoadedObject::definition(uint32_t index, std::string_view name) const {
  const ElfW(Sym)& symbol = table<ElfW(Sym)>(DT_SYMTAB)[index];
  if (symbol.st_shndx == SHN_UNDEF || name != table<char>(DT_STRTAB) + symbol.st_name) return nullptr;
  void* const address = reinterpret_cast<void*>(base_ + symbol.st_value);
  return ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC ? reinterpret_cast<void* (*)()>(address)() : address;
}

void* LoadedObject::symbol(std::string_view name) const {
  if (const auto* gnu = table<uint32_t>(DT_GNU_HASH); gnu != nullptr && gnu[0] != 0) {
    uint32_t hash = 5381;
    for (const unsigned char letter : name) hash = hash * 33 + letter;
    const uint32_t first_hashed = gnu[1];
    const uint32_t* buckets = gnu + 4 + size_t{2} * gnu[2];
    const uint32_t* chain = buckets + gnu[0];
    for (uint32_t index = buckets[hash % gnu[0]]; index != 0; ++index) {
      const uint32_t link = chain[index - first_hashed];
      if (void* found = (link | 1) == (hash | 1) ? definition(index, name) : nullptr) return found;
      if ((link & 1) != 0) break;
    }
  } else if (const auto* old = table<uint32_t>(DT_HASH)) {
    const uint32_t symbols = old[1];
    for (uint32_t index = 1; index < symbols; ++index) {
      if (void* found = definition(index, name)) return found;
    }
  }
  return nullptr;
}

bool LoadedObject::holds_code_at(const void* address) const {
  return std::ranges::any_of(segments_, [&](const auto& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && range_of(segment).contains(address);
  });
}

void* LoadedObject::function(std::string_view name) const {
  void* const found = symbol(name);
  // An indirect function may resolve to another object's code.
  return holds_code_at(found) || !contains(found) ? found : nullptr;
}

void LoadedObject::for_each_reference(const std::function<void(const Reference&)>& use) const {
  const auto* const symbols = table<ElfW(Sym)>(DT_SYMTAB);
  const char* const names = table<char>(DT_STRTAB);
  const auto go_through = [&](int64_t entries, int64_t bytes, size_t without_symbols) {
    const std::span all(table<ElfW(Rela)>(entries), number(bytes) / sizeof(ElfW(Rela)));
    for (const auto& entry : all.subspan(std::min(without_symbols, all.size()))) {
      if (ELF64_R_SYM(entry.r_info) == 0) continue;
      const auto& symbol = symbols[ELF64_R_SYM(entry.r_info)];
      use({reinterpret_cast<uintptr_t*>(base_ + entry.r_offset),
           static_cast<uint32_t>(ELF64_R_TYPE(entry.r_info)), entry.r_addend, symbol,
           names + symbol.st_name});
    }
  };
  go_through(DT_RELA, DT_RELASZ, number(DT_RELACOUNT));
  go_through(DT_JMPREL, DT_PLTRELSZ, 0);
}

void LoadedObject::overwrite(uintptr_t* slot, uintptr_t value) const {
  const auto page_bytes = static_cast<uintptr_t>(getpagesize());
  const uintptr_t page = reinterpret_cast<uintptr_t>(slot) & -page_bytes;
  bool is_data = false;
  bool is_protected = false;
  for (const auto& segment : segments_) {
    const AddressRange range = range_of(segment);
    is_data |= segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 && range.contains(slot);
    is_protected |= segment.p_type == PT_GNU_RELRO && (range.begin & -page_bytes) <= page &&
                    page < (range.end & -page_bytes);
  }
  if (!is_data || reinterpret_cast<uintptr_t>(slot) % sizeof *slot != 0 || *slot == value) return;
  if (is_protected && mprotect(reinterpret_cast<void*>(page), page_bytes, PROT_READ | PROT_WRITE) != 0)
    return;
  *slot = value;
  if (is_protected) mprotect(reinterpret_cast<void*>(page), page_bytes, PROT_READ);
}

bool LoadedObject::divert(const void* function, const void* replacement) const {
  const auto wanted = reinterpret_cast<uintptr_t>(function);
  bool is_diverted = false;
  for (const auto& segment : segments_) {
    if (segment.p_type != PT_GNU_RELRO || function == replacement) continue;
    // Some linkers round the range up past the data that is mapped.
    const uintptr_t begin = (range_of(segment).begin + sizeof(uintptr_t) - 1) & -sizeof(uintptr_t);
    const uintptr_t end = std::clamp(segment_at(reinterpret_cast<void*>(begin)).end, begin,
                                     std::max(begin, range_of(segment).end));
    for (uintptr_t& word :
         std::span(reinterpret_cast<uintptr_t*>(begin), (end - begin) / sizeof(uintptr_t))) {
      if (word != wanted) continue;
      overwrite(&word, reinterpret_cast<uintptr_t>(replacement));
      is_diverted |= word != wanted;
    }
  }
  return is_diverted;
}

std::optional<LoadedObject> find_object(const std::function<bool(const LoadedObject&)>& wanted) {
  struct Search {
    const std::function<bool(const LoadedObject&)>& wanted;
    size_t position = 0;
    std::optional<LoadedObject> found = std::nullopt;
  } search{wanted};
  const InsideLoader inside;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        auto& state = *static_cast<Search*>(data);
        note_unloads(*info);
        const LoadedObject object(*info, state.position++);
        if (state.wanted(object)) state.found = object;
        return state.found ? 1 : 0;
      },
      &search);
  return search.found;
}

std::optional<LoadedObject> object_containing(const void* address) {
  return find_object([address](const LoadedObject& object) { return object.contains(address); });
}

void remember_objects_loaded_at_start() {
  size_t count = 0;
  find_object([&count](const LoadedObject& /*object*/) { return ++count == 0; });
  objects_at_start = count;
}

bool is_preloaded() {
  // Preloads come before the loader itself in its list, and whatever is opened later comes after it.
  bool is_first = true;
  contain([&is_first] {
    const uintptr_t loader = _r_debug.r_ldbase;
    is_first = find_object([loader](const LoadedObject& object) {
                 return object.is_this_library() || object.base() == loader;
               })->is_this_library();
  });
  return is_first;
}

uint64_t count_unloads() noexcept {
  contain([] { find_object([](const LoadedObject& /*object*/) { return true; }); });
  return known_unloads;
}

}  // namespace vramtrace::interpose
