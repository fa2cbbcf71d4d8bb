// This process's .vtr file. It keeps no descriptor open, never shrinks, and raises no signal.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>

#include "core/trace/chunk_writer.h"

namespace vramtrace::interpose {

// One lane's current chunk: a mapping of the file, or else `spare`.
struct ChunkSlot {
  trace::ChunkWriter writer;
  uint32_t lane = 0;
  uint32_t next_sequence = 0;
  trace::Chunk* mapped = nullptr;
  std::optional<uint64_t> buffered_index;  // Where `spare` belongs. With none, it is thrown away.
  trace::Chunk spare;  // NOLINT: left untouched, so that it costs no memory until it is needed.
};

class TraceFile {
 public:
  void create(const std::string& folder, const std::string& stem, const std::string& run);
  bool was_tried() const { return tried_; }

  // Always leaves the slot's writer on an empty chunk.
  void next_chunk(ChunkSlot& slot, trace::Ticks now) noexcept;

  // Writes out a chunk that is not mapped. Any thread may do so.
  void flush(ChunkSlot& slot) noexcept;

  void mark_exited(int code) noexcept;
  void give_up(const char* reason) noexcept;

 private:
  int reopen();
  bool write_at(int descriptor, const void* data, size_t bytes, uint64_t offset);
  void flush_locked(int descriptor, ChunkSlot& slot, bool with_running_calls);
  void save_header(int descriptor);
  void give_up_locked(const char* reason);

  std::mutex mutex_;
  std::string path_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  trace::FileHeader header_;
  trace::FileHeader* mapped_header_ = nullptr;
  bool tried_ = false;
};

}  // namespace vramtrace::interpose
