// A preload under which no file grows past QUOTA_BYTES. A write that crosses the line is cut short.
// With QUOTA_AT_CLOSE it seems to succeed, as on NFS, and `close` drops what was too much.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace {

const off_t quota = std::atol(std::getenv("QUOTA_BYTES"));
const bool is_told_at_close = std::getenv("QUOTA_AT_CLOSE") != nullptr;

}  // namespace

extern "C" int close(int file) {
  struct stat status {};
  const bool is_over = is_told_at_close && (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY &&
                       fstat(file, &status) == 0 && status.st_size > quota && ftruncate(file, quota) == 0;
  const auto result = static_cast<int>(syscall(SYS_close, file));
  if (is_over) errno = EDQUOT;
  return is_over ? -1 : result;
}

extern "C" ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  if (is_told_at_close) return syscall(SYS_pwrite64, file, data, bytes, offset);
  if (offset >= quota) {
    errno = EDQUOT;
    return -1;
  }
  return syscall(SYS_pwrite64, file, data, std::min<size_t>(bytes, quota - offset), offset);
}

extern "C" [[gnu::alias("pwrite")]] ssize_t pwrite64(int, const void*, size_t, off_t);
