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
#include "core/trace/ticks_x86.h"
#include "interpose/base/hash.h"
#include "interpose/base/per_process.h"
#include "interpose/recorder/trace_file.h"

namespace vramtrace::interpose {

using trace::Ticks;
using trace::ticks;

class Lane;

// Definitions are never folded away, so past a limit the less needed ones are refused, and get the id 0.
enum class Need { Optional, Usual, Essential };

class Recorder {
 public:
  bool is_open() const { return open_.load(std::memory_order_acquire); }
  bool has_begun() const { return has_begun_; }

  Lane* take_lane();
  void return_lane(Lane* lane);

  trace::StringId intern(std::string_view text, Need need = Need::Usual);
  trace::ModuleId intern(trace::Module module);
  trace::DeviceId intern(trace::Device device);
  void add(const trace::Pool& pool);
  // `frames` are innermost first, and their ids and callers are filled in here.
  trace::StackId intern(const std::vector<trace::StackNode>& frames);
  trace::StackId join(trace::StackId native, trace::StackId python, trace::StringId compiled_function = 0);

  void note_gap(bool loses_events, const std::string& text);
  void anchor_if_due();
  void flush();

  // Runs when the program exits, before the libraries that it had loaded by now shut down.
  void at_exit(void (*last_words)());
  void finish(int exit_code);
  bool has_exited() const { return exited_.load(std::memory_order_relaxed); }

  Ticks ticks_in(double seconds) const { return static_cast<Ticks>(seconds * ticks_per_second_); }
  TraceFile& file() { return file_; }

 private:
  // By a hash of 64 bits, in halves so that an entry takes 16 bytes.
  using Digest = std::array<uint32_t, 2>;
  struct DigestHash {
    size_t operator()(Digest digest) const { return digest[0]; }
  };
  using Ids = tsl::robin_map<Digest, uint32_t, DigestHash>;

  template <class Make>
  uint32_t find_or_define(Ids& ids, uint64_t hash, Need need, Make&& make);
  void open();
  void write_anchor();
  template <class Record>
  void define(const Record& record);
  bool has_room(Need need);
  trace::StackId intern_node(trace::StackNode node);

  TraceFile file_;
  std::atomic<bool> has_begun_{false};
  std::atomic<bool> open_{false};
  std::atomic<bool> exited_{false};
  double ticks_per_second_ = 0;

  std::mutex mutex_;  // Guards all that follows.
  trace::Process process_;
  ChunkSlot definitions_;
  Ticks next_anchor_ = 0;
  std::vector<Lane*> lanes_;
  std::vector<Lane*> idle_lanes_;
  std::vector<void (*)()> last_words_;
  double room_left_ = 1;  // The share of the file's room for definitions.
  bool is_full_ = false;
  Ids strings_;
  Ids modules_;
  Ids stack_nodes_;
  std::map<std::string, trace::DeviceId> devices_;
  std::set<std::string> gaps_;
};

inline Recorder& recorder() { return per_process<Recorder>(); }

// Notes when this process began, from which its reports count.
void mark_time_zero();

}  // namespace vramtrace::interpose
