// Appends records to a chunk in memory. Whenever the process dies, the chunk holds every record whose
// append had returned and every call that was running, and nothing half written counts.
#pragma once

#include <atomic>
#include <bit>

#include "core/trace/checksum_x86.h"
#include "core/trace/codec.h"
#include "core/trace/layout.h"

namespace vramtrace::trace {

class ChunkWriter {
 public:
  // Moves on to `chunk`, whose payload is zeros, and takes the running calls along.
  void start(Chunk& chunk, uint32_t lane, uint32_t sequence, Ticks now) {
    chunk.header.lane = lane;
    chunk.header.sequence = sequence;
    chunk.header.first = chunk.header.last = now;
    Chunk* const previous = std::exchange(chunk_, &chunk);
    if (previous != nullptr) chunk.header.running = previous->header.running;
    Commit closed = commit_;
    codec_ = {};
    checksum_ = {lane, sequence};
    finish(chunk.payload.data());
    closed.running = 0;
    if (previous != nullptr && previous != &chunk) publish(*previous, closed);
  }

  bool has_room(size_t bytes) const {
    return chunk_ != nullptr && commit_.length + bytes + sizeof(uint64_t) <= chunk_->payload.size();
  }

  // Each append needs `has_room` for kMaxEventBytes or kMaxDefinitionBytes.
  template <class Record>
  [[gnu::always_inline]] void append(const Record& record) {
    chunk_->header.last = instant(record);
    finish(codec_.write(cursor(), record));
  }

  template <class Record>
  void append_definition(const Record& record) {
    finish(write_definition(cursor(), record));
  }

  void begin_call(const RunningCall& call) {
    chunk_->header.running[commit_.running++] = call;
    publish(*chunk_, commit_);
  }

  // Takes effect with the next append, so that a call is never both running and returned, or neither.
  void end_call() { --commit_.running; }

 private:
  uint8_t* cursor() { return chunk_->payload.data() + commit_.length; }

  [[gnu::always_inline]] void finish(const uint8_t* end) {
    const size_t length = end - chunk_->payload.data();
    commit_.length = static_cast<uint16_t>(length);
    commit_.checksum = checksum_.extend(chunk_->payload.data(), length);
    publish(*chunk_, commit_);
  }

  static void publish(Chunk& chunk, Commit commit) {
    commit.running_inverted = ~commit.running;
    std::atomic_ref(chunk.header.commit).store(commit, std::memory_order_release);
  }

  Chunk* chunk_ = nullptr;
  Commit commit_;
  Checksum checksum_;
  EventCodec codec_;
};

}  // namespace vramtrace::trace
