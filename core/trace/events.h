// What happened, in terms that name no vendor. The ledger reads Acquire, Release, Map, Unmap and the
// readings; an Operation's details are for findings alone.
//
// The order of each `fields` list, of each enum and of EventRecords is the file format: only append.
// Each enum has a `last_value`, by which a reader knows a value that came from a newer writer.
// The fields that change most often come first, where they cost the least.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>

#include "core/trace/fields.h"
#include "core/trace/members.h"

namespace vramtrace::trace {

enum class Outcome : uint8_t {
  Success,
  Error,
  OutOfMemory,
  TooLarge,  // Over the device's limit for one allocation.
  Refused,   // By `--limit`, so the driver never saw it.
};
constexpr Outcome last_value(Outcome /*any*/) { return Outcome::Refused; }

struct Call {
  Ticks start = 0;
  Ticks duration = 0;
  StringId api = 0;
  StackId stack = 0;
  DeviceId device = 0;
  uint32_t result = 0;  // The API's own code.
  Outcome outcome = Outcome::Success;
  uint32_t enclosing = 0;  // The id of the FftPlan being made on this thread.
  uint64_t bytes = 0;
  uint64_t stream = 0;

  VRAMTRACE_MEMBERS(start, duration, api, stack, device, result, outcome, enclosing, bytes, stream)

  Ticks end() const { return start + duration; }
  bool failed() const { return outcome != Outcome::Success; }
  bool lacked_memory() const { return outcome > Outcome::Error; }
};

// Every call begins with the same fields; `subject` is the address or handle that it is about.
template <class Member, class... More>
constexpr auto call_fields(Member subject, More... more) {
  return std::tuple{moment(&Call::start),  noisy(&Call::duration),  pointer(subject),
                    size(&Call::bytes),    plain(&Call::stack),     plain(&Call::api),
                    plain(&Call::stream),  plain(&Call::device),    plain(&Call::result),
                    plain(&Call::outcome), plain(&Call::enclosing), more...};
}

// What an Acquire's address is. Equal numbers in two spaces are unrelated.
enum class Space : uint8_t {
  Address,
  Block,     // Memory that a pool dealt out. Each pool is a space of its own.
  Object,    // An array or an image.
  Physical,  // Lives until its handle is released and its last mapping is gone.
  Reservation,
  Registration,
};
constexpr Space last_value(Space /*any*/) { return Space::Registration; }

enum class Layer : uint8_t {
  Driver,
  Pool,   // From one of the driver's own pools.
  Graph,  // Captured into a graph: the driver takes the memory at launch.
  Block,
};
constexpr Layer last_value(Layer /*any*/) { return Layer::Block; }

enum class Memory : uint8_t { Device, Managed, Pinned, Reserved, Imported };
constexpr Memory last_value(Memory /*any*/) { return Memory::Imported; }

// What a block is for.
enum class Role : uint8_t {
  Other,
  Parameter,
  Gradient,
  OptimizerState,
  Activation,
  KvCache,
  Input,
  Workspace,
  Temporary,
};
constexpr Role last_value(Role /*any*/) { return Role::Temporary; }

struct Acquire : Call {
  uint64_t address = 0;
  Space space = Space::Address;
  Layer layer = Layer::Driver;
  Memory memory = Memory::Device;
  uint64_t context = 0;       // Set if destroying that context frees the memory.
  uint64_t pool_handle = 0;   // The driver's pool, or for a block a private pool within its own.
  uint64_t share = 0;         // Equal in the process that exports the memory and those that import it.
  uint64_t retired = 0;       // It takes the place of four fields of format 1.0 that nothing reads.
  bool after_launch = false;  // A kernel was launched since the previous allocation.
  uint64_t slack = 0;         // The part of `bytes` that a pool or a cache of pinned memory added, if known.
  PoolId pool = 0;            // The one that dealt out a block.
  PoolId segment_of = 0;      // The pool that will deal this memory out, where that is known in advance.
  Role role = Role::Other;
  bool is_optional = false;  // The caller said that it can do without.
  StringId nn_module = 0;  // The dotted name of the model's part that took a block, a newline, and its class.
  StringId shape = 0;      // As in "float32[8192, 32000]".

  static constexpr auto fields =
      call_fields(&Acquire::address, plain(&Acquire::space), plain(&Acquire::layer), plain(&Acquire::memory),
                  plain(&Acquire::context), plain(&Acquire::pool_handle), plain(&Acquire::share),
                  plain(&Acquire::retired), plain(&Acquire::retired), plain(&Acquire::retired),
                  plain(&Acquire::retired), plain(&Acquire::after_launch), size(&Acquire::slack),
                  plain(&Acquire::pool), plain(&Acquire::segment_of), plain(&Acquire::role),
                  plain(&Acquire::is_optional), plain(&Acquire::nn_module), plain(&Acquire::shape));
};

struct Release : Call {
  uint64_t address = 0;
  Space space = Space::Address;
  bool after_launch = false;  // Kernels were launched since the program last waited.
  PoolId pool = 0;
  bool is_delayed = false;  // The pool cannot reuse the block yet. A second Release says when it can.

