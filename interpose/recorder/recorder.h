// What a process's threads share: the file, the definitions and the pool of lanes.
//
// The file is made when the first lane is taken. The methods that are not noexcept belong inside `contain`.
#pragma once

#include <tsl/robin_map.h>

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "core/trace/definitions.h"
#include "interpose/base/hash.h"
#include "interpose/base/per_process.h"
#include "interpose/base/ticks_x86.h"
#include "interpose/recorder/trace_file.h"

namespace vramtrace::interpose {

class Lane;

class Recorder {
 public:
  bool is_open() const { return open_.load(std::memory_order_acquire); }

  Lane* take_lane();
  void return_lane(Lane* lane);

  trace::StringId intern(std::string_view text);
  trace::ModuleId intern(trace::Module module);
  trace::DeviceId intern(trace::Device device);
  // `frames` are innermost first, and their ids and callers are filled in here.
  trace::StackId intern(const std::vector<trace::StackNode>& frames);
  trace::StackId join(trace::StackId native, trace::StackId python);

  void note_gap(bool loses_events, const std::string& text);
  void anchor_if_due();

  // Runs when the program exits, before the libraries that it had loaded by now shut down.
  void at_exit(void (*last_words)());
  void finish(int exit_code);
  bool has_exited() const { return exited_.load(std::memory_order_relaxed); }

  Ticks ticks_in(double seconds) const { return static_cast<Ticks>(seconds * ticks_per_second_); }
  TraceFile& file() { return file_; }

 private:
  void open();
  void write_anchor();
  template <class Record>
  void define(const Record& record);
  trace::StackId intern_node(trace::StackNode node);

  TraceFile file_;
  std::atomic<bool> open_{false};
  std::atomic<bool> exited_{false};
  double ticks_per_second_ = 0;

  std::mutex mutex_;  // Guards all that follows.
  ChunkSlot definitions_;
  Ticks next_anchor_ = 0;
  std::vector<Lane*> lanes_;
  std::vector<Lane*> idle_lanes_;
  std::vector<void (*)()> last_words_;
  std::map<std::string, trace::StringId, std::less<>> strings_;
  std::map<std::string, trace::ModuleId> modules_;
  std::map<std::string, trace::DeviceId> devices_;
  tsl::robin_map<std::pair<uint64_t, uint64_t>, trace::StackId, Hash> stack_nodes_;
  std::set<std::string> gaps_;
};

inline Recorder& recorder() { return per_process<Recorder>(); }

// Notes when this process began, which is time zero in its reports.
void mark_origin();

}  // namespace vramtrace::interpose
