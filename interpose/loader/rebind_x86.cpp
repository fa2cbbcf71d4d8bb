// Corrects three things that the loader does to an object because this library is preloaded.
//
// A library may keep the driver's pointers in variables that have the driver's names. The loader binds its
// references to our exported functions, and its first assignment would crash. They get the variable back.
//
// An object that is opened with RTLD_DEEPBIND is bound past our exports, and its calls would go unseen. They
// get our exports, which forward to the library that it was linked with.
//
// Two versions of a library have the same names, and an export can tell their callers apart only by the
// return address, which a tail call hides. Each caller gets an entry that belongs to its own version.
//
// The C runtime's start files give every object an initialiser that calls __gmon_start__ where that exists.
// This is after the object is relocated, and before any of its own code runs. Pools hook it then too.
#include <atomic>
#include <bitset>
#include <cerrno>
#include <cstring>

#include "interpose/base/contain.h"
#include "interpose/loader/hook.h"
#include "interpose/pools/pool.h"

namespace vramtrace::interpose {
namespace {

using Reference = LoadedObject::Reference;

// A framework has hundreds of thousands of references with long names. Their first letters rule out most.
class HookedNames {
 public:
  HookedNames() {
    for (const Hook* hook : all_hooks()) beginnings_.set(beginning_of(hook->name));
    for (const char* name : {"dlsym", "dlclose"}) beginnings_.set(beginning_of(name));
  }
  bool may_have(const char* name) const { return beginnings_[beginning_of(name)]; }

 private:
  static constexpr size_t kBits = 8192;
  static constexpr size_t kLetters = 12;

  static size_t beginning_of(const char* name) {
    size_t hash = 0;
    for (size_t at = 0; at < kLetters && name[at] != '\0'; ++at) hash = hash * 33 + name[at];
    return hash % kBits;
  }

  std::bitset<kBits> beginnings_;
};

void* variable_in(const LoadedObject& object, const char* name) {
  return object.function(name) == nullptr ? object.symbol(name) : nullptr;
}

// The variable that the reference would have reached without us, if that is a variable.
void* intended_variable(const LoadedObject& user, const Reference& reference) {
  const bool is_a_copy = reference.type == R_X86_64_COPY;
  if (void* const own = is_a_copy ? nullptr : variable_in(user, reference.name)) return own;
  void* variable = nullptr;
  for (const bool must_be_linked : {true, false}) {
    find_object([&](const LoadedObject& object) {
      if (variable == nullptr && object.begin() != user.begin() &&
          (!must_be_linked || user.needs(object.name())))
        variable = variable_in(object, reference.name);
      return variable != nullptr;
    });
  }
  return variable;
}

bool is_first_to_define(const char* name) {
  return find_object([name](const LoadedObject& object) { return object.symbol(name) != nullptr; })
      ->is_this_library();
}

void rebind_variable(const LoadedObject& object, const Reference& reference, const LoadedObject& self) {
  // A program has its own copy of a library's variable, which the loader has filled from our code.
  const bool is_a_copy = reference.type == R_X86_64_COPY;
  if (is_a_copy && self.symbol(reference.name) == nullptr) return;
  const auto* const variable = static_cast<const uintptr_t*>(intended_variable(object, reference));
  if (variable == nullptr) return;
  object.overwrite(reference.slot,
                   is_a_copy ? *variable : reinterpret_cast<uintptr_t>(variable) + reference.addend);
}

void rebind_function(const LoadedObject& object, const Reference& reference, const LoadedObject& self) {
  static const HookedNames hooked;
  void* entry = hooked.may_have(reference.name) ? self.symbol(reference.name) : nullptr;
  if (entry == nullptr || !is_first_to_define(reference.name)) return;
  for (Hook* hook : all_hooks()) {
    if (!hook->api.has_several_versions || std::strcmp(hook->name, reference.name) != 0) continue;
    if (void* const real = resolve(*hook, object)) entry = wrap(*hook, real);
  }
  object.overwrite(reference.slot, reinterpret_cast<uintptr_t>(entry));
}

void rebind(const LoadedObject& object, const LoadedObject& self) {
  const AddressRange our_code = self.segment_at(reinterpret_cast<const void*>(rebind));
  object.for_each_reference([&](const Reference& reference) {
    if (reference.type != R_X86_64_COPY && reference.type != R_X86_64_GLOB_DAT &&
        reference.type != R_X86_64_JUMP_SLOT && reference.type != R_X86_64_64)
      return;
    if (ELF64_ST_TYPE(reference.symbol.st_info) == STT_OBJECT) {
      const void* bound = nullptr;
      if (reference.type != R_X86_64_COPY) std::memcpy(&bound, reference.slot, sizeof bound);
      if (reference.type == R_X86_64_COPY || our_code.contains(bound))
        rebind_variable(object, reference, self);
    } else if (reference.symbol.st_shndx == SHN_UNDEF && reference.addend == 0) {
      rebind_function(object, reference, self);
    }
  });
}

void rebind_object_at(const void* address) {
  const std::optional<LoadedObject> self = object_containing(reinterpret_cast<const void*>(rebind));
  // The program's own initialiser comes last, after its libraries' constructors have used its variables.
  static constinit std::atomic<bool> has_done_the_program{false};
  const std::optional<LoadedObject> program =
      find_object([](const LoadedObject& /*object*/) { return true; });
  if (!has_done_the_program.exchange(true)) rebind(*program, *self);
  const std::optional<LoadedObject> object = object_containing(address);
  if (!object || object->is_this_library()) return;
  if (object->begin() != program->begin()) rebind(*object, *self);
  pools::attach_pools_to(*object);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void __gmon_start__() noexcept {
  const int saved_errno = errno;
  const void* const caller = __builtin_return_address(0);
  contain([caller] {
    if (is_preloaded()) rebind_object_at(caller);
  });
  errno = saved_errno;
}

}  // namespace vramtrace::interpose