  static constexpr auto fields =
      call_fields(&Release::address, plain(&Release::space), plain(&Release::after_launch),
                  plain(&Release::pool), plain(&Release::is_delayed));
};

struct Map : Call {
  uint64_t address = 0;
  uint64_t handle = 0;
  uint64_t retired = 0;

  static constexpr auto fields = call_fields(&Map::address, plain(&Map::handle), size(&Map::retired));
};

struct Unmap : Call {
  uint64_t address = 0;

  static constexpr auto fields = call_fields(&Unmap::address);
};

// The comments give the meaning of `subject`, `value` and `target`.
enum class Action : uint8_t {
  Other,
  Initialise,
  CreateContext,   // context, flags
  DestroyContext,  // context
  CreatePool,      // pool
  ConfigurePool,   // pool, the attribute's value, the attribute
  DestroyPool,     // pool
  RetainHandle,    // physical handle
  Export,          // address or handle, share id
  Advise,          // address, Advice, DeviceId or 0 for the host
  Prefetch,        // address, -, DeviceId or 0 for the host
  LoadCode,
  Launch,          // kernel, local bytes per thread; `label` is the kernel's name
  ConfigureFft,    // plan, the work area's address or the auto-allocation switch
  DestroyFft,      // plan
  MakeResident,    // address
  Evict,           // address
  DeliverFailure,  // A framework that works ahead of the program has told it that memory ran out.
  ShutDown,        // The program has ended, and its interpreter is freeing what was left.
  // The rest concern `pool`.
  EmptyCache,
  FreeBlocks,          // address; every block within `bytes` of it is freed
  UsePrivatePool,      // its handle; blocks may come from it from now on
  ReleasePrivatePool,  // its handle
};
constexpr Action last_value(Action /*any*/) { return Action::ReleasePrivatePool; }

enum class Advice : uint8_t {
  Other,
  SetReadMostly,
  UnsetReadMostly,
  SetPreferredLocation,
  UnsetPreferredLocation,
  SetAccessedBy,
  UnsetAccessedBy,
};

struct Operation : Call {
  uint64_t subject = 0;
  Action action = Action::Other;
  uint64_t value = 0;
  uint64_t target = 0;
  StringId label = 0;
  PoolId pool = 0;

  static constexpr auto fields =
      call_fields(&Operation::subject, plain(&Operation::action), plain(&Operation::value),
                  plain(&Operation::target), plain(&Operation::label), plain(&Operation::pool));
};

// Follows the calls nested in it. `bytes` is the work area that the library reported, if it did.
struct FftPlan : Call {
  uint64_t plan = 0;
  uint32_t id = 0;
  uint64_t nx = 0;  // Outermost first; 0 past the transform's rank.
  uint64_t ny = 0;
  uint64_t nz = 0;
  uint64_t batch = 0;
  StringId type = 0;
  uint32_t element_bytes = 0;  // Of the input.
  StringId layout = 0;         // Strides and embeddings, where the program gave any.

  static constexpr auto fields = call_fields(
      &FftPlan::plan, plain(&FftPlan::id), plain(&FftPlan::nx), plain(&FftPlan::ny), plain(&FftPlan::nz),
      plain(&FftPlan::batch), plain(&FftPlan::type), plain(&FftPlan::element_bytes), plain(&FftPlan::layout));
};

// The kinds of device memory that have no allocation call.
enum class Cost : uint8_t { None, Context, Code, LocalMemory, Streams, Graphs };
constexpr Cost last_value(Cost /*any*/) { return Cost::Graphs; }

enum class Bracket : uint8_t { None, Opens, Closes };
constexpr Bracket last_value(Bracket /*any*/) { return Bracket::Closes; }

// The footprint as the driver reports it. A pair of readings on one thread brackets a call, and the
// closing one says what a change is charged to.
struct Reading {
  Ticks time = 0;
  uint64_t footprint = 0;
  uint64_t free = 0;
  Bracket bracket = Bracket::None;
  Cost cost = Cost::None;
  StackId stack = 0;
  StringId api = 0;
  StringId label = 0;
  DeviceId device = 0;
  uint64_t context = 0;
  uint64_t managed = 0;           // Managed pages on the device; part of `footprint`, and an estimate.
  uint64_t local_per_thread = 0;  // Of the kernel named by `label`.
  bool estimate = false;          // From a device-wide figure, which other processes disturb.
  bool has_footprint = true;      // False if only `free` could be read.
  bool has_free = true;

  static constexpr std::tuple fields{
      moment(&Reading::time),    size(&Reading::footprint),      size(&Reading::free),
      plain(&Reading::bracket),  plain(&Reading::cost),          plain(&Reading::stack),
      plain(&Reading::api),      plain(&Reading::label),         plain(&Reading::device),
      plain(&Reading::context),  size(&Reading::managed),        plain(&Reading::local_per_thread),
      plain(&Reading::estimate), plain(&Reading::has_footprint), plain(&Reading::has_free)};
};

// What a device's pools, or its graphs, hold from the driver, used or not.
struct Reserve {
  Ticks time = 0;
  uint64_t bytes = 0;
  DeviceId device = 0;
  Layer layer = Layer::Pool;
  uint64_t release_threshold = 0;  // Of the pool that changed.

