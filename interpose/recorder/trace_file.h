// This process's .vtr file. It keeps no descriptor open between folds, never shrinks, and raises no signal.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>

#include "core/trace/chunk_writer.h"
#include "interpose/recorder/chunk_budget.h"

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

constexpr const char* kMaxSizeIsTooSmall =
    "--max-size is too small for this program's allocations and threads";

class TraceFile {
 public:
  void create(const std::string& folder, const std::string& stem, const std::string& run, uint64_t max_bytes);
  bool was_tried() const { return tried_; }
  const std::string& path() const { return path_; }
  bool is_recording() const { return is_recording_; }

  // Leaves the slot's writer on an empty chunk, unless events must wait for a fold; it then returns false.
  bool next_chunk(ChunkSlot& slot, trace::Ticks now) noexcept;
  bool has_room_for_events();

  template <class Answer>
  Answer ask(Answer (ChunkBudget::*question)() const) {
    const std::lock_guard lock(mutex_);
    return (budget_.*question)();
  }

  // Makes it the one that counts, in one step that a kill cannot split. False if little room is left even so.
  bool put_checkpoint(std::span<const uint8_t> bytes, const std::vector<uint64_t>& unused_chunks);

  // Reads the file back. The program may close its descriptor at any time.
  class Input {
   public:
    explicit Input(TraceFile& file) : file_(file) {}
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;
    ~Input();
    size_t operator()(uint64_t offset, void* into, size_t bytes);

   private:
    TraceFile& file_;
    int descriptor_ = -1;
  };

  // Writes out a chunk that is not mapped. Any thread may do so.
  void flush(ChunkSlot& slot) noexcept;

  void mark_exited(int code) noexcept;
  void give_up(const char* reason) noexcept;

 private:
  bool is_ours(int descriptor) const;
  int reopen();
  bool put_checkpoint_chunk(const trace::Chunk& chunk);
  bool write_at(int descriptor, const void* data, size_t bytes, uint64_t offset);
  bool store_at(int descriptor, const void* data, size_t bytes, uint64_t offset);
  void flush_locked(int descriptor, ChunkSlot& slot, bool with_running_calls);
  void save_header(int descriptor);
  void give_up_locked(const char* reason);

  std::mutex mutex_;
  std::string path_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  trace::FileHeader header_;
  trace::FileHeader* mapped_header_ = nullptr;
  void* inode_holder_ = nullptr;
  ChunkBudget budget_;
  bool tried_ = false;
  std::atomic<bool> is_recording_{true};
};

}  // namespace vramtrace::interpose
