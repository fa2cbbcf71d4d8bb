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

#include "core/error.h"
#include "interpose/base/system.h"

namespace vramtrace::interpose {
namespace {

using trace::Chunk;
using trace::kChunkBytes;

// MADV_POPULATE_WRITE: one call in place of a fault for each page. Kernels before 5.14 ignore it.
constexpr int kPopulateForWriting = 23;

constexpr size_t kMappedHeaderBytes = 4096;

constinit Chunk cleared{};  // Its lane is set at run time, which keeps it out of the library's file.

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

void TraceFile::create(const std::string& folder, const std::string& stem, const std::string& run,
                       uint64_t max_bytes) {
  const std::lock_guard lock(mutex_);
  budget_.set_limit(max_bytes);
  tried_ = true;
  cleared.header.lane = trace::kClearedLane;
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
      store_at(descriptor, cleared.payload.data(), kMappedHeaderBytes - sizeof header_, sizeof header_)) {
    mapped_header_ = map_shared<trace::FileHeader>(descriptor, kMappedHeaderBytes, 0);
  }
  // A mapping keeps a deleted file's inode number from going to the next file, which would pass for ours.
  if (mapped_header_ == nullptr)
    inode_holder_ = mmap(nullptr, kMappedHeaderBytes, PROT_NONE, MAP_PRIVATE, descriptor, 0);
  save_header(descriptor);
  close(descriptor);
}

bool TraceFile::is_ours(int descriptor) const {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

int TraceFile::reopen() {
  const int descriptor = open(path_.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    give_up_locked(std::strerror(errno));
  } else if (!is_ours(descriptor)) {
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

// A network file system tells of a full disk or a quota only when a descriptor is closed.
bool TraceFile::store_at(int descriptor, const void* data, size_t bytes, uint64_t offset) {
  if (!write_at(descriptor, data, bytes, offset)) return false;
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || close(copy) == 0 || errno == EINTR) return true;
  give_up_locked(std::strerror(errno));
  return false;
}

void TraceFile::save_header(int descriptor) {
  if (mapped_header_ != nullptr) {
    *mapped_header_ = header_;
  } else if (descriptor >= 0) {
    write_at(descriptor, &header_, sizeof header_, 0);
  }
}

bool TraceFile::has_room_for_events() {
  const std::lock_guard lock(mutex_);
  return !is_recording_ || budget_.has_room_for(trace::kDefinitionLane + 1);
}

bool TraceFile::next_chunk(ChunkSlot& slot, trace::Ticks now) noexcept {
  std::unique_lock lock(mutex_);
  if (is_recording_ && !budget_.has_room_for(slot.lane)) {
    if (slot.lane != trace::kDefinitionLane) return false;
    give_up_locked(kMaxSizeIsTooSmall);
  }
  const int descriptor = is_recording_ || slot.buffered_index ? reopen() : -1;
  flush_locked(descriptor, slot, false);
  Chunk* const previous = std::exchange(slot.mapped, nullptr);
  slot.buffered_index.reset();

  // Written, not just sized: touching a mapped block that the disk cannot supply raises SIGBUS.
  const std::optional<uint64_t> reused = is_recording_ ? budget_.take(slot.lane) : std::nullopt;
  const uint64_t index = reused.value_or(header_.chunks);
  const uint64_t offset = trace::chunk_offset(index);
  const bool placed = is_recording_ && store_at(descriptor, &cleared, kChunkBytes, offset);
  if (placed && !reused) ++header_.chunks;
  save_header(descriptor);

  // Mapping is most of the time, so threads do it side by side.
  lock.unlock();
  if (placed) slot.mapped = map_shared<Chunk>(descriptor, kChunkBytes, offset);
  if (slot.mapped != nullptr) {
    madvise(slot.mapped, kChunkBytes, kPopulateForWriting);
    slot.writer.start(*slot.mapped, slot.lane, slot.next_sequence++, now);
  } else {
    lock.lock();
    slot.spare.payload.fill(0);
    slot.writer.start(slot.spare, slot.lane, slot.next_sequence++, now);
    if (placed) {
      slot.buffered_index = index;
      header_.flags |= trace::kBuffered;
      flush_locked(descriptor, slot, true);
      save_header(descriptor);
    }
    lock.unlock();
  }
  if (descriptor >= 0) close(descriptor);
  if (previous != nullptr) munmap(previous, kChunkBytes);
  return true;
}

bool TraceFile::put_checkpoint_chunk(const Chunk& chunk) {
  const std::lock_guard lock(mutex_);
  if (!budget_.has_room_for(chunk.header.lane)) give_up_locked(kMaxSizeIsTooSmall);
  const int descriptor = is_recording_ ? reopen() : -1;
  if (descriptor < 0) return false;
  const std::optional<uint64_t> reused = budget_.take(chunk.header.lane);
  if (store_at(descriptor, &chunk, kChunkBytes, trace::chunk_offset(reused.value_or(header_.chunks))) &&
      !reused)
    ++header_.chunks;
  save_header(descriptor);
  close(descriptor);
  return is_recording_;
}

bool TraceFile::put_checkpoint(std::span<const uint8_t> bytes, const std::vector<uint64_t>& unused_chunks) {
  uint32_t chunks = 0;
  const auto put = [&](const Chunk& chunk) { return ++chunks, put_checkpoint_chunk(chunk); };
  if (!trace::write_checkpoint(bytes, header_.folds + 1, put)) return false;
  const std::lock_guard lock(mutex_);
  const int descriptor = reopen();
  if (descriptor < 0) return false;
  ++header_.folds;
  save_header(descriptor);
  close(descriptor);
  budget_.folded(chunks, unused_chunks);
  return !budget_.is_too_tight();
}

TraceFile::Input::~Input() {
  if (file_.is_ours(descriptor_)) close(descriptor_);
}

size_t TraceFile::Input::operator()(uint64_t offset, void* into, size_t bytes) {
  for (;;) {
    if (file_.is_ours(descriptor_)) {
      const ssize_t count = pread(descriptor_, into, bytes, static_cast<off_t>(offset));
      const int error = errno;
      if (file_.is_ours(descriptor_)) return count >= 0 ? count : throw UserError(std::strerror(error));
    }
    const std::lock_guard lock(file_.mutex_);
    descriptor_ = file_.reopen();
    if (descriptor_ < 0) throw UserError("it cannot be read");
  }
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
  if (!is_recording_.exchange(false)) return;
  header_.flags |= trace::kLostEvents;
  save_header(-1);
  std::array<char, PATH_MAX> line{};
  const auto end =
      fmt::format_to_n(line.begin(), line.size(),
                       "cannot write {}: {}. The program runs on; its trace is incomplete.", path_, reason);
  warn({line.begin(), end.out});
}

}  // namespace vramtrace::interpose