  static constexpr std::tuple fields{moment(&Reserve::time), size(&Reserve::bytes), plain(&Reserve::device),
                                     plain(&Reserve::layer), size(&Reserve::release_threshold)};
};

// A limit of 0 means that there is none.
struct HostReading {
  Ticks time = 0;
  uint64_t resident = 0;
  uint64_t address_space = 0;
  uint64_t available = 0;
  uint64_t cgroup_used = 0;  // Less the file cache that the kernel can drop.
  uint64_t total = 0;
  uint64_t cgroup_limit = 0;
  uint64_t address_space_limit = 0;

  static constexpr std::tuple fields{
      moment(&HostReading::time),        size(&HostReading::resident),
      size(&HostReading::address_space), size(&HostReading::available),
      size(&HostReading::cgroup_used),   size(&HostReading::total),
      size(&HostReading::cgroup_limit),  size(&HostReading::address_space_limit)};
};

// Another process on the device, at the failure that follows on this thread.
struct Neighbour {
  Ticks time = 0;
  DeviceId device = 0;
  uint32_t pid = 0;
  uint64_t bytes = 0;

  static constexpr std::tuple fields{moment(&Neighbour::time), plain(&Neighbour::device),
                                     plain(&Neighbour::pid), size(&Neighbour::bytes)};
};

// The start of a named range, or with no name its end.
struct Phase {
  Ticks time = 0;
  StringId name = 0;
  uint64_t range = 0;    // Unique among the open ranges.
  bool is_test = false;  // The rest is what the test's marker allows it.
  bool has_budget = false;
  uint64_t budget = 0;
  uint64_t expected_failures = 0;

  static constexpr std::tuple fields{moment(&Phase::time),
                                     plain(&Phase::name),
                                     plain(&Phase::range),
                                     plain(&Phase::is_test),
                                     plain(&Phase::has_budget),
                                     size(&Phase::budget),
                                     plain(&Phase::expected_failures)};
};

// A managed range that a kernel was handed, at the end of the wait that followed. Bytes on the host are
// estimated from a few pages.
struct ManagedUse {
  Ticks time = 0;
  uint64_t address = 0;
  Ticks waited = 0;
  uint64_t on_host_before = 0;
  uint64_t on_host_after = 0;
  uint64_t bytes = 0;
  StackId stack = 0;   // Of the launch.
  StringId label = 0;  // The kernel's name.

  static constexpr std::tuple fields{moment(&ManagedUse::time),        pointer(&ManagedUse::address),
                                     noisy(&ManagedUse::waited),       size(&ManagedUse::on_host_before),
                                     size(&ManagedUse::on_host_after), size(&ManagedUse::bytes),
                                     plain(&ManagedUse::stack),        plain(&ManagedUse::label)};
};

// A live block has turned out to have this role, or has taken on a new one.
struct SetRole {
  Ticks time = 0;
  uint64_t address = 0;
  PoolId pool = 0;
  Role role = Role::Other;
  StringId nn_module = 0;  // The block keeps its own unless this or the next is set.
  uint64_t parameter = 0;  // The address of a block whose module it shares.

  static constexpr std::tuple fields{moment(&SetRole::time),     pointer(&SetRole::address),
                                     plain(&SetRole::role),      plain(&SetRole::pool),
                                     plain(&SetRole::nn_module), size(&SetRole::parameter)};
};

// The records after this one come from this thread.
struct Thread {
  Ticks time = 0;
  uint32_t id = 0;

  static constexpr std::tuple fields{moment(&Thread::time), plain(&Thread::id)};
};

using EventRecords = std::tuple<Thread, Acquire, Release, Map, Unmap, Operation, FftPlan, Reading, Reserve,
                                HostReading, Neighbour, Phase, ManagedUse, SetRole>;

// False if the record has an enum value that this version does not know, and so cannot be understood.
template <class Record>
[[gnu::always_inline]] inline bool is_understood(const Record& record) {
  const auto is_known = []<class Value>(const Value& value) {
    if constexpr (std::is_enum_v<Value>) return value <= last_value(value);
    return true;
  };
  return std::apply([&](auto... field) { return (is_known(record.*field.member) && ...); }, Record::fields);
}

// Where a record stands among those of other threads. Addresses are reused, so whatever gives memory back
// counts from its start, and whatever takes memory from its end.
inline Ticks instant(const Call& call) { return call.end(); }
inline Ticks instant(const Release& call) { return call.start; }
inline Ticks instant(const Unmap& call) { return call.start; }
inline Ticks instant(const Operation& call) {
  return call.action == Action::DestroyContext ? call.start : call.end();
}
template <class Record>
auto instant(const Record& record) -> decltype(record.time) {
  return record.time;
}

}  // namespace vramtrace::trace
