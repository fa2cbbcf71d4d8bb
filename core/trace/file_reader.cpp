#include "core/trace/file_reader.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "core/error.h"
#include "core/trace/checksum_x86.h"
#include "core/trace/progress.h"

namespace vramtrace::trace {
namespace {

constexpr const char* kCut = "the file was cut short";
constexpr size_t kSmallestDefinitionBytes = 5;

// Ids count up, so one can only skip as far as lost chunks explain. That bounds what a false id can cost.
template <class Record>
bool place(std::vector<Record>& table, Record record, size_t& allowed_skip) {
  const size_t id = record.id;
  if (id < table.size() || id - table.size() > allowed_skip) return false;
  allowed_skip -= id - table.size();
  table.resize(id);
  table.push_back(std::move(record));
  return true;
}

}  // namespace

FileReader::FileReader(std::filesystem::path path) {
  open(std::move(path));
  index_chunks();
  read_definitions();
  check_references();
  clock_ = Clock(definitions_.anchors);

  if ((header_.flags & kLostEvents) != 0)
    problems_.insert("recording stopped early: the trace could not be written");
  if ((header_.flags & (kBuffered | kExited)) == kBuffered) {
    problems_.insert(
        "the file system refused shared mappings, so up to 64 KiB of each thread's last events are missing");
  }
  for (const Gap& gap : definitions_.gaps) {
    if (gap.loses_events) problems_.insert(gap.text);
  }
}

size_t FileReader::read_at(uint64_t offset, void* into, size_t bytes) {
  file_.clear();
  file_.seekg(static_cast<std::streamoff>(offset));
  file_.read(static_cast<char*>(into), static_cast<std::streamsize>(bytes));
  return static_cast<size_t>(file_.gcount());
}

std::pair<Process, Anchor> FileReader::identify(const std::filesystem::path& path) {
  FileReader reader;
  reader.open(path);
  ChunkHeader first;
  reader.read_at(chunk_offset(0), &first, sizeof first);
  if (first.lane == kDefinitionLane)
    reader.definition_chunks_.push_back({0, first.commit, first.lane, first.sequence});
  reader.read_definitions();
  return {reader.definitions_.process, Clock(reader.definitions_.anchors).origin()};
}

void FileReader::open(std::filesystem::path path) {
  path_ = std::move(path);
  file_.rdbuf()->pubsetbuf(nullptr, 0);
  file_.open(path_, std::ios::binary);
  if (!file_) throw UserError(fmt::format("cannot read {}: {}", path_.string(), std::strerror(errno)));
  const size_t bytes = read_at(0, &header_, sizeof header_);
  const std::string name = path_.string();
  if (bytes == 0) throw UserError(fmt::format("{} is empty", name));
  if (header_.magic != kMagic || bytes < kMagic.size())
    throw UserError(fmt::format("{} is not a vramtrace trace", name));
  if (bytes < sizeof header_) throw UserError(fmt::format("{} was cut inside its header", name));
  if (header_.major > kMajorVersion) {
    throw UserError(
        fmt::format("{} has format version {}.{}, newer than this vramtrace reads ({}.x): upgrade vramtrace",
                    name, header_.major, header_.minor, kMajorVersion));
  }
}

void FileReader::index_chunks() {
  ChunkHeader chunk;
  uint64_t index = 0;
  for (; index < header_.chunks && read_at(chunk_offset(index), &chunk, sizeof chunk) == sizeof chunk;
       ++index) {
    if (chunk.lane == 0) note_damage();
    if (chunk.lane <= kDefinitionLane) {
      if (chunk.lane != 0) definition_chunks_.push_back({index, chunk.commit, chunk.lane, chunk.sequence});
      continue;
    }
    first_tick_ = event_chunks_.empty() ? chunk.first : std::min(first_tick_, chunk.first);
    last_tick_ = std::max(last_tick_, chunk.last);
    event_chunks_.push_back({index, chunk.commit, chunk.lane, chunk.sequence});
    note_running(chunk);
  }
  char last_byte = 0;
  if (index < header_.chunks || read_at(chunk_offset(index) - 1, &last_byte, 1) == 0) problems_.insert(kCut);

  uint64_t in_use = 0;
  // In a growing file, the events just indexed may use definitions that were written meanwhile.
  for (; read_at(chunk_offset(index), &chunk, sizeof chunk) == sizeof chunk && chunk.lane != 0; ++index) {
    if (chunk.commit.length != 0) in_use = index + 1;
    if (chunk.lane == kDefinitionLane)
      definition_chunks_.push_back({index, chunk.commit, chunk.lane, chunk.sequence});
  }
  for (ChunkEntry& entry : definition_chunks_)
    read_at(chunk_offset(entry.index), &entry.commit, sizeof entry.commit);
  FileHeader current;
  read_at(0, &current, sizeof current);
  if (index > current.chunks + 1 || in_use > current.chunks) note_damage();

  const auto by_place = [](const ChunkEntry& chunk_entry) {
    return std::pair(chunk_entry.lane, chunk_entry.sequence);
  };
  std::ranges::sort(event_chunks_, {}, by_place);
  std::ranges::sort(definition_chunks_, {}, by_place);
}

void FileReader::note_running(const ChunkHeader& header) {
  const size_t count = header.commit.running;
  if (count > kMaxRunningCalls || (count ^ header.commit.running_inverted) != 0xff) return note_damage();
  for (size_t depth = 0; depth < count; ++depth) {
    const RunningCall& call = header.running[depth];
    // A kill between two chunks leaves the call in both.
    const auto same = [&](const RunningCall& other) {
      return other.start == call.start && other.api == call.api;
    };
    if (running_.empty() || !same(running_.back())) running_.push_back(call);
  }
}

size_t FileReader::load(const ChunkEntry& chunk, Payload& payload) {
  const size_t length = chunk.commit.length;
  const size_t present = read_at(chunk_offset(chunk.index) + sizeof(ChunkHeader), payload.data(), length);
  std::fill_n(payload.begin() + static_cast<ptrdiff_t>(present), kMaxEventBytes, 0);
  if (present < length) {
    problems_.insert(kCut);
    return present;
  }
  if (Checksum(chunk.lane, chunk.sequence).extend(payload.data(), length) == chunk.commit.checksum)
    return length;
  note_damage();
  return 0;
}

void FileReader::read_definitions() {
  constexpr size_t kMostLostChunks = 64;
  size_t allowed_skip = 0;
  size_t lost_chunks = 0;
  uint32_t expected_sequence = 0;
  const auto store = [&]<class Record>(Record record) {
    bool placed = true;
    if constexpr (std::is_same_v<Record, Process>)
      definitions_.process = std::move(record);
    else if constexpr (std::is_same_v<Record, Setting>)
      definitions_.settings.push_back(std::move(record));
    else if constexpr (std::is_same_v<Record, Anchor>)
      definitions_.anchors.push_back(record);
    else if constexpr (std::is_same_v<Record, Gap>)
      definitions_.gaps.push_back(std::move(record));
    else if constexpr (std::is_same_v<Record, String>)
      placed = place(definitions_.strings, std::move(record), allowed_skip);
    else if constexpr (std::is_same_v<Record, Module>)
      placed = place(definitions_.modules, std::move(record), allowed_skip);
    else if constexpr (std::is_same_v<Record, StackNode>)
      placed = place(definitions_.stacks, record, allowed_skip);
    else
      placed = record.id <= kMaxDevices && place(definitions_.devices, std::move(record), allowed_skip);
    if (!placed) note_damage();
  };

  const auto payload = std::make_unique<Payload>();
  for (const ChunkEntry& chunk : definition_chunks_) {
    const uint8_t* in = payload->data();
    const uint8_t* const end = in + load(chunk, *payload);
    if (chunk.sequence != expected_sequence || (in == end && chunk.commit.length != 0)) {
      note_damage();
      if (++lost_chunks <= kMostLostChunks) allowed_skip += kChunkBytes / kSmallestDefinitionBytes;
    }
    expected_sequence = chunk.sequence + 1;
    while (in < end && read_definition(in, end, store)) {
    }
  }
}

void FileReader::check_references() {
  const auto check_earlier = [&](StackId& other, StackId id) {
    if (other >= id && other != 0) {
      other = 0;
      note_damage();
    }
  };
  for (StackNode& node : definitions_.stacks) {
    check_earlier(node.caller, node.id);
    check_earlier(node.python, node.id);
    check(node.module, definitions_.modules);
    check(node.file, definitions_.strings);
    check(node.function, definitions_.strings);
  }
  for (RunningCall& call : running_) check_ids(call);
}

std::vector<FileReader::Cursor> FileReader::open_lanes() {
  std::vector<Cursor> cursors;
  for (const ChunkEntry& chunk : event_chunks_) {
    const bool continues = !cursors.empty() && cursors.back().last_chunk->lane == chunk.lane;
    if (chunk.sequence != (continues ? cursors.back().last_chunk->sequence + 1 : 0)) note_damage();
    if (!continues) cursors.emplace_back().next_chunk = &chunk;
    cursors.back().last_chunk = &chunk;
  }
  return cursors;
}

bool FileReader::load_next_chunk(Cursor& cursor) {
  if (!cursor.payload) cursor.payload = std::make_unique<Payload>();
  while (cursor.next_chunk <= cursor.last_chunk) {
    const size_t length = load(*cursor.next_chunk++, *cursor.payload);
    chunks_replayed.fetch_add(1, std::memory_order_relaxed);
    if (length == 0) continue;
    cursor.codec = {};
    cursor.in = cursor.payload->data();
    cursor.end = cursor.in + length;
    return true;
  }
  cursor.payload.reset();
  return false;
}

void FileReader::note_damage() { problems_.insert("parts of the file are damaged and were left out"); }

}  // namespace vramtrace::trace
