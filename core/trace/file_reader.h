// Reads one .vtr file, finished or still growing.
//
// Nothing is delivered from a chunk whose checksum fails, and every loss is named in `problems()`.
// Memory follows the number of definitions and lanes, not of events.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/trace/clock.h"
#include "core/trace/codec.h"

namespace vramtrace::trace {

class FileReader {
 public:
  // Throws UserError if the file is missing, foreign or of a newer major version.
  explicit FileReader(std::filesystem::path path);

  // Who wrote the file and when, without indexing it. Both are blank if its first chunk is lost.
  static std::pair<Process, Anchor> identify(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const FileHeader& header() const { return header_; }
  const Definitions& definitions() const { return definitions_; }
  const Clock& clock() const { return clock_; }
  const std::vector<RunningCall>& running_calls() const { return running_; }
  Ticks first_tick() const { return first_tick_; }
  Ticks last_tick() const { return last_tick_; }

  // Why events may be missing. Final only after `replay`.
  const std::set<std::string>& problems() const { return problems_; }

  // Calls `visitor.advance(time, thread)` and then `visitor.on(event)` for every event, in order of time.
  template <class Visitor>
  void replay(Visitor& visitor);

  // How far a growing file has been replayed. It outlives the reader, which sees the file as it was opened.
  struct Bookmark {
    struct Place {
      uint32_t sequence = 0;
      size_t offset = 0;  // Of the end of the last event that was decoded.
      bool delivered = false;
      uint32_t thread = 0;
    };
    std::map<uint32_t, Place> lanes;
    Ticks now = 0;
  };

  // Replays from `bookmark` to the time `until`, and moves it there. False, with nothing delivered, if a
  // chunk that it points into has gone, or if an event has since been written that belongs before it.
  template <class Visitor>
  bool replay_more(Visitor& visitor, Bookmark& bookmark, Ticks until);

 private:
  struct ChunkEntry {
    uint64_t index;
    Commit commit;
    uint32_t lane;
    uint32_t sequence;
  };
  using Payload = std::array<uint8_t, kChunkBytes + kMaxEventBytes>;

  // A position in one lane, with its next event decoded.
  struct Cursor {
    const ChunkEntry* next_chunk = nullptr;
    const ChunkEntry* last_chunk = nullptr;
    std::unique_ptr<Payload> payload;
    const uint8_t* in = nullptr;
    const uint8_t* end = nullptr;
    EventCodec codec;
    unsigned type = 0;
    Ticks when = 0;
    uint32_t thread = 0;
  };

  FileReader() = default;
  void open(std::filesystem::path path);
  size_t read_at(uint64_t offset, void* into, size_t bytes);
  void index_chunks();
  void note_running(const ChunkHeader& header);
  void read_definitions();
  void check_references();
  size_t load(const ChunkEntry& chunk, Payload& payload);
  bool load_next_chunk(Cursor& cursor);
  std::vector<Cursor> open_lanes();
  void note_damage();
  bool resume(std::vector<Cursor>& cursors, const Bookmark& bookmark, std::vector<Cursor*>& with_events);
  static void mark(const std::vector<Cursor>& cursors, Bookmark& bookmark);

  [[gnu::always_inline]] bool step(Cursor& cursor) {
    for (;;) {
      if (cursor.in >= cursor.end && !load_next_chunk(cursor)) return false;
      const uint8_t* in = cursor.in;
      cursor.type = cursor.codec.read(in, cursor.when);
      cursor.in = in;
      if (in <= cursor.end) return true;  // Otherwise the file was cut inside this event.
    }
  }

  template <class Table>
  void check(uint32_t& id, const Table& table) {
    if (id >= table.size()) [[unlikely]] {
      id = 0;
      note_damage();
    }
  }

  template <class Record>
  [[gnu::always_inline]] void check_ids(Record& record) {
    if constexpr (requires { record.stack; }) check(record.stack, definitions_.stacks);
    if constexpr (requires { record.device; }) check(record.device, definitions_.devices);
    if constexpr (requires { record.api; }) check(record.api, definitions_.strings);
    if constexpr (requires { record.label; }) check(record.label, definitions_.strings);
    if constexpr (requires { record.name; }) check(record.name, definitions_.strings);
    if constexpr (std::is_same_v<Record, FftPlan>) {
      check(record.type, definitions_.strings);
      check(record.layout, definitions_.strings);
    }
  }

  std::filesystem::path path_;
  std::ifstream file_;
  FileHeader header_;
  std::vector<ChunkEntry> event_chunks_;  // By lane, then sequence.
  std::vector<ChunkEntry> definition_chunks_;
  std::vector<RunningCall> running_;
  Definitions definitions_;
  Clock clock_;
  Ticks first_tick_ = 0;
  Ticks last_tick_ = 0;
  std::set<std::string> problems_;
};

template <class Visitor>
void FileReader::replay(Visitor& visitor) {
  Bookmark start;
  replay_more(visitor, start, UINT64_MAX);
}

template <class Visitor>
bool FileReader::replay_more(Visitor& visitor, Bookmark& bookmark, Ticks until) {
  std::vector<Cursor> cursors = open_lanes();
  std::vector<Cursor*> heap;
  if (!resume(cursors, bookmark, heap)) return false;
  // Within one tick a free goes first, since the allocation beside it may have been given its address.
  const auto rank = [](const Cursor* cursor) {
    return cursor->when * 2 + (cursor->type == kTypeIn<Release, EventRecords> ? 0 : 1);
  };
  const auto later = [&](const Cursor* a, const Cursor* b) { return rank(a) > rank(b); };
  std::make_heap(heap.begin(), heap.end(), later);

  const uint64_t last_rank = std::min(until, UINT64_MAX / 2) * 2 + 1;
  Ticks now = bookmark.now;
  while (!heap.empty() && rank(heap.front()) <= last_rank) {
    std::pop_heap(heap.begin(), heap.end(), later);
    Cursor& cursor = *heap.back();
    const uint64_t turn_ends = heap.size() > 1 ? std::min(rank(heap.front()), last_rank) : last_rank;
    bool more = true;
    do {
      now = std::max(now, cursor.when);
      with_type(cursor.codec.records(), cursor.type, [&]<class Record>(Record& record) {
        if constexpr (std::is_same_v<Record, Thread>) {
          cursor.thread = record.id;
        } else {
          check_ids(record);
          visitor.advance(now, cursor.thread);
          visitor.on(std::as_const(record));
        }
      });
      more = step(cursor);
    } while (more && rank(&cursor) <= turn_ends);
    if (more) {
      std::push_heap(heap.begin(), heap.end(), later);
    } else {
      heap.pop_back();
    }
  }
  bookmark.now = now;
  mark(cursors, bookmark);
  return true;
}

}  // namespace vramtrace::trace
