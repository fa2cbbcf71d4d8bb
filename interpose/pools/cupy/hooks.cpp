// CuPy's MemoryPool. Arrays get their memory from its method `malloc`, and give it back when their
// PooledMemory dies. Both are replaced in the types themselves, once cupy.cuda.memory has been imported.
#include "interpose/pools/blocks.h"
#include "interpose/pools/python_api.h"

namespace vramtrace::interpose::pools::cupy {
namespace {

VRAMTRACE_POOL(pool, .name = "CuPy", .library = "/cupy/cuda/memory.");

// These are laid out like CPython's own.
struct ModuleSlot {
  static constexpr int kExecute = 2;

  int id;
  void* function;
};
struct ModuleDefinition : PyObject {
  std::array<void*, 7> other_members;
  ModuleSlot* slots;
};

// The beginning of cupy.cuda.memory.BaseMemory.
struct Memory : PyObject {
  const void* address;
  size_t bytes;
  int device;
};

// The GIL guards this.
struct Module {
  PythonApi python;
  PyObject* pooled_memory = nullptr;
  PyObject* mem = nullptr;  // The name of a MemoryPointer's attribute.
  bool takes_an_array = false;
  intptr_t (*current_stream)() = nullptr;
};
constinit Module module;

// Where one of CuPy's pools runs on another, only the outer one is recorded, so that a byte counts once.
constinit thread_local bool is_in_malloc = false;
constinit thread_local const PyObject* dying = nullptr;

intptr_t current_stream() {
  const intptr_t stream = module.current_stream != nullptr ? module.current_stream() : 0;
  if (stream == -1) module.python.PyErr_Clear();
  return std::max<intptr_t>(stream, 0);
}

void report_block(const Entry& entry, PyObject* pointer) {
  const PythonApi& python = module.python;
  PyObject* const object = python.PyObject_GetAttr(pointer, module.mem);
  if (object == nullptr) return python.PyErr_Clear();
  if (object->type == module.pooled_memory) {
    const auto& memory = *static_cast<const Memory*>(object);
    report_taken(pool, entry.frame, {trace::Vendor::Cuda, memory.device}, memory.address, memory.bytes,
                 [stream = current_stream()](trace::Acquire& record) { record.stream = stream; });
  }
  python.Py_DecRef(object);
}

void report_error(const Entry& entry, void* arguments) {
  const PythonApi& python = module.python;
  const device::Device* const device = device::current();
  if (python.PyErr_ExceptionMatches(*python.PyExc_MemoryError) == 0 || device == nullptr ||
      arguments == nullptr)
    return;
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  python.PyErr_Fetch(&type, &value, &traceback);
  auto* const size =
      module.takes_an_array ? *static_cast<PyObject**>(arguments) : static_cast<PyObject*>(arguments);
  const int64_t bytes = python.PyNumber_AsSsize_t(size, nullptr);
  python.PyErr_Clear();
  report_refused(pool, entry.frame, place_of(*device), std::max<int64_t>(bytes, 0),
                 [stream = current_stream()](trace::Acquire& record) { record.stream = stream; });
  python.PyErr_Restore(type, value, traceback);
}

PyObject* allocate(const Entry& entry, PyMethod* real, PyObject* self, void* arguments, void* count,
                   void* names) {
  const bool is_inner = std::exchange(is_in_malloc, true);
  PyObject* const pointer = real(self, arguments, count, names);
  is_in_malloc = is_inner;
  if (!is_inner) pointer != nullptr ? report_block(entry, pointer) : report_error(entry, arguments);
  return pointer;
}

// The address is null once the block has been freed by hand.
void report_if_live(const Entry& entry, const PyObject* memory) {
  if (const void* const address = static_cast<const Memory*>(memory)->address)
    report_freed(pool, entry.frame, address);
}

PyObject* free_by_hand(const Entry& entry, PyMethod* real, PyObject* self, void* arguments, void* count,
                       void* names) {
  if (self != dying) report_if_live(entry, self);
  return real(self, arguments, count, names);
}

using Deallocate = void(PyObject*);
void deallocate(const Entry& entry, Deallocate* real, PyObject* self) {
  report_if_live(entry, self);
  const PyObject* const outer = std::exchange(dying, self);
  real(self);
  dying = outer;
}

VRAMTRACE_PRIVATE_HOOK(allocate_hook, PyMethod, allocate);
VRAMTRACE_PRIVATE_HOOK(free_hook, PyMethod, free_by_hand);
VRAMTRACE_PRIVATE_HOOK(deallocate_hook, Deallocate, deallocate);

// Sets the attributes of a blank BaseMemory, and looks whether they land where `Memory` has them.
bool has_known_layout(PyObject* base) {
  const PythonApi& python = module.python;
  if (base == nullptr ||
      static_cast<const PyType*>(base)->object_bytes < static_cast<int64_t>(sizeof(Memory)))
    return false;
  auto* const blank = static_cast<Memory*>(python.PyObject_CallObject(base, nullptr));
  const auto set = [&](const char* name, long value) {
    return python.PyObject_SetAttrString(blank, name, python.PyLong_FromLong(value)) == 0;
  };
  const bool is_known = blank != nullptr && set("ptr", 1) && set("size", 2) && set("device_id", 3) &&
                        number(blank->address) == 1 && blank->bytes == 2 && blank->device == 3;
  python.PyErr_Clear();
  python.Py_DecRef(blank);
  return is_known && python.PyType_IsSubtype(module.pooled_memory, base) != 0;
}

// Cython names each function that it exports by its type.
void find_current_stream() {
  const PythonApi& python = module.python;
  PyObject* const exports =
      python.attribute(python.PyImport_ImportModule("cupy_backends.cuda.stream"), "__pyx_capi__");
  PyObject* const capsule =
      exports != nullptr ? python.PyMapping_GetItemString(exports, "get_current_stream_ptr") : nullptr;
  if (capsule != nullptr)
    module.current_stream =
        reinterpret_cast<intptr_t (*)()>(python.PyCapsule_GetPointer(capsule, "intptr_t (void)"));
  python.PyErr_Clear();
}

void hook_types(PyObject* imported) {
  const std::optional<PythonApi> python = PythonApi::find();
  if (!python) return;
  module = {*python, python->attribute(imported, "PooledMemory"), python->PyUnicode_InternFromString("mem")};
  PyMethodDefinition* const allocate =
      python->definition_of(python->attribute(imported, "MemoryPool"), "malloc");
  PyMethodDefinition* const free = python->definition_of(module.pooled_memory, "free");
  if (allocate == nullptr || free == nullptr ||
      (allocate->flags & (PyMethodDefinition::kFastCall | PyMethodDefinition::kOneArgument)) == 0 ||
      !has_known_layout(python->attribute(imported, "BaseMemory")))
    return;
  module.takes_an_array = (allocate->flags & PyMethodDefinition::kFastCall) != 0;
  find_current_stream();
  void*& deallocate = static_cast<PyType*>(module.pooled_memory)->deallocate;
  deallocate = wrap(deallocate_hook, deallocate);
  free->function = wrap(free_hook, free->function);
  allocate->function = wrap(allocate_hook, allocate->function);
  pool.is_hooked = true;
}

using Execute = int(PyObject*);
int execute(const Entry& /*entry*/, Execute* real, PyObject* imported) {
  const int result = real(imported);
  if (result == 0 && !pool.is_hooked) hook_types(imported);
  return result;
}
VRAMTRACE_PRIVATE_HOOK(execute_hook, Execute, execute);

// Any package may have a module named "memory". CuPy's returns its definition, which is static, to be
// executed later.
using Initialise = PyObject*();
PyObject* initialise(const Entry& /*entry*/, Initialise* real) {
  PyObject* const result = real();
  if (!PythonApi::find()) return result;
  contain([result] {
    const std::optional<LoadedObject> object = object_containing(result);
    if (!object || object->path().find(pool.library) == std::string::npos) return;
    for (ModuleSlot* slot = static_cast<ModuleDefinition*>(result)->slots; slot != nullptr && slot->id != 0;
         ++slot) {
      if (slot->id == ModuleSlot::kExecute)
        object->overwrite(reinterpret_cast<uintptr_t*>(&slot->function),
                          number(wrap(execute_hook, slot->function)));
    }
  });
  return result;
}

}  // namespace

VRAMTRACE_LOOKUP_HOOK(PyInit_memory, Initialise, initialise);

}  // namespace vramtrace::interpose::pools::cupy
