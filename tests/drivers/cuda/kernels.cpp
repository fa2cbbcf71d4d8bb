// Modules and launches. An image is text with a line for each kernel:
//   stencil code=4MiB local=16KiB us=250 params=8,8,4
// A real cubin or fatbin is not read: it has one empty kernel, which answers to every name.
#include <algorithm>

#include "tests/drivers/cuda/extras.h"
#include "tests/drivers/cuda/streams.h"

namespace sim {

struct Kernel {
  std::string name;
  uint64_t code_bytes = 0;
  uint64_t local_bytes = 0;
  std::chrono::microseconds duration{0};
  std::vector<uint64_t> parameter_sizes;
  bool faults = false;
};

namespace {

// Local memory is set aside for every thread that could run at once: 16 KiB each takes 4,100 MiB.
constexpr uint64_t kResidentThreads = 4100 * kMiB / (16 * kKiB);

Kernel parse_kernel(const std::string& line) {
  const std::vector<std::string> fields = split(line, ' ');
  require(!fields.empty(), CUDA_ERROR_INVALID_IMAGE);
  Kernel kernel;
  kernel.name = fields.front();
  for (size_t i = 1; i < fields.size(); ++i) {
    const std::string value = fields[i].substr(fields[i].find('=') + 1);
    if (fields[i].starts_with("code=")) {
      kernel.code_bytes = parse_number(value);
    } else if (fields[i].starts_with("local=")) {
      kernel.local_bytes = parse_number(value);
    } else if (fields[i].starts_with("us=")) {
      kernel.duration = std::chrono::microseconds(parse_number(value));
    } else if (fields[i] == "faults") {
      kernel.faults = true;
    } else {
      require(fields[i].starts_with("params="), CUDA_ERROR_INVALID_IMAGE);
      for (const std::string& size : split(value, ',')) kernel.parameter_sizes.push_back(parse_number(size));
    }
  }
  return kernel;
}

bool has_magic_number(std::string_view image) {
  return image.starts_with("\177ELF") || image.starts_with("\x50\xed\x55\xba");
}

struct Module : Object {
  Module(CUdevice device, const char* image) : code(device), is_compiled(has_magic_number(image)) {
    uint64_t bytes = 0;
    for (const std::string& line : split(is_compiled ? "kernel" : image, '\n'))
      bytes += kernels.emplace_back(parse_kernel(line)).code_bytes;
    code.resize(bytes);
  }
  Holding code;
  bool is_compiled;
  std::vector<Kernel> kernels;
};

// A launch takes both kinds of handle. That of a CUkernel has this bit set.
constexpr uint64_t kKernelBit = 1;

const Kernel& kernel_named(CUfunction handle) {
  require(handle != nullptr, CUDA_ERROR_INVALID_HANDLE);
  return *reinterpret_cast<const Kernel*>(key_of(handle) & ~kKernelBit);
}

// A query takes only its own kind.
const Kernel& queried(CUfunction handle) {
  require_no_fault();
  require((key_of(handle) & kKernelBit) == 0, CUDA_ERROR_INVALID_HANDLE);
  return kernel_named(handle);
}

const Kernel& queried(CUkernel handle) {
  require((key_of(handle) & kKernelBit) != 0, CUDA_ERROR_INVALID_HANDLE);
  return kernel_named(reinterpret_cast<CUfunction>(handle));
}

CUkernel handle_of(const Kernel& kernel) { return reinterpret_cast<CUkernel>(key_of(&kernel) | kKernelBit); }

void load_module(CUmodule* handle, const void* image, auto... /*options*/) {
  create_object<Module>(handle, &current_context(), current_context().device,
                        &checked(static_cast<const char*>(image)));
}

void load_library(CUlibrary* handle, const void* image, auto... /*options*/) {
  create_object<Module>(handle, nullptr, current_context().device, &checked(static_cast<const char*>(image)));
}

Kernel& find_kernel(auto module, const char* name) {
  require(name != nullptr, CUDA_ERROR_INVALID_VALUE);
  auto& kernels = find_object<Module>(module).kernels;
  if (find_object<Module>(module).is_compiled) return kernels.front();
  const auto found = std::ranges::find(kernels, name, &Kernel::name);
  require(found != kernels.end(), CUDA_ERROR_NOT_FOUND);
  return *found;
}

void get_function(CUfunction* function, CUmodule module, const char* name) {
  checked(function) = reinterpret_cast<CUfunction>(&find_kernel(module, name));
}

void get_kernel(CUkernel* kernel, CUlibrary library, const char* name) {
  checked(kernel) = handle_of(find_kernel(library, name));
}

void count_kernels(unsigned* count, CUlibrary library) {
  checked(count) = find_object<Module>(library).kernels.size();
}

void list_kernels(CUkernel* handles, unsigned room, CUlibrary library) {
  const auto& kernels = find_object<Module>(library).kernels;
  for (size_t index = 0; index < std::min<size_t>(room, kernels.size()); ++index)
    handles[index] = handle_of(kernels[index]);
}

void get_name(const char** name, auto handle) { checked(name) = queried(handle).name.c_str(); }

void get_attribute(int* value, CUfunction_attribute attribute, auto handle, auto... /*device*/) {
  const Kernel& kernel = queried(handle);
  checked(value) = attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES ? static_cast<int>(kernel.local_bytes) : 0;
}

void accept_setting(CUfunction handle, auto... /*setting*/) { queried(handle); }

// Every variable of a module lies in one imaginary page.
void get_global(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* /*name*/) {
  find_object<Module>(module);
  if (address != nullptr) *address = kPage;
  if (bytes != nullptr) *bytes = kPage;
}

void count_parameters(auto handle, size_t* count) {
  require(driver_version() >= 13020, CUDA_ERROR_NOT_SUPPORTED);
  checked(count) = queried(handle).parameter_sizes.size();
}

void get_parameter(auto handle, size_t index, size_t* offset, size_t* size) {
  if (std::is_same_v<decltype(handle), CUkernel>) current_context();
  const std::vector<uint64_t>& sizes = queried(handle).parameter_sizes;
  require(index < sizes.size(), CUDA_ERROR_INVALID_VALUE);
  uint64_t end = 0;
  for (size_t i = 0; i <= index; ++i) end = round_up(end, std::clamp<uint64_t>(sizes[i], 1, 8)) + sizes[i];
  checked(offset) = end - sizes[index];
  if (size != nullptr) *size = sizes[index];
}

void touch_arguments(const Kernel& kernel, void** parameters, CUdevice device) {
  for (size_t index = 0; parameters != nullptr && index < kernel.parameter_sizes.size(); ++index) {
    for (size_t word = 0; word < kernel.parameter_sizes[index] / sizeof(uint64_t); ++word) {
      touch_from_kernel(static_cast<const uint64_t*>(parameters[index])[word], device);
    }
  }
}

void launch_on(CUstream stream, CUfunction handle, void** parameters) {
  if (Graph* graph = capturing_graph(stream)) {
    graph->kernels.push_back(&kernel_named(handle));
  } else {
    run_kernel(context_of(stream), kernel_named(handle));
    touch_arguments(kernel_named(handle), parameters, context_of(stream).device);
  }
}

void launch(CUfunction handle, auto... options) {
  const std::tuple all(options...);
  launch_on(std::get<CUstream>(all), handle, std::get<sizeof...(options) - 2>(all));
}

void launch_configured(const CUlaunchConfig* configuration, CUfunction handle, void** parameters,
                       void** /*extra*/) {
  launch_on(checked(configuration).hStream, handle, parameters);
}

}  // namespace

void run_kernel(Context& context, const Kernel& kernel) {
  context.local_memory.grow_to(kernel.local_bytes * kResidentThreads);
  context.will_fault = context.will_fault || kernel.faults;
  context.busy_until = std::max(context.busy_until, std::chrono::steady_clock::now()) + kernel.duration;
}

}  // namespace sim

