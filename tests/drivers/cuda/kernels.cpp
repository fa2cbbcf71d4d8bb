// Modules and launches. An image is text with a line for each kernel:
//   stencil code=4MiB local=16KiB us=250 params=8,8,4
#include <algorithm>

#include "tests/drivers/cuda/streams.h"

namespace sim {

struct Kernel {
  std::string name;
  uint64_t code_bytes = 0;
  uint64_t local_bytes = 0;
  std::chrono::microseconds duration{0};
  std::vector<uint64_t> parameter_sizes;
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
    } else {
      require(fields[i].starts_with("params="), CUDA_ERROR_INVALID_IMAGE);
      for (const std::string& size : split(value, ',')) kernel.parameter_sizes.push_back(parse_number(size));
    }
  }
  return kernel;
}

struct Module : Object {
  Module(CUdevice device, const char* image) : code(device) {
    uint64_t bytes = 0;
    for (const std::string& line : split(image, '\n'))
      bytes += kernels.emplace_back(parse_kernel(line)).code_bytes;
    code.resize(bytes);
  }
  Holding code;
  std::vector<Kernel> kernels;
};

const Kernel& kernel_named(CUfunction handle) {
  require(handle != nullptr, CUDA_ERROR_INVALID_HANDLE);
  return *reinterpret_cast<const Kernel*>(handle);
}

void load_module(CUmodule* handle, const void* image, auto... /*options*/) {
  create_object<Module>(handle, &current_context(), current_context().device,
                        &checked(static_cast<const char*>(image)));
}

void get_function(CUfunction* function, CUmodule handle, const char* name) {
  require(name != nullptr, CUDA_ERROR_INVALID_VALUE);
  auto& kernels = find_object<Module>(handle).kernels;
  const auto found =
      std::find_if(kernels.begin(), kernels.end(), [&](const Kernel& one) { return one.name == name; });
  require(found != kernels.end(), CUDA_ERROR_NOT_FOUND);
  checked(function) = reinterpret_cast<CUfunction>(&*found);
}

void get_function_name(const char** name, CUfunction handle) {
  checked(name) = kernel_named(handle).name.c_str();
}

void get_function_attribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  require(attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, CUDA_ERROR_NOT_SUPPORTED);
  checked(value) = static_cast<int>(kernel_named(handle).local_bytes);
}

void get_parameter(CUfunction handle, size_t index, size_t* offset, size_t* size) {
  const std::vector<uint64_t>& sizes = kernel_named(handle).parameter_sizes;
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
  context.busy_until = std::max(context.busy_until, std::chrono::steady_clock::now()) + kernel.duration;
}

}  // namespace sim

SIM_CUDA(Locked, cuModuleLoadData, 2000, 2, load_module)
SIM_CUDA(Locked, cuModuleLoadDataEx, 2010, 5, load_module)
SIM_CUDA(Locked, cuModuleUnload, 2000, 1, destroy_object<sim::Module>)
SIM_CUDA(Locked, cuModuleGetFunction, 2000, 3, get_function)
SIM_CUDA(Unlocked, cuFuncGetName, 12030, 2, get_function_name)
SIM_CUDA(Unlocked, cuFuncGetAttribute, 2020, 3, get_function_attribute)
SIM_CUDA(Unlocked, cuFuncGetParamInfo, 12040, 4, get_parameter)
SIM_CUDA_WITH_PTSZ(Locked, cuLaunchKernel, 4000, 11, launch)
SIM_CUDA_WITH_PTSZ(Locked, cuLaunchKernelEx, 11060, 4, launch_configured)
