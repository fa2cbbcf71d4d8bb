// What events refer to by number. A definition is always written before its first use.
//
// The order of each `fields` list and of DefinitionRecords is the file format: only append.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "core/trace/fields.h"

namespace vramtrace::trace {

struct Process {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  std::string host;
  std::string program;     // The executable's name, then the script's where it is an interpreter.
  std::string run;         // Shared by all processes of one run.
  std::string rank;        // Empty outside a parallel job.
  uint32_t ranks = 0;      // How many the job has; 0 if unknown.
  std::string job;         // See Membership.
  uint64_t pid_space = 0;  // See process_identity.h.
  uint64_t start_time = 0;
  uint64_t command = 0;  // See Roster.
  uint64_t roster = 0;
  uint32_t number = 0;

  static constexpr std::tuple fields{
      &Process::pid,     &Process::parent_pid, &Process::host,  &Process::program,   &Process::run,
      &Process::rank,    &Process::ranks,      &Process::job,   &Process::pid_space, &Process::start_time,
      &Process::command, &Process::roster,     &Process::number};
};

// One of the listed GPU settings in the environment.
struct Setting {
  std::string name;
  std::string value;

  static constexpr std::tuple fields{&Setting::name, &Setting::value};
};

struct Anchor {
  Ticks ticks = 0;
  uint64_t monotonic_ns = 0;
  uint64_t wall_ns = 0;

  static constexpr std::tuple fields{&Anchor::ticks, &Anchor::monotonic_ns, &Anchor::wall_ns};
};

struct String {
  StringId id = 0;
  std::string text;

  static constexpr std::tuple fields{&String::id, &String::text};
};

struct Module {
  ModuleId id = 0;
  std::string path;
  std::string build_id;  // Hexadecimal. Where there is none, size and time tell a changed file.
  uint64_t file_bytes = 0;
  uint64_t modified_ns = 0;

  static constexpr std::tuple fields{&Module::id, &Module::path, &Module::build_id, &Module::file_bytes,
                                     &Module::modified_ns};
};

enum class FrameKind : uint8_t {
  Native,
  Python,
  PythonEntry,  // The outermost Python frame that one native call of the interpreter's loop runs.
  // Not a frame: joins the native stack `caller` with the Python stack `python`. Where `python` is mixed
  // itself, it is the call that the thread works for, and may have a `function`: the compiled code that it
  // runs.
  Mixed,
};

// A node in the tree of stacks. A stack's id is that of its innermost node, and exceeds its caller's.
struct StackNode {
  StackId id = 0;
  StackId caller = 0;
  FrameKind kind = FrameKind::Native;
  ModuleId module = 0;  // 0 for code outside any file.
  uint64_t offset = 0;  // An ELF address inside the call instruction: the return address less one.
  StringId file = 0;
  StringId function = 0;
  uint32_t line = 0;
  StackId python = 0;

  static constexpr std::tuple fields{&StackNode::id,       &StackNode::caller, &StackNode::kind,
                                     &StackNode::module,   &StackNode::offset, &StackNode::file,
                                     &StackNode::function, &StackNode::line,   &StackNode::python};
};

enum class Vendor : uint8_t { Cuda, LevelZero };
constexpr Vendor last_value(Vendor /*any*/) { return Vendor::LevelZero; }

struct Device {
  DeviceId id = 0;
  Vendor vendor = Vendor::Cuda;
  uint32_t ordinal = 0;  // The program's own number for it.
  std::string uuid;
  std::string name;
  uint64_t capacity = 0;
  uint64_t page_bytes = 0;       // What the driver rounds plain allocations to; 0 if unknown.
  uint64_t largest_request = 0;  // 0 if only the capacity limits one allocation.

  static constexpr std::tuple fields{&Device::id,         &Device::vendor,         &Device::ordinal,
                                     &Device::uuid,       &Device::name,           &Device::capacity,
                                     &Device::page_bytes, &Device::largest_request};
};

// Anything that takes memory and deals it out in blocks, such as a framework's caching allocator.
struct Pool {
  PoolId id = 0;
  std::string name;
  // How the file name of the allocator's binary begins, if it may pass on a driver pool's allocations as they
  // are and report no block.
  std::string binary;

  static constexpr std::tuple fields{&Pool::id, &Pool::name, &Pool::binary};
};

// Something the library could not see.
struct Gap {
  bool loses_events = false;
  std::string text;

  static constexpr std::tuple fields{&Gap::loses_events, &Gap::text};
};

using DefinitionRecords = std::tuple<Process, Setting, Anchor, String, Module, StackNode, Device, Gap, Pool>;

// How many entries each table of definitions has.
struct IdLimits {
  size_t strings = 1;
  size_t stacks = 1;
  size_t devices = 1;
  size_t pools = 1;

  // Sets to 0 each id in the record that is past its table. False if there was one.
  template <class Record>
  [[gnu::always_inline]] bool enforce(Record& record) const {
    bool sound = true;
    const auto check = [&sound](uint32_t& id, size_t limit) {
      if (id >= limit) [[unlikely]] {
        id = 0;
        sound = false;
      }
    };
    if constexpr (requires { record.stack; }) check(record.stack, stacks);
    if constexpr (requires { check(record.device, devices); }) check(record.device, devices);
    if constexpr (requires { check(record.pool, pools); }) check(record.pool, pools);
    if constexpr (requires { record.segment_of; }) check(record.segment_of, pools);
    if constexpr (requires { record.api; }) check(record.api, strings);
    if constexpr (requires { record.label; }) check(record.label, strings);
    if constexpr (requires { check(record.name, strings); }) check(record.name, strings);
    if constexpr (requires { record.nn_module; }) check(record.nn_module, strings);
    if constexpr (requires { record.shape; }) check(record.shape, strings);
    if constexpr (requires { record.kernel; }) check(record.kernel, strings);
    if constexpr (requires { record.layout; }) {
      check(record.type, strings);
      check(record.layout, strings);
    }
    return sound;
  }
};

// All of one process's definitions. Tables are indexed by id, and entry 0 is blank. The reader
// guarantees that every id in a definition or an event that it delivers is inside its table.
struct Definitions {
  Process process;
  std::vector<Setting> settings;
  std::vector<Anchor> anchors;
  std::vector<Gap> gaps;
  std::vector<String> strings{1};
  std::vector<Module> modules{1};
  std::vector<StackNode> stacks{1};
  std::vector<Device> devices{1};
  std::vector<Pool> pools{1};

  const std::string& text(StringId id) const { return strings[id].text; }
  IdLimits limits() const { return {strings.size(), stacks.size(), devices.size(), pools.size()}; }
};

}  // namespace vramtrace::trace
