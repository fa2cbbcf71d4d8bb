// One process's replay, kept up with its growing file. Each event is replayed once, unless the replay can
// only stay exact by starting over.
#pragma once

#include <memory>

#include "core/summary/replayed_process.h"

namespace vramtrace::summary {

class FollowedProcess {
 public:
  // Both throw UserError if the file cannot be read.
  FollowedProcess(const std::filesystem::path& file, symbols::Names& names, const trace::Run& run);
  void catch_up(const trace::Run& run);

  // Its figures are then final, and those of a report.
  bool has_ended() const { return has_ended_; }
  const ReplayedProcess& replayed() const { return *process_; }

 private:
  void start_over(const trace::Run& run);
  bool replay_more(const trace::Run& run);

  std::filesystem::path file_;
  symbols::Names& names_;
  std::unique_ptr<ReplayedProcess> process_;
  trace::FileReader::Bookmark bookmark_;
  bool is_overtaken_ = false;
  bool has_ended_ = false;
};

}  // namespace vramtrace::summary
