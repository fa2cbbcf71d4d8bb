// malloc keeps large freed blocks for later, and a table that doubles leaves a trail of them. Its settings
// are the program's, so this library, whose C++ runtime is its own, gives such blocks' pages back itself.
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

void* operator new(size_t bytes) {
  void* const block = std::malloc(bytes != 0 ? bytes : 1);
  return block != nullptr ? block : throw std::bad_alloc();
}

void operator delete(void* block) noexcept { std::free(block); }

void operator delete(void* block, size_t bytes) noexcept {
  constexpr uintptr_t kPageBytes = 4096;
  constexpr size_t kLargeBytes = size_t{128} << 10;
  const uintptr_t first_page = (reinterpret_cast<uintptr_t>(block) + kPageBytes) & -kPageBytes;
  if (bytes >= kLargeBytes)
    madvise(reinterpret_cast<void*>(first_page), (bytes - kPageBytes) & -kPageBytes, MADV_DONTNEED);
  std::free(block);
}
