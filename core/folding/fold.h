// Replays a trace's oldest events onto its checkpoint, and makes a new one. It has no names to go by.
#pragma once

#include "core/folding/stack_guesses.h"
#include "core/trace/file_reader.h"

namespace vramtrace::folding {

struct Result {
  std::vector<uint8_t> checkpoint;
  std::vector<uint64_t> unused_chunks;  // Once that is on file.
};

// Both throw UserError if the file is damaged, which a fold would hide.
class Fold {
 public:
  Fold(const std::string& path, trace::FileReader::Read read);

  const trace::FileReader& reader() const { return reader_; }

  // Coarse figures are thinned so as to take well under `room_bytes`. Call it once.
  Result until(trace::Ticks time, size_t room_bytes);

 private:
  std::string path_;
  StackGuesses guesses_;
  trace::FileReader reader_;
};

}  // namespace vramtrace::folding
