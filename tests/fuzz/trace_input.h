// A fuzzer's bytes as a trace's folder. Checksums, lengths and sequences are made to fit, or hardly any input
// would get past them.
//
// An input is pieces with kSeparator between them, so that bytes can be inserted anywhere. The first piece is
// Options. Each other is a byte for its lane, a byte of Quirks, and a chunk's payload.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/trace/layout.h"

namespace vramtrace::fuzz {

constexpr std::string_view kSeparator =
    "\xfe"
    "CUT";

struct Options {
  uint8_t output = 0;
  uint8_t view = 0;
  uint8_t file_flags = trace::kExited;
  uint8_t exit_code = 0;
  uint8_t cut = 0;  // If not 0, each file ends this far into its last payload.
};

enum Quirks : uint8_t {
  kNewProcess = 1,   // The chunk begins another file.
  kOwnTicks = 2,     // The payload is preceded by the chunk's first and last tick,
  kRunningCall = 4,  // and by a RunningCall.
  kBadChecksum = 8,
  kSkipsSequence = 16,
  kCheckpoint = 32,  // Whatever its lane says, and the file is marked as folded.
};

// Takes it off `input`.
std::string_view next_piece(std::string_view& input);
size_t payload_start(std::string_view piece);

// Empties `folder` first.
Options lay_out(std::string_view input, const std::filesystem::path& folder);

std::string as_input(const Options& options, const std::deque<trace::Chunk>& chunks);

}  // namespace vramtrace::fuzz
