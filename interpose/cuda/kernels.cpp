#include "interpose/cuda/kernels.h"

#include <map>
#include <mutex>

#include "interpose/cuda/measured_call.h"

namespace vramtrace::interpose::cuda {
namespace {

struct KnownKernels {
  std::mutex mutex;
  uint64_t epoch = 0;
  std::map<CUfunction, KernelFacts> facts;
};

KernelFacts ask_about(CUfunction function, const Device* device) {
  KernelFacts facts;
  const char* name = nullptr;
  int local_bytes = 0;
  without_disturbing_captures([&] {
    auto* const kernel = reinterpret_cast<CUkernel>(function);
    const bool is_function =
        ask::cuFuncGetAttribute(&local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function) &&
        ask::cuFuncGetName(&name, function);
    if (!is_function && (device == nullptr || !ask::cuKernelGetName(&name, kernel))) return;
    if (!is_function)
      ask::cuKernelGetAttribute(&local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel, device->ordinal);
    size_t offset = 0;
    size_t bytes = 0;
    for (size_t index = 0; is_function ? ask::cuFuncGetParamInfo(function, index, &offset, &bytes)
                                       : ask::cuKernelGetParamInfo(kernel, index, &offset, &bytes);
         ++index) {
      facts.parameter_bytes.push_back(bytes);
    }
  });
  facts.name = name != nullptr ? recorder().intern(name) : 0;
  facts.local_bytes = local_bytes;
  return facts;
}

}  // namespace

KernelFacts facts_about(CUfunction function, const Device* device) {
  auto& known = per_process<KnownKernels>();
  std::unique_lock lock(known.mutex);
  if (const uint64_t epoch = code_epoch; std::exchange(known.epoch, epoch) != epoch) known.facts.clear();
  if (const auto found = known.facts.find(function); found != known.facts.end()) return found->second;
  lock.unlock();
  KernelFacts facts = function != nullptr ? ask_about(function, device) : KernelFacts{};
  lock.lock();
  return known.facts.emplace(function, std::move(facts)).first->second;
}

}  // namespace vramtrace::interpose::cuda
