#include "tests/fuzz/trace_input.h"

#include <cstring>
#include <fstream>
#include <map>
#include <vector>

#include "core/trace/checksum_x86.h"

namespace vramtrace::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostProcesses = 4;

// What the input lacks keeps its default.
template <class Value>
Value take(std::string_view& bytes, Value value = {}) {
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

template <class Value>
void append(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

class ProcessFile {
 public:
  void add(uint32_t lane, uint8_t quirks, std::string_view piece) {
    if ((quirks & kCheckpoint) != 0) lane = trace::checkpoint_lane(folds_ = 1);
    if ((quirks & kSkipsSequence) != 0) ++sequences_[lane];
    trace::ChunkHeader header{.lane = lane, .sequence = sequences_[lane]++};
    if ((quirks & kOwnTicks) != 0) {
      header.first = take<trace::Ticks>(piece);
      header.last = take<trace::Ticks>(piece);
    }
    if ((quirks & kRunningCall) != 0)
      header.running[header.commit.running++] = take<trace::RunningCall>(piece);
    header.commit.running_inverted = static_cast<uint8_t>(~header.commit.running);

    const size_t length = std::min(piece.size(), sizeof(trace::Chunk::payload) - sizeof(uint64_t));
    const std::string payload = std::string(piece.substr(0, length)) + std::string(sizeof(uint64_t), '\0');
    header.commit.length = static_cast<uint16_t>(length);
    header.commit.checksum = trace::Checksum(lane, header.sequence)
                                 .extend(reinterpret_cast<const uint8_t*>(payload.data()), length) ^
                             (quirks & kBadChecksum);
    append(chunks_.emplace_back(), header);
    chunks_.back() += payload;
  }

  void save(const fs::path& path, const Options& options) const {
    const trace::FileHeader header{.flags = options.file_flags,
                                   .chunks = chunks_.size(),
                                   .exit_code = options.exit_code,
                                   .folds = folds_};
    std::ofstream file(path, std::ios::binary);
    file.write(reinterpret_cast<const char*>(&header), sizeof header);
    for (uint64_t index = 0; const std::string& chunk : chunks_)
      file.seekp(static_cast<std::streamoff>(trace::chunk_offset(index++))) << chunk;
    file.close();
    const size_t missing = options.cut == 0 ? 0 : sizeof(trace::Chunk::payload) - options.cut;
    fs::resize_file(path, trace::chunk_offset(chunks_.size()) - missing);
  }

 private:
  std::vector<std::string> chunks_;
  std::map<uint32_t, uint32_t> sequences_;
  uint32_t folds_ = 0;
};

}  // namespace

std::string_view next_piece(std::string_view& input) {
  const std::string_view piece = input.substr(0, input.find(kSeparator));
  input.remove_prefix(std::min(piece.size() + kSeparator.size(), input.size()));
  return piece;
}

size_t payload_start(std::string_view piece) {
  const int quirks = piece.size() > 1 ? piece[1] : 0;
  return std::min(piece.size(), 2 + ((quirks & kOwnTicks) != 0 ? 2 * sizeof(trace::Ticks) : 0) +
                                    ((quirks & kRunningCall) != 0 ? sizeof(trace::RunningCall) : 0));
}

Options lay_out(std::string_view input, const fs::path& folder) {
  std::string_view piece = next_piece(input);
  const auto options = take<Options>(piece);
  std::vector<ProcessFile> files(1);
  while (!input.empty()) {
    piece = next_piece(input);
    const auto lane = take<uint8_t>(piece);
    const auto quirks = take<uint8_t>(piece);
    if ((quirks & kNewProcess) != 0 && files.size() < kMostProcesses) files.emplace_back();
    files.back().add(lane, quirks, piece);
  }
  for (const auto& earlier : fs::directory_iterator(folder)) fs::remove(earlier);
  for (int number = 0; const ProcessFile& file : files)
    file.save(folder / (std::to_string(++number) + "@story.vtr"), options);
  return options;
}

std::string as_input(const Options& options, const std::deque<trace::Chunk>& chunks) {
  std::string input;
  append(input, options);
  for (const auto& [header, payload] : chunks) {
    const bool begins_process =
        input.size() > sizeof options && header.lane == trace::kDefinitionLane && header.sequence == 0;
    input += kSeparator;
    append(input, static_cast<uint8_t>(header.lane));
    append(input, static_cast<uint8_t>(kOwnTicks | (begins_process ? kNewProcess : 0) |
                                       (header.lane > trace::kClearedLane ? kCheckpoint : 0)));
    append(input, header.first);
    append(input, header.last);
    input.append(payload.begin(), payload.begin() + header.commit.length);
  }
  return input;
}

}  // namespace vramtrace::fuzz
