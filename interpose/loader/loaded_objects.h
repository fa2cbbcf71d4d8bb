// What the dynamic loader has mapped, read from memory. Unlike dlsym, this sees libraries that a plugin
// loaded locally, leaves `dlerror` alone, and does not wait for a thread that is inside dlopen.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace vramtrace::interpose {

struct AddressRange {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool contains(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - begin < end - begin;
  }
};

class LoadedObject {
 public:
  LoadedObject(const dl_phdr_info& info, size_t position);

  uintptr_t base() const { return base_; }
  uintptr_t begin() const { return begin_; }
  // The segment that holds `address`, or an empty range. An object is not one range: the kernel leaves gaps
  // in the loader, and other libraries are mapped there.
  AddressRange segment_at(const void* address) const;
  bool contains(const void* address) const { return segment_at(address).end != 0; }
  bool is_this_library() const;
  bool loaded_at_start() const;

  std::string_view name() const;  // Its soname, or failing that its file's name.
  std::string path() const;       // Absolute.
  std::string build_id() const;

  void* symbol(std::string_view name) const;    // Only what it defines itself.
  void* function(std::string_view name) const;  // The same, unless that is a variable.
  bool holds_code_at(const void* address) const;
  bool needs(std::string_view library) const;

  // A word into which the loader has put, or will put, the address of a symbol.
  struct Reference {
    uintptr_t* slot;
    uint32_t type;
    int64_t addend;
    const ElfW(Sym) & symbol;
    const char* name;
  };
  void for_each_reference(const std::function<void(const Reference&)>& use) const;
  // Also where the loader has since made the word read-only.
  void overwrite(uintptr_t* slot, uintptr_t value) const;
  // Overwrites each pointer to `function` among the object's constants, such as its tables of virtual
  // functions. False if there is none, or if they are the same.
  bool divert(const void* function, const void* replacement) const;

 private:
  AddressRange range_of(const ElfW(Phdr) & segment) const {
    return {base_ + segment.p_vaddr, base_ + segment.p_vaddr + segment.p_memsz};
  }
  uint64_t number(int64_t tag) const;  // From the dynamic section; 0 if it has none with that tag.
  template <class T>
  const T* table(int64_t tag) const;
  void* definition(uint32_t index, std::string_view name) const;

  uintptr_t base_;
  uintptr_t begin_ = UINTPTR_MAX;
  const char* path_;
  std::span<const ElfW(Phdr)> segments_;
  const ElfW(Dyn) * dynamic_ = nullptr;
  size_t position_;
};

// The first object, in load order, that `wanted` accepts. `wanted` runs under the loader's lock, so it may
// only read memory.
std::optional<LoadedObject> find_object(const std::function<bool(const LoadedObject&)>& wanted);
std::optional<LoadedObject> object_containing(const void* address);

void remember_objects_loaded_at_start();

// False in a process that lost the preload, and in which NVTX has opened the library all the same.
bool is_preloaded();

// Holds off fork while this thread may own the loader's lock, which the child could then never take.
class InsideLoader {
 public:
  InsideLoader();
  ~InsideLoader();
  InsideLoader(const InsideLoader&) = delete;
  InsideLoader& operator=(const InsideLoader&) = delete;
};

inline constinit std::atomic<uint32_t> threads_in_dlclose{0};
inline constinit std::atomic<uint64_t> known_unloads{0};
uint64_t count_unloads() noexcept;

// Whatever was learnt about an address holds for as long as this stays the same.
inline uint64_t unload_count() {
  if (threads_in_dlclose.load(std::memory_order_acquire) != 0) [[unlikely]]
    return count_unloads();
  return known_unloads.load(std::memory_order_relaxed);
}

}  // namespace vramtrace::interpose
