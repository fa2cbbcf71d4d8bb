// Takes up the replay of a growing file where an earlier reader left it.
#include <algorithm>

#include "core/trace/file_reader.h"

namespace vramtrace::trace {

uint32_t FileReader::first_sequence(const Bookmark& bookmark, uint32_t lane) {
  const auto known = bookmark.lanes.find(lane);
  return known != bookmark.lanes.end() ? known->second.sequence : 0;
}

bool FileReader::resume(Cursor& cursor, const Bookmark::Place& place) {
  const ChunkEntry* const chunk =
      std::ranges::find(cursor.next_chunk, cursor.last_chunk + 1, place.sequence, &ChunkEntry::sequence);
  if (chunk > cursor.last_chunk) return false;
  cursor.next_chunk = chunk;
  cursor.thread = place.thread;
  // Each event is coded against those before it in its chunk.
  for (size_t decoded = 0; decoded < place.offset; decoded = cursor.in - cursor.payload.get()) {
    if (!step(cursor) || cursor.next_chunk != chunk + 1) return false;
  }
  return true;
}

bool FileReader::resume(std::vector<Cursor>& cursors, const Bookmark& bookmark,
                        std::vector<Cursor*>& with_events) {
  size_t lanes_found = 0;
  for (Cursor& cursor : cursors) {
    Bookmark::Place place{.delivered = true};
    const auto known = bookmark.lanes.find(cursor.last_chunk->lane);
    if (known != bookmark.lanes.end()) {
      place = known->second;
      ++lanes_found;
    }
    if (!resume(cursor, place)) {
      if (bookmark.has_moved) return false;
      note_damage();
      place.delivered = true;
    }
    if (place.delivered && !step(cursor)) continue;
    if (bookmark.has_moved && place.delivered && cursor.when < bookmark.now && cursors.size() > 1)
      return false;
    with_events.push_back(&cursor);
  }
  if (lanes_found == bookmark.lanes.size()) return true;
  if (!bookmark.has_moved) note_damage();
  return !bookmark.has_moved;
}

void FileReader::mark(const std::vector<Cursor>& cursors, Bookmark& bookmark) {
  for (const Cursor& cursor : cursors) {
    const ChunkEntry& chunk = cursor.next_chunk[-1];
    const bool exhausted = !cursor.payload;
    bookmark.lanes[chunk.lane] = {
        chunk.sequence,
        exhausted ? chunk.commit.length : static_cast<size_t>(cursor.in - cursor.payload.get()), exhausted,
        cursor.thread};
  }
}

}  // namespace vramtrace::trace
