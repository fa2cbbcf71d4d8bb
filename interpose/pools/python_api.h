// The few functions of CPython's stable interface that pools call. They need the GIL, so they are only for
// hooks that the interpreter itself has called.
#pragma once

#include <cstdint>
#include <optional>

namespace vramtrace::interpose::pools {

// This is the head of every object in a build that has the GIL.
struct PyObject {
  int64_t references;
  PyObject* type;
};

#define VRAMTRACE_PYTHON_NAMES(X)                                   \
  X(PyCapsule_GetPointer, void*(PyObject*, const char*))            \
  X(PyErr_Clear, void())                                            \
  X(PyErr_ExceptionMatches, int(PyObject*))                         \
  X(PyErr_Fetch, void(PyObject**, PyObject**, PyObject**))          \
  X(PyErr_Restore, void(PyObject*, PyObject*, PyObject*))           \
  X(PyExc_MemoryError, PyObject*)                                   \
  X(PyImport_ImportModule, PyObject*(const char*))                  \
  X(PyLong_FromLong, PyObject*(long))                               \
  X(PyMapping_GetItemString, PyObject*(PyObject*, const char*))     \
  X(PyNumber_AsSsize_t, int64_t(PyObject*, PyObject*))              \
  X(PyObject_CallObject, PyObject*(PyObject*, PyObject*))           \
  X(PyObject_GetAttr, PyObject*(PyObject*, PyObject*))              \
  X(PyObject_GetAttrString, PyObject*(PyObject*, const char*))      \
  X(PyObject_SetAttrString, int(PyObject*, const char*, PyObject*)) \
  X(PyType_IsSubtype, int(PyObject*, PyObject*))                    \
  X(PyUnicode_InternFromString, PyObject*(const char*))             \
  X(Py_DecRef, void(PyObject*))

struct PythonApi {
#define VRAMTRACE_MEMBER(name, Type) std::add_pointer_t<Type> name = nullptr;
  VRAMTRACE_PYTHON_NAMES(VRAMTRACE_MEMBER)
#undef VRAMTRACE_MEMBER

  // It is empty unless the process has an interpreter whose layout is known.
  static std::optional<PythonApi> find() noexcept;

  // A new reference. It is null, with no error set, if `object` is null or has no such attribute.
  PyObject* attribute(PyObject* object, const char* name) const {
    PyObject* const value = object != nullptr ? PyObject_GetAttrString(object, name) : nullptr;
    if (value == nullptr) PyErr_Clear();
    return value;
  }
};

}  // namespace vramtrace::interpose::pools
