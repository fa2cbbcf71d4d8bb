// The route by which the CUDA runtime and NVIDIA's libraries find every driver function.
#include <fmt/core.h>

#include <cerrno>

#include "interpose/base/contain.h"
#include "interpose/cuda/driver.h"
#include "interpose/recorder/recorder.h"

namespace vramtrace::interpose::cuda {
namespace {

// "cuMemAdvise_v2" is a variant of "cuMemAdvise".
bool is_variant_of(const Hook& hook, std::string_view base) {
  const std::string_view name = hook.name;
  return &hook.api == &kCuda && name.substr(0, name.find('_')) == base;
}

// The driver hands out the very pointers that it exports, so the pointer tells which signature it has.
void* wrap_variant(std::string_view base, void* real, int version) {
  if (std::ranges::none_of(all_hooks(), [base](const Hook* hook) { return is_variant_of(*hook, base); }))
    return real;
  const std::optional<LoadedObject> driver = object_containing(real);
  if (driver && driver->is_this_library()) return real;
  for (Hook* hook : all_hooks()) {
    if (driver && is_variant_of(*hook, base) && driver->symbol(hook->name) == real) return wrap(*hook, real);
  }
  recorder().note_gap(
      true, fmt::format("the program looked up a form of {} (for CUDA {}.{}) that vramtrace does not know, "
                        "so calls to it are missing",
                        base, version / 1000, version % 1000 / 10));
  return real;
}

constexpr auto get_proc_address = [](const Entry& /*entry*/, auto* real, const char* name, void** function,
                                     int version, auto... rest) {
  const CUresult result = real(name, function, version, rest...);
  if (result != CUDA_SUCCESS || name == nullptr || function == nullptr || *function == nullptr) return result;
  const int saved_errno = errno;
  contain([&] { *function = wrap_variant(name, *function, version); });
  errno = saved_errno;
  return result;
};

}  // namespace

VRAMTRACE_RAW_HOOK(kCuda, cuGetProcAddress, decltype(::cuGetProcAddress), get_proc_address);
VRAMTRACE_RAW_HOOK(kCuda, cuGetProcAddress_v2, decltype(::cuGetProcAddress_v2), get_proc_address);

}  // namespace vramtrace::interpose::cuda
