#include "interpose/recorder/trace_file.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "core/trace/launch_environment.h"
#include "core/trace/process_identity.h"
#include "interpose/base/system.h"
#include "interpose/recorder/identity.h"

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

bool will_pass(int error) { return error == EMFILE || error == ENFILE || error == EBADF; }

const char* reason_for(int error) {
  if (error == EFBIG) return "it reached the file-size limit";
  return error == ENOENT ? "the file was deleted, or its folder is out of reach" : std::strerror(error);
}

}  // namespace

void TraceFile::configure(std::string folder, std::string stem, std::string run, uint64_t max_bytes) {
  const std::lock_guard lock(mutex_);
  folder_ = std::move(folder);
  stem_ = std::move(stem);
  run_ = std::move(run);
  budget_.set_limit(max_bytes_ = max_bytes);
  cleared.header.lane = trace::kClearedLane;
}

int TraceFile::create() {
  const uint64_t boot = trace::boot_id();
  make_folders(folder_);
  path_ = fmt::format("{}/{}@{}.vtr", folder_, stem_, run_);
  int error = 0;
  // After exec, or in another container, the same pid comes again.
  while ((error = file_.create(path_)) == EEXIST)
    path_ = fmt::format("{}/{}-{:x}@{}.vtr", folder_, stem_, trace::unique_number() >> 32, run_);
  if (error != 0) {
    roster().note_uncreated_file(error);
    return error;
  }
  // Where the disk is the tighter limit, folding keeps the trace whole. Other files may need some of the
  // room.
  const uint64_t share_of_disk = std::max(file_.most_bytes_on_disk(0) / 2, trace::kLeastMaxSize);
  if (share_of_disk < max_bytes_) budget_.set_limit(lowered_max_bytes_ = share_of_disk);
  unmapped_header_.original = trace::file_identity(boot, file_.inode());
  const size_t rest = kMappedHeaderBytes - sizeof unmapped_header_;
  const bool has_header = attempt([&] {
    const int first = file_.write_at(&unmapped_header_, sizeof unmapped_header_, 0);
    return first != 0 ? first : file_.store_at(cleared.payload.data(), rest, sizeof unmapped_header_);
  });
  if (void* const mapped = has_header ? file_.map(kMappedHeaderBytes, 0) : nullptr)
    header_ = static_cast<trace::FileHeader*>(mapped);
  return has_header ? 0 : last_error_;
}

// `write` returns 0 or an errno. Unless the fault is one that passes, it ends the recording.
template <class Write>
bool TraceFile::attempt(Write&& write) {
  // Another thread may close the descriptor again and again.
  constexpr int kMostTries = 100;
  int error = EBADF;
  for (int tries = 0; error == EBADF && tries < kMostTries; ++tries) {
    error = file_.exists() ? file_.reopen_if_closed() : create();
    if (error == 0) error = write();
  }
  if (error == 0) return true;
  last_error_ = error;
  if (!will_pass(error)) give_up_locked(reason_for(error));
  return false;
}

bool TraceFile::reopen_if_closed() {
  const std::lock_guard lock(mutex_);
  return is_recording_ && attempt([] { return 0; });
}

bool TraceFile::save_header() {
  return header_ != &unmapped_header_ ||
         (file_.exists() &&
          attempt([this] { return file_.write_at(&unmapped_header_, sizeof unmapped_header_, 0); }));
}

void TraceFile::set_flag(uint32_t flag) { std::atomic_ref(header_.load()->flags) |= flag; }

bool TraceFile::has_room_for_events() {
  const std::lock_guard lock(mutex_);
  return !is_recording_ || budget_.has_room_for(trace::kDefinitionLane + 1);
}

std::optional<uint64_t> TraceFile::place(const Chunk& chunk, uint32_t lane) {
  if (!is_recording_ || !budget_.has_room_for(lane)) return std::nullopt;
  const uint64_t index = budget_.reusable_for(lane).value_or(chunks_);
  const uint64_t offset = trace::chunk_offset(index);
  const bool is_stored = attempt([&] {
    if (index < chunks_ || offset + kChunkBytes <= file_.most_bytes_on_disk(offset))
      return file_.store_at(&chunk, kChunkBytes, offset);
    give_up_locked("the rest of the disk is left to the program");
    return ENOSPC;
  });
  if (!is_stored) return std::nullopt;
  budget_.take(lane);
  if (index == chunks_) header_.load()->chunks = ++chunks_;
  save_header();
  return index;
}

