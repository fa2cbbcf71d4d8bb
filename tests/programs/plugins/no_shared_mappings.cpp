// A preload that makes every file behave as on a file system with no shared mappings.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

extern "C" void* mmap(void* address, size_t bytes, int protection, int flags, int file,
                      off_t offset) noexcept {
  if ((flags & MAP_SHARED) != 0 && (protection & PROT_WRITE) != 0 && file >= 0) {
    dprintf(STDERR_FILENO, "refused a shared mapping\n");
    errno = ENODEV;
    return MAP_FAILED;
  }
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, bytes, protection, flags, file, offset));
}

extern "C" [[gnu::alias("mmap")]] void* mmap64(void*, size_t, int, int, int, off_t) noexcept;
