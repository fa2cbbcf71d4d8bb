// Names each nn.Module, and finds its parameters and buffers. It reads dictionaries and runs no Python code,
// so neither torch.compile nor a torch function mode sees it. All of it needs the GIL.
#pragma once

#include <tsl/robin_map.h>

#include "interpose/pools/python_api.h"
#include "interpose/pools/pytorch/tensors.h"

namespace vramtrace::interpose::pools::pytorch {

class ModuleTree {
 public:
  ModuleTree(const PythonApi& python, PyObject* tensor_type);

  // The name of a module that is being called. `caller` is the module that calls it, if any.
  trace::StringId enter(const void* frame, PyObject* module, PyObject* caller);

  // The result is null for any other object.
  const Tensor* tensor_in(PyObject* object) const;

 private:
  struct WeakReference : PyObject {
    PyObject* target;
  };
  struct Known {
    WeakReference* reference = nullptr;  // It tells a module from an earlier one at its address.
    trace::StringId name = 0;
    uint64_t calls = 0;
    uint64_t walk = 0;
    std::string path;  // It is empty for a root.
  };

  Known* find(PyObject* module);
  template <class Use>
  void for_each_in(PyObject* module, PyObject* dictionary_name, const Use& use) const;
  void walk(const void* frame, PyObject* module, std::string path, int depth, bool only_new_ones);
  bool remember(PyObject* module, const std::string& path);
  bool has_parts(PyObject* module) const;

  const PythonApi& python_;
  PyObject* tensor_type_;
  PyObject* modules_;  // These four are names of attributes.
  PyObject* parameters_;
  PyObject* buffers_;
  PyObject* local_tensor_;
  tsl::robin_map<uintptr_t, Known, Hash> known_;
  size_t sweep_at_ = 1024;
  uint64_t walks_ = 0;
};

}  // namespace vramtrace::interpose::pools::pytorch
