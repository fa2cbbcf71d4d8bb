// Perfetto's TrackEvent format: tracks, slices, counters and interned names. It knows nothing of GPUs.
#pragma once

#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace vramtrace::reporters {

class PerfettoStream {
 public:
  using Track = uint64_t;
  using Interned = uint64_t;  // Never 0.

  // Each has numbers of its own in the file. The values are InternedData's fields.
  enum class Table : uint8_t { EventNames = 2, ArgumentNames = 3, ArgumentTexts = 29 };

  struct Argument {
    // The values are DebugAnnotation's fields.
    enum class Type : uint8_t { Number = 3, Pointer = 7, Text = 17 };

    Interned name = 0;
    Type type = Type::Number;
    uint64_t value = 0;
  };

  explicit PerfettoStream(std::ostream& out);

  Interned intern(Table table, std::string_view text);

  Track add_process(uint32_t pid, std::string_view name);
  Track add_thread(uint32_t pid, uint32_t thread);
  Track add_track(Track parent, std::string_view name) { return add_child(parent, name, false); }
  Track add_byte_counter(Track parent, std::string_view name) { return add_child(parent, name, true); }

  void begin(uint64_t ns, Track track, Interned name, std::span<const Argument> arguments = {});
  void end(uint64_t ns, Track track);
  void instant(uint64_t ns, Track track, Interned name, std::span<const Argument> arguments);
  void count(uint64_t ns, Track track, int64_t value);

  void finish();

 private:
  template <class Fill>
  void packet(Fill fill);
  template <class Fill>
  Track track(Fill fill);
  template <class Fill>
  void event(uint64_t ns, Track track, uint32_t type, Fill fill);
  Track add_child(Track parent, std::string_view name, bool counts_bytes);
  void named_event(uint64_t ns, Track track, uint32_t type, Interned name,
                   std::span<const Argument> arguments);

  std::ostream& out_;
  std::vector<char> memory_;
  size_t used_ = 0;
  Track tracks_ = 0;
  std::unordered_map<Table, std::unordered_map<std::string, Interned>> interned_;
};

}  // namespace vramtrace::reporters
