// Takes up the replay of a growing file where an earlier reader left it.
#include <algorithm>

#include "core/trace/file_reader.h"

namespace vramtrace::trace {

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
    if (!bookmark.lanes.empty()) {
      cursor.next_chunk =
          std::ranges::find(cursor.next_chunk, cursor.last_chunk + 1, place.sequence, &ChunkEntry::sequence);
      if (cursor.next_chunk > cursor.last_chunk) return false;
    }
    // Each event is coded against those before it in its chunk.
    const ChunkEntry* const following = cursor.next_chunk + 1;
    for (size_t decoded = 0; decoded < place.offset; decoded = cursor.in - cursor.payload->data()) {
      if (!step(cursor) || cursor.next_chunk != following) return false;
    }
    cursor.thread = place.thread;
    if (place.delivered && !step(cursor)) continue;
    if (place.delivered && cursor.when < bookmark.now && cursors.size() > 1) return false;
    with_events.push_back(&cursor);
  }
  return lanes_found == bookmark.lanes.size();
}

void FileReader::mark(const std::vector<Cursor>& cursors, Bookmark& bookmark) {
  for (const Cursor& cursor : cursors) {
    const ChunkEntry& chunk = cursor.next_chunk[-1];
    const bool exhausted = !cursor.payload;
    bookmark.lanes[chunk.lane] = {
        chunk.sequence,
        exhausted ? chunk.commit.length : static_cast<size_t>(cursor.in - cursor.payload->data()), exhausted,
        cursor.thread};
  }
}

}  // namespace vramtrace::trace
