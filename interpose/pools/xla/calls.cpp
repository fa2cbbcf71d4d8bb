// JAX reaches the plugin through PJRT's C interface, a table of functions that only ever grows at its end.
#include "interpose/pools/xla/calls.h"

#include "interpose/pools/blocks.h"

namespace vramtrace::interpose::pools::xla {
namespace {

// Each function takes one such structure, and returns an error or null.
struct Arguments {
  size_t size;
  void* extensions = nullptr;
  void* subject = nullptr;
  void* result = nullptr;
  size_t result_size = 0;
};
using Function = void*(Arguments*);

struct Table {
  enum Index : size_t {
    kDestroyError = 0,
    kErrorCode = 2,
    kCompile = 20,
    kDestroyExecutable = 40,
    kName = 41,
    kGetExecutable = 51,
    kExecute = 55
  };

  size_t size;
  void* extensions;
  size_t version_size;
  void* version_extensions;
  int major_version;
  int minor_version;
  std::array<Function*, kExecute + 1> functions;

  // False if it failed.
  bool call(Index function, Arguments& arguments) const {
    Arguments error{offsetof(Arguments, result), nullptr, functions[function](&arguments)};
    if (error.subject != nullptr) functions[kDestroyError](&error);
    return error.subject == nullptr;
  }
};

// Plugins for two versions of CUDA can be loaded side by side.
struct Plugin {
  Function* execute = nullptr;
  const Table* table = nullptr;
};
constinit std::array<Plugin, kSlots> plugins{};

// The number of running calls in the upper bits, and the sum of their stacks below. Where the number is 1,
// the sum is that call's stack.
constexpr uint64_t kOneCall = uint64_t{1} << 48;
struct RunningCalls {
  std::atomic<uint64_t> sum{0};
};

void* run_as(std::string_view name, const Entry& entry, Function* real, Arguments* arguments) {
  const trace::StackId call = running_call(entry.frame, name);
  const trace::StackId outer = std::exchange(this_thread.working_for, call);
  per_process<RunningCalls>().sum += kOneCall + call;
  void* const error = real(arguments);
  per_process<RunningCalls>().sum -= kOneCall + call;
  this_thread.working_for = outer;
  return error;
}

void* compile(const Entry& entry, Function* real, Arguments* arguments) {
  return run_as("compilation", entry, real, arguments);
}

void* execute(const Entry& entry, Function* real, Arguments* arguments) {
  const Table& table = *std::ranges::find(plugins, real, &Plugin::execute)->table;
  Arguments loaded{offsetof(Arguments, result_size), nullptr, arguments->subject};
  if (!table.call(Table::kGetExecutable, loaded)) return run_as("", entry, real, arguments);
  Arguments name{sizeof(Arguments), nullptr, loaded.result};
  if (!table.call(Table::kName, name)) name.result_size = 0;
  void* const error =
      run_as({static_cast<const char*>(name.result), name.result_size}, entry, real, arguments);
  Arguments executable{offsetof(Arguments, result), nullptr, loaded.result};
  table.call(Table::kDestroyExecutable, executable);
  return error;
}

// JAX goes on dispatching after a failure, and raises the error only when a result is read. It asks for the
// code then.
void* error_code(const Entry& entry, Function* real, Arguments* arguments) {
  constexpr int kResourceExhausted = 8;
  void* const error = real(arguments);
  int code = 0;
  if (error == nullptr) std::memcpy(&code, &arguments->result, sizeof code);
  if (code != kResourceExhausted) return error;
  with_lane(entry.frame, [&entry](Lane& lane) {
    trace::Operation record = operation(trace::Action::DeliverFailure);
    record.api = intern_text("PJRT_Error_GetCode");
    record.stack = lane.start_with_stack(record, entry.frame);
    lane.append(record);
  });
  return error;
}

VRAMTRACE_PRIVATE_HOOK(error_code_hook, Function, error_code);
VRAMTRACE_PRIVATE_HOOK(compile_hook, Function, compile);
VRAMTRACE_PRIVATE_HOOK(execute_hook, Function, execute);

void hook_table(Table& table, const LoadedObject& plugin) {
  if (!plugin.name().starts_with("xla_cuda_plugin") || table.size < sizeof table ||
      table.major_version != 0 ||
      !plugin.holds_code_at(reinterpret_cast<void*>(table.functions[Table::kExecute])))
    return;
  auto* const vacant = std::ranges::find(plugins, nullptr, &Plugin::table);
  if (vacant == plugins.end()) return;
  *vacant = {table.functions[Table::kExecute], &table};
  for (const auto& [index, hook] :
       {std::pair(Table::kErrorCode, &error_code_hook), std::pair(Table::kCompile, &compile_hook),
        std::pair(Table::kExecute, &execute_hook)}) {
    Function*& function = table.functions[index];
    plugin.overwrite(reinterpret_cast<uintptr_t*>(&function),
                     number(wrap(*hook, reinterpret_cast<void*>(function))));
  }
}

using GetTable = Table*();
Table* get_table(const Entry& /*entry*/, GetTable* real) {
  Table* const table = real();
  contain([table] {
    if (const std::optional<LoadedObject> plugin = object_containing(table)) hook_table(*table, *plugin);
  });
  return table;
}

}  // namespace

VRAMTRACE_LOOKUP_HOOK(GetPjrtApi, GetTable, get_table);

trace::StackId within_running_call(trace::StackId stack) {
  StackCapture& stacks = this_thread.lane->stacks();
  const uint64_t sum = per_process<RunningCalls>().sum;
  if (this_thread.working_for != 0 || sum / kOneCall != 1 || stacks.has_python_frames()) return stack;
  return stacks.join(stack, static_cast<trace::StackId>(sum));
}

}  // namespace vramtrace::interpose::pools::xla
