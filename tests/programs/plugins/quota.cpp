// A preload under which no file grows past QUOTA_BYTES. A write that crosses the line is cut short.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

extern "C" ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  static const off_t quota = std::atol(std::getenv("QUOTA_BYTES"));
  if (offset >= quota) {
    errno = EDQUOT;
    return -1;
  }
  return syscall(SYS_pwrite64, file, data, std::min<size_t>(bytes, quota - offset), offset);
}

extern "C" [[gnu::alias("pwrite")]] ssize_t pwrite64(int, const void*, size_t, off_t);
