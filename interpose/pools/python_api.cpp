#include "interpose/pools/python_api.h"

#include "interpose/base/contain.h"
#include "interpose/base/system.h"

namespace vramtrace::interpose::pools {

std::optional<PythonApi> PythonApi::find() noexcept {
  PythonApi api;
  bool is_complete = false;
  contain([&] {
    const std::optional<LoadedObject> interpreter = find_object(CPython::is_interpreter);
    std::string version;
    if (interpreter) api.frames = CPython::inspect(*interpreter, version);
    if (!interpreter || !api.frames) return;
    is_complete = true;
    const auto bind = [&]<class Pointer>(Pointer& pointer, const char* name) {
      pointer = reinterpret_cast<Pointer>(interpreter->symbol(name));
      is_complete &= pointer != nullptr;
    };
#define VRAMTRACE_BIND(name, Type) bind(api.name, #name);
    VRAMTRACE_PYTHON_NAMES(VRAMTRACE_BIND)
#undef VRAMTRACE_BIND
  });
  return is_complete ? std::optional(api) : std::nullopt;
}

PyMethodDefinition* PythonApi::definition_of(PyObject* object, const char* name) const {
  constexpr size_t kInFunction = 2;
  constexpr size_t kInDescriptor = 5;
  PyObject* const method = attribute(object, name);
  if (method == nullptr) return nullptr;
  const std::string_view kind = static_cast<const PyType*>(method->type)->name;
  const bool is_descriptor = kind == "method_descriptor";
  if (!is_descriptor && !kind.ends_with("_function_or_method")) return nullptr;
  auto* const definition =
      reinterpret_cast<PyMethodDefinition**>(method)[is_descriptor ? kInDescriptor : kInFunction];
  const bool is_sound =
      is_readable(definition) && is_readable(definition->name) && std::string_view(definition->name) == name;
  return is_sound ? definition : nullptr;
}

}  // namespace vramtrace::interpose::pools
