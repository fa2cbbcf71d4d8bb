#include "interpose/pools/python_api.h"

#include "interpose/base/contain.h"
#include "interpose/stacks/cpython.h"

namespace vramtrace::interpose::pools {

std::optional<PythonApi> PythonApi::find() noexcept {
  PythonApi api;
  bool is_complete = false;
  contain([&] {
    const std::optional<LoadedObject> interpreter = find_object(CPython::is_interpreter);
    std::string version;
    if (!interpreter || !CPython::inspect(*interpreter, version)) return;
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

}  // namespace vramtrace::interpose::pools
