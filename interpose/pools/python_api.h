// The few functions of CPython's stable interface that pools call. They need the GIL, so they are only for
// hooks that the interpreter itself has called.
#pragma once

#include <cstdint>
#include <optional>

#include "interpose/stacks/cpython.h"

namespace vramtrace::interpose::pools {

// This is the head of every object in a build that has the GIL.
struct PyObject {
  int64_t references;
  PyObject* type;
};

// These two are laid out like CPython's own.
struct PyMethodDefinition {
  static constexpr int kOneArgument = 0x8;
  static constexpr int kFastCall = 0x80;

  const char* name;
  void* function;
  int flags;
};
struct PyType : PyObject {
  int64_t items;
  const char* name;
  int64_t object_bytes;
  int64_t item_bytes;
  void* deallocate;
};

// It stands for each way in which CPython calls a function or a method.
using PyMethod = PyObject*(PyObject*, void*, void*, void*);

#define VRAMTRACE_PYTHON_NAMES(X)                                   \
  X(PyCapsule_GetPointer, void*(PyObject*, const char*))            \
  X(PyDict_Next, int(PyObject*, int64_t*, PyObject**, PyObject**))  \
  X(PyDict_Type, PyObject)                                          \
  X(PyObject_GenericGetAttr, PyObject*(PyObject*, PyObject*))       \
  X(PyTuple_GetItem, PyObject*(PyObject*, int64_t))                 \
  X(PyTuple_Size, int64_t(PyObject*))                               \
  X(PyTuple_Type, PyObject)                                         \
  X(PyUnicode_AsUTF8, const char*(PyObject*))                       \
  X(PyWeakref_NewRef, PyObject*(PyObject*, PyObject*))              \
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
  std::optional<CPython> frames;
#define VRAMTRACE_MEMBER(name, Type) std::add_pointer_t<Type> name = nullptr;
  VRAMTRACE_PYTHON_NAMES(VRAMTRACE_MEMBER)
#undef VRAMTRACE_MEMBER

  // It is empty unless the process has an interpreter whose layout is known.
  static std::optional<PythonApi> find() noexcept;

  // The definition of an object's built-in or Cython function of that name, or null.
  PyMethodDefinition* definition_of(PyObject* object, const char* name) const;

  // A new reference. It is null, with no error set, if `object` is null or has no such attribute.
  PyObject* attribute(PyObject* object, const char* name) const {
    PyObject* const value = object != nullptr ? PyObject_GetAttrString(object, name) : nullptr;
    if (value == nullptr) PyErr_Clear();
    return value;
  }
};

}  // namespace vramtrace::interpose::pools
