#include "interpose/pools/pytorch/module_tree.h"

#include <algorithm>
#include <bit>

namespace vramtrace::interpose::pools::pytorch {
namespace {

// Wrappers put these between a module and the name that its author gave it.
constexpr std::array<std::string_view, 3> kWrapperNames{"_orig_mod", "_fsdp_wrapped_module",
                                                        "_checkpoint_wrapped_module"};

bool is_index(std::string_view name) {
  return name.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

ModuleTree::ModuleTree(const PythonApi& python, PyObject* tensor_type)
    : python_(python),
      tensor_type_(tensor_type),
      modules_(python.PyUnicode_InternFromString("_modules")),
      parameters_(python.PyUnicode_InternFromString("_parameters")),
      buffers_(python.PyUnicode_InternFromString("_buffers")),
      local_tensor_(python.PyUnicode_InternFromString("_local_tensor")) {}

// Older releases have a flag before the pointer.
const Tensor* ModuleTree::tensor_in(PyObject* object) const {
  if (python_.PyType_IsSubtype(object->type, tensor_type_) == 0) return nullptr;
  const auto* const words = reinterpret_cast<const Tensor* const*>(object + 1);
  return number(words[0]) > 1 ? words[0] : words[1];
}

ModuleTree::Known* ModuleTree::find(PyObject* module) {
  const auto found = known_.find(number(module));
  return found != known_.end() && found->second.reference->target == module ? &found.value() : nullptr;
}

// Scripted modules keep theirs in something other than a dictionary, and are left out.
template <class Use>
void ModuleTree::for_each_in(PyObject* module, PyObject* dictionary_name, const Use& use) const {
  PyObject* const dictionary = python_.PyObject_GenericGetAttr(module, dictionary_name);
  if (dictionary == nullptr) return python_.PyErr_Clear();
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (int64_t position = 0; python_.PyDict_Next(dictionary, &position, &key, &value) != 0;) {
    const char* const name = python_.PyUnicode_AsUTF8(key);
    name != nullptr ? use(std::string_view(name), value) : python_.PyErr_Clear();
  }
  python_.Py_DecRef(dictionary);
}

bool ModuleTree::has_parts(PyObject* module) const {
  bool has_any = false;
  for (PyObject* name : {modules_, parameters_})
    for_each_in(module, name, [&has_any](auto... /*part*/) { has_any = true; });
  return has_any;
}

// It is false for what is no module, such as None.
bool ModuleTree::remember(PyObject* module, const std::string& path) {
  auto* const reference = static_cast<WeakReference*>(python_.PyWeakref_NewRef(module, nullptr));
  if (reference == nullptr) {
    python_.PyErr_Clear();
    return false;
  }
  if (known_.size() >= sweep_at_) {
    for (auto entry = known_.begin(); entry != known_.end();) {
      const bool is_gone = number(entry->second.reference->target) != entry->first;
      if (is_gone) python_.Py_DecRef(entry->second.reference);
      entry = is_gone ? known_.erase(entry) : std::next(entry);
    }
    sweep_at_ = std::max(sweep_at_, 2 * known_.size());
  }
  const std::string type = static_cast<const PyType*>(module->type)->name;
  const trace::StringId name = recorder().intern((path.empty() ? type : path) + '\n' + type, Need::Optional);
  Known& known = known_[number(module)];
  python_.Py_DecRef(known.reference);
  known = {.reference = reference, .name = name, .path = path};
  return true;
}

// A module keeps its first name, unless it was taken for a root.
void ModuleTree::walk(const void* frame, PyObject* module, std::string path, int depth, bool only_new_ones) {
  constexpr int kDeepest = 64;
  const Known* const before = find(module);
  if (depth > kDeepest || (before != nullptr && (before->walk == walks_ ||
                                                 (only_new_ones && depth != 0 && !before->path.empty()))))
    return;
  if ((before == nullptr || (before->path.empty() && !path.empty())) && !remember(module, path)) return;
  Known& known = *find(module);
  known.walk = walks_;
  path = known.path;
  const trace::SetRole role{.role = trace::Role::Parameter, .nn_module = known.name};

  for (PyObject* dictionary : {parameters_, buffers_}) {
    for_each_in(module, dictionary, [&](std::string_view /*name*/, PyObject* value) {
      const Tensor* const tensor = tensor_in(value);
      if (tensor == nullptr || block_of(tensor) != nullptr) return report_role(frame, tensor, role);
      // A tensor that is spread over ranks has its share of memory in another.
      PyObject* const shard = python_.PyObject_GenericGetAttr(value, local_tensor_);
      if (shard == nullptr) return python_.PyErr_Clear();
      report_role(frame, tensor_in(shard), role);
      python_.Py_DecRef(shard);
    });
  }
  const PyObject* layer_type = nullptr;
  bool are_layers_alike = true;
  for_each_in(module, modules_, [&](std::string_view name, PyObject* child) {
    if (is_index(name))
      are_layers_alike &= child->type == (layer_type = layer_type != nullptr ? layer_type : child->type);
  });
  for_each_in(module, modules_, [&](std::string_view name, PyObject* child) {
    std::string own = path;
    if (std::ranges::find(kWrapperNames, name) == kWrapperNames.end())
      own.append(path.empty() ? "" : ".").append(is_index(name) && are_layers_alike ? "*" : name);
    walk(frame, child, std::move(own), depth + 1, only_new_ones);
  });
}

trace::StringId ModuleTree::enter(const void* frame, PyObject* module, PyObject* caller) {
  Known* const known = find(module);
  // Parameters may be made or moved after the first call, so a root is walked again ever more rarely.
  if (known != nullptr && (caller != nullptr || !std::has_single_bit(++known->calls))) [[likely]]
    return known->name;
  // A loss or an activation that `forward` makes as it goes is part of its caller.
  const bool is_callers = known == nullptr && caller != nullptr && find(caller) != nullptr;
  if (is_callers && !has_parts(module)) return find(caller)->name;
  contain([&] {
    ++walks_;
    if (is_callers) walk(frame, caller, "", 0, true);
    walk(frame, module, "", 0, false);
  });
  const Known* const named = find(module);
  return named != nullptr ? named->name : 0;
}

}  // namespace vramtrace::interpose::pools::pytorch
