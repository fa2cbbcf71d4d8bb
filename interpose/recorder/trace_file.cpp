#include "interpose/recorder/trace_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>

#include "interpose/base/system.h"

namespace vramtrace::interpose {
namespace {

using trace::Chunk;
using trace::kChunkBytes;

// MADV_POPULATE_WRITE: one call in place of a fault for each page. Kernels before 5.14 ignore it.
constexpr int kPopulateForWriting = 23;

constexpr size_t kMappedHeaderBytes = 4096;

constinit std::array<uint8_t, kChunkBytes> zeros{};

void make_folders(std::string path) {
  path += '/';
  for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
    mkdir(path.substr(0, slash).c_str(), 0777);
  }
}

template <class T>
T* map_shared(int descriptor, size_t bytes, uint64_t offset) {
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, static_cast<off_t>(offset));
  return memory == MAP_FAILED ? nullptr : static_cast<T*>(memory);
}

}  // namespace

void TraceFile::create(const std::string& folder, const std::string& stem, const std::string& run) {
  const std::lock_guard lock(mutex_);
  tried_ = true;
  make_folders(folder);
  int descriptor = -1;
  // After exec, or in another container, the same pid comes again.
  for (int attempt = 0; descriptor < 0 && (attempt == 0 || errno == EEXIST); ++attempt) {
    path_ = fmt::format("{}/{}{}@{}.vtr", folder, stem, attempt == 0 ? "" : fmt::format("-{}", attempt), run);
    descriptor = open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  struct stat status {};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) return give_up_locked(std::strerror(errno));
  device_ = status.st_dev;
  inode_ = status.st_ino;
  if (write_at(descriptor, &header_, sizeof header_, 0) &&
      write_at(descriptor, zeros.data(), kMappedHeaderBytes - sizeof header_, sizeof header_)) {
    mapped_header_ = map_shared<trace::FileHeader>(descriptor, kMappedHeaderBytes, 0);
  }
  save_header(descriptor);
  close(descriptor);
}

int TraceFile::reopen() {
  const int descriptor = open(path_.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK);
  struct stat status {};
  if (descriptor < 0) {
    give_up_locked(std::strerror(errno));
  } else if (fstat(descriptor, &status) != 0 || status.st_dev != device_ || status.st_ino != inode_) {
    give_up_locked("another file has taken its place");
    close(descriptor);
    return -1;
  }
  return descriptor;
}

bool TraceFile::write_at(int descriptor, const void* data, size_t bytes, uint64_t offset) {
  // Past the limit, the kernel sends SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes > limit.rlim_cur) {
    give_up_locked("it reached the file-size limit");
    return false;
  }
  for (size_t done = 0; done < bytes;) {
    const ssize_t written = pwrite(descriptor, static_cast<const char*>(data) + done, bytes - done,
                                   static_cast<off_t>(offset + done));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) {
      give_up_locked(std::strerror(errno));
      return false;
    }
    done += written;
  }
  return true;
}

void TraceFile::save_header(int descriptor) {
  if (mapped_header_ != nullptr) {
    *mapped_header_ = header_;
  } else if (descriptor >= 0) {
    write_at(descriptor, &header_, sizeof header_, 0);
  }
}

void TraceFile::next_chunk(ChunkSlot& slot, trace::Ticks now) noexcept {
  std::unique_lock lock(mutex_);
  const int descriptor = (header_.flags & trace::kLostEvents) == 0 || slot.buffered_index ? reopen() : -1;
  flush_locked(descriptor, slot, false);
  Chunk* const previous = std::exchange(slot.mapped, nullptr);
  slot.buffered_index.reset();

  // Written, not just sized: touching a mapped block that the disk cannot supply raises SIGBUS.
  const uint64_t offset = trace::chunk_offset(header_.chunks);
  const bool placed =
      (header_.flags & trace::kLostEvents) == 0 && write_at(descriptor, zeros.data(), kChunkBytes, offset);
  if (placed) slot.mapped = map_shared<Chunk>(descriptor, kChunkBytes, offset);
  if (slot.mapped != nullptr) madvise(slot.mapped, kChunkBytes, kPopulateForWriting);
  if (slot.mapped == nullptr) slot.spare.payload.fill(0);
  slot.writer.start(slot.mapped != nullptr ? *slot.mapped : slot.spare, slot.lane, slot.next_sequence++, now);
  if (placed && slot.mapped == nullptr) {
    slot.buffered_index = header_.chunks;
    header_.flags |= trace::kBuffered;
    flush_locked(descriptor, slot, true);
  }
  if (placed) ++header_.chunks;
  save_header(descriptor);
  lock.unlock();
  if (descriptor >= 0) close(descriptor);
  if (previous != nullptr) munmap(previous, kChunkBytes);
}

void TraceFile::flush_locked(int descriptor, ChunkSlot& slot, bool with_running_calls) {
  if (descriptor < 0 || !slot.buffered_index) return;
  // The lane's thread may be appending, so the commit is taken first and written last.
  trace::Commit commit = std::atomic_ref(slot.spare.header.commit).load(std::memory_order_acquire);
  if (!with_running_calls) {
    commit.running = 0;
    commit.running_inverted = UINT8_MAX;
  }
  const uint64_t offset = trace::chunk_offset(*slot.buffered_index);
  const size_t rest = sizeof(trace::ChunkHeader) - sizeof commit + commit.length;
  if (write_at(descriptor, &slot.spare.header.lane, rest, offset + sizeof commit)) {
    write_at(descriptor, &commit, sizeof commit, offset);
  }
}

void TraceFile::flush(ChunkSlot& slot) noexcept {
  const std::lock_guard lock(mutex_);
  const int descriptor = slot.buffered_index ? reopen() : -1;
  if (descriptor < 0) return;
  flush_locked(descriptor, slot, true);
  save_header(descriptor);
  close(descriptor);
}

void TraceFile::mark_exited(int code) noexcept {
  const std::lock_guard lock(mutex_);
  header_.flags |= trace::kExited;
  header_.exit_code = code;
  const int descriptor = reopen();
  save_header(descriptor);
  if (descriptor >= 0) close(descriptor);
}

void TraceFile::give_up(const char* reason) noexcept {
  const std::lock_guard lock(mutex_);
  give_up_locked(reason);
}

void TraceFile::give_up_locked(const char* reason) {
  if ((header_.flags & trace::kLostEvents) != 0) return;
  header_.flags |= trace::kLostEvents;
  save_header(-1);
  std::array<char, PATH_MAX> line{};
  const auto end =
      fmt::format_to_n(line.begin(), line.size(),
                       "cannot write {}: {}. The program runs on; its trace is incomplete.", path_, reason);
  warn({line.begin(), end.out});
}

}  // namespace vramtrace::interpose