SIM_CUDA(Locked, cuModuleLoadData, 2000, 2, load_module)
SIM_CUDA(Locked, cuModuleLoadDataEx, 2010, 5, load_module)
SIM_CUDA(Locked, cuModuleLoadFatBinary, 2000, 2, load_module)
SIM_CUDA(Locked, cuModuleUnload, 2000, 1, destroy_object<sim::Module>)
SIM_CUDA(Locked, cuModuleGetFunction, 2000, 3, get_function)
SIM_CUDA(Locked, cuModuleGetGlobal_v2, 3020, 4, get_global)
SIM_CUDA(Unlocked, cuFuncSetAttribute, 9000, 3, accept_setting)
SIM_CUDA(Unlocked, cuFuncSetCacheConfig, 3000, 2, accept_setting)
SIM_CUDA(Unlocked, cuFuncGetName, 12030, 2, get_name)
SIM_CUDA(Unlocked, cuFuncGetAttribute, 2020, 3, get_attribute)
SIM_CUDA(Unlocked, cuFuncGetParamInfo, 12040, 4, get_parameter)
SIM_CUDA(Unlocked, cuFuncGetParamCount, 13020, 2, count_parameters)
SIM_CUDA(Locked, cuLibraryLoadData, 12000, 8, load_library)
SIM_CUDA(Locked, cuLibraryUnload, 12000, 1, destroy_object<sim::Module>)
SIM_CUDA(Locked, cuLibraryGetKernel, 12000, 3, get_kernel)
SIM_CUDA(Locked, cuLibraryGetKernelCount, 12040, 2, count_kernels)
SIM_CUDA(Locked, cuLibraryEnumerateKernels, 12040, 3, list_kernels)
SIM_CUDA(Unlocked, cuKernelGetName, 12030, 2, get_name)
SIM_CUDA(Unlocked, cuKernelGetAttribute, 12000, 4, get_attribute)
SIM_CUDA(Unlocked, cuKernelGetParamInfo, 12040, 4, get_parameter)
SIM_CUDA(Unlocked, cuKernelGetParamCount, 13020, 2, count_parameters)
SIM_CUDA_WITH_PTSZ(Locked, cuLaunchKernel, 4000, 11, launch)
SIM_CUDA_WITH_PTSZ(Locked, cuLaunchKernelEx, 11060, 4, launch_configured)