bool TraceFile::next_chunk(ChunkSlot& slot, trace::Ticks now) {
  std::unique_lock lock(mutex_);
  if (is_recording_ && !budget_.has_room_for(slot.lane)) {
    if (slot.lane != trace::kDefinitionLane) return false;
    give_up_locked(kMaxSizeIsTooSmall);
  }
  if (!flush_locked(slot, false)) give_up_locked(reason_for(last_error_));
  Chunk* const previous = std::exchange(slot.mapped, nullptr);
  slot.is_buffered = false;
  const std::optional<uint64_t> index = place(cleared, slot.lane);

  // Mapping is most of the time, so threads do it side by side.
  lock.unlock();
  if (index) slot.mapped = static_cast<Chunk*>(file_.map(kChunkBytes, trace::chunk_offset(*index)));
  if (slot.mapped != nullptr) {
    madvise(slot.mapped, kChunkBytes, kPopulateForWriting);
    slot.writer.start(*slot.mapped, slot.lane, slot.next_sequence++, now);
  } else {
    lock.lock();
    slot.spare.payload.fill(0);
    slot.writer.start(slot.spare, slot.lane, slot.next_sequence++, now);
    slot.is_buffered = is_recording_;
    slot.index = index;
    flush_locked(slot, true);
    lock.unlock();
  }
  if (previous != nullptr) munmap(previous, kChunkBytes);
  return true;
}

bool TraceFile::can_reuse(const std::vector<uint64_t>& chunks) {
  const std::lock_guard lock(mutex_);
  std::vector<bool> is_unused(chunks_);
  for (const uint64_t index : budget_.unused()) is_unused[index] = true;
  for (const uint64_t index : chunks) {
    if (index >= chunks_ || is_unused[index]) return false;
    is_unused[index] = true;
  }
  return true;
}

void TraceFile::stop_folding() {
  const std::lock_guard lock(mutex_);
  budget_.give_up_reserve();
}

bool TraceFile::put_checkpoint(std::span<const uint8_t> bytes, const std::vector<uint64_t>& unused_chunks) {
  const std::lock_guard lock(mutex_);
  uint32_t chunks = 0;
  const bool is_whole = trace::write_checkpoint(bytes, folds_ + 1, [&](const Chunk& chunk) {
    ++chunks;
    if (!budget_.has_room_for(chunk.header.lane)) give_up_locked(kMaxSizeIsTooSmall);
    return place(chunk, chunk.header.lane).has_value();
  });
  if (is_whole) header_.load()->folds = ++folds_;
  if (!is_whole || !save_header()) {
    give_up_locked(reason_for(last_error_));
    return false;
  }
  budget_.folded(chunks, unused_chunks);
  return !budget_.is_too_tight();
}

bool TraceFile::flush_locked(ChunkSlot& slot, bool with_running_calls) {
  if (!slot.is_buffered) return true;
  if (!slot.index) slot.index = place(cleared, slot.lane);
  if (!slot.index) return false;
  if ((std::atomic_ref(header_.load()->flags) & trace::kBuffered) == 0) {
    set_flag(trace::kBuffered);
    save_header();
  }
  // The lane's thread may be appending, so the commit is taken first and written last. The rest of the header
  // goes in the same write, since a kill must not leave this lane with the commit of a cleared chunk.
  const trace::Commit commit = std::atomic_ref(slot.spare.header.commit).load(std::memory_order_acquire);
  trace::ChunkHeader header = slot.spare.header;
  header.commit = commit;
  if (!with_running_calls) {
    header.commit.running = 0;
    header.commit.running_inverted = UINT8_MAX;
  }
  const uint64_t offset = trace::chunk_offset(*slot.index);
  return attempt([&] {
    const int first = file_.write_at(slot.spare.payload.data(), commit.length, offset + sizeof header);
    return first != 0 ? first : file_.write_at(&header, sizeof header, offset);
  });
}

void TraceFile::flush(ChunkSlot& slot) {
  const std::lock_guard lock(mutex_);
  flush_locked(slot, true);
}

void TraceFile::flush_header() {
  const std::lock_guard lock(mutex_);
  save_header();
}

void TraceFile::mark_exited(uint32_t how, int code) noexcept {
  trace::FileHeader& header = *header_;
  header.exit_code = code & 0xff;
  header.ended_ns = trace::wall_ns();
  set_flag(how);
  if (&header == &unmapped_header_ && file_.exists()) file_.write_at(&header, sizeof header, 0);
}

void TraceFile::give_up(const char* reason) {
  const std::lock_guard lock(mutex_);
  give_up_locked(reason);
}

void TraceFile::give_up_locked(const char* reason) {
  if (!is_recording_.exchange(false)) return;
  std::array<char, sizeof(trace::FileHeader::stop_reason)>& kept = header_.load()->stop_reason;
  std::string_view(reason).copy(kept.data(), kept.size());
  set_flag(trace::kLostEvents);
  save_header();
  std::array<char, 1024> line{};
  const auto end =
      fmt::format_to_n(line.begin(), line.size(),
                       "cannot write {}: {}. The program runs on; its trace is incomplete.", path_, reason);
  warn({line.begin(), end.out});
}

}  // namespace vramtrace::interpose
