// Knows which nn.Module is running, without a change to the script and without PyTorch's own hooks, which
// would put every module on its slow path.
//
// Each call of a module runs in a frame of `_wrapped_call_impl(self, *args, **kwargs)`, and first asks
// torch._C whether it is being traced. Our hook of that question holds the GIL, and notes the module's name
// for that frame. A tensor then finds the frame, which needs no GIL.
#include "interpose/base/system.h"
#include "interpose/pools/pytorch/module_tree.h"

namespace vramtrace::interpose::pools::pytorch {
namespace {

constexpr int kNameBits = 20;

// The GIL guards these, and `call_code` publishes them.
constinit PythonApi python;
constinit PyObject* tensor_type = nullptr;
constinit const char* asking_code = nullptr;
constinit size_t locals_offset = 0;
constinit std::atomic<const char*> call_code{nullptr};

struct Calls {
  ModuleTree* tree = nullptr;
  // By the frame's address. Each has the module's address above its name, and so shows if it is another
  // frame's.
  std::array<std::atomic<uint64_t>, 4096> names{};

  std::atomic<uint64_t>& name_for(const char* frame) {
    return names[number(frame) / sizeof(void*) % names.size()];
  }
};

// Newer interpreters keep a flag in the lowest bits.
PyObject* local(const char* frame, size_t index) {
  return reinterpret_cast<PyObject*>(reinterpret_cast<const uintptr_t*>(frame + locals_offset)[index] &
                                     ~uintptr_t{3});
}

uint64_t tag_of(const PyObject* module) { return number(module) >> 4 << kNameBits; }

// The locals are where an object, a tuple and a dictionary lie in a row.
bool find_locals(const char* frame) {
  constexpr size_t kFurthest = 400;
  const auto is_a = [frame](size_t index, const PyObject* type) {
    return is_readable(frame + locals_offset + index * sizeof(void*)) &&
           is_readable(&local(frame, index)->type) && local(frame, index)->type == type;
  };
  for (locals_offset = 0; locals_offset < kFurthest; locals_offset += sizeof(void*)) {
    if (is_a(1, python.PyTuple_Type) && is_a(2, python.PyDict_Type)) return true;
  }
  return false;
}

void learn_frames(const CPython& frames, const char* top) {
  std::vector<const char*> codes;
  frames.for_each_frame(top, [&codes](const CPython::Frame& frame) { codes.push_back(frame.code); });
  if (codes.size() < 2 || frames.function(codes[0]) != "_call_impl" ||
      frames.function(codes[1]) != "_wrapped_call_impl")
    return;
  asking_code = codes[0];
  if (find_locals(frames.frame_running(codes[1], top))) call_code = codes[1];
}

// What autograd has a hand in was computed, and is no input of the model.
void report_inputs(const Entry& entry, const ModuleTree& tree, const char* call) {
  const auto report = [&](PyObject* argument) {
    const Tensor* const tensor = tree.tensor_in(argument);
    if (block_of(tensor) != nullptr && tensor->autograd == nullptr)
      report_role(entry.frame, tensor, {.role = trace::Role::Input});
  };
  for (int64_t index = python.PyTuple_Size(local(call, 1)); index-- > 0;)
    report(python.PyTuple_GetItem(local(call, 1), index));
  PyObject* value = nullptr;
  for (int64_t position = 0; python.PyDict_Next(local(call, 2), &position, nullptr, &value) != 0;)
    report(value);
}

void note_module_call(const Entry& entry, const CPython& frames) {
  const char* const top = frames.innermost_frame();
  if (top != nullptr && asking_code == nullptr) [[unlikely]]
    contain([&] { learn_frames(frames, top); });
  const char* const code = call_code.load(std::memory_order_relaxed);
  const char* const call = top != nullptr && code != nullptr && frames.code_of(top) == asking_code
                               ? frames.frame_running(code, top)
                               : nullptr;
  if (call == nullptr) return;
  auto& calls = per_process<Calls>();
  if (calls.tree == nullptr) [[unlikely]]
    contain([&calls] { calls.tree = new ModuleTree(python, tensor_type); });
  if (calls.tree == nullptr) return;
  const char* const outer = frames.frame_running(code, frames.caller_of(call));
  const trace::StringId name =
      calls.tree->enter(entry.frame, local(call, 0), outer != nullptr ? local(outer, 0) : nullptr);
  calls.name_for(call).store(tag_of(local(call, 0)) | (name >> kNameBits == 0 ? name : 0),
                             std::memory_order_relaxed);
  if (outer == nullptr) report_inputs(entry, *calls.tree, call);
}

PyObject* ask_if_tracing(const Entry& entry, PyMethod* real, PyObject* self, void* arguments, void* count,
                         void* names) {
  if (is_in_use() && python.frames) note_module_call(entry, *python.frames);
  return real(self, arguments, count, names);
}
VRAMTRACE_PRIVATE_HOOK(tracing_hook, PyMethod, ask_if_tracing);

// Other packages have a module named "_C" too, and may return a definition in its place.
using ImportC = PyObject*();
PyObject* import_c(const Entry& /*entry*/, ImportC* real) {
  PyObject* const module = real();
  const std::optional<PythonApi> api =
      module != nullptr && tensor_type == nullptr ? PythonApi::find() : std::nullopt;
  if (!api || std::string_view(static_cast<const PyType*>(module->type)->name) != "module") return module;
  tensor_type = api->attribute(module, "TensorBase");
  if (tensor_type == nullptr) return module;
  python = *api;
  for (const char* name : {"_get_tracing_state", "_is_tracing"}) {
    if (PyMethodDefinition* const question = python.definition_of(module, name))
      question->function = wrap(tracing_hook, question->function);
  }
  return module;
}

}  // namespace

VRAMTRACE_LOOKUP_HOOK(PyInit__C, ImportC, import_c);

trace::StringId running_module() {
  const char* const code = call_code.load(std::memory_order_acquire);
  const char* const call = code != nullptr && python.frames
                               ? python.frames->frame_running(code, python.frames->innermost_frame())
                               : nullptr;
  if (call == nullptr) return 0;
  const uint64_t name =
      per_process<Calls>().name_for(call).load(std::memory_order_relaxed) ^ tag_of(local(call, 0));
  return name >> kNameBits == 0 ? static_cast<trace::StringId>(name) : 0;
}

}  // namespace vramtrace::interpose::pools::pytorch
