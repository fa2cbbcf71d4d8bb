// cuInit, and contexts both primary and explicit.
#include "interpose/base/contain.h"
#include "interpose/cuda/allocation.h"
#include "interpose/cuda/managed_ranges.h"
#include "interpose/cuda/nvml.h"
#include "interpose/cuda/reserves.h"
#include "interpose/recorder/host_memory.h"

namespace vramtrace::interpose::cuda {
namespace {

using trace::Action;

int initialise(HookCall& call, unsigned flags) {
  // Libraries call this again and again, and only the first call does anything.
  const bool is_first = !is_in_use();
  trace::Operation record = operation(is_first ? Action::Initialise : Action::Other, 0, flags);
  if (is_first) record_host_memory(call.lane);
  const int result = call.record(record, Stack::Always, [&] {
    if (is_first) record_host_memory(call.lane);
  });
  if (result == CUDA_SUCCESS) contain(nvml::load);
  return result;
}

int create_context(HookCall& call, CUcontext* context, CUdevice ordinal, unsigned flags) {
  Device* const device = device_at(ordinal);
  trace::Operation record = operation(Action::CreateContext, 0, flags);
  record_host_memory(call.lane);
  return measure(call, record, device, trace::Cost::Context, [&](trace::Reading& charge) {
    charge.context = record.subject = output(record, context);
    if (!record.lacked_memory()) record_host_memory(call.lane);
    if (record.subject == 0 || device == nullptr) return;
    add_context(*context, *device);
    contain([] { recorder().at_exit(read_at_exit); });
  });
}

// In every version, the last two parameters are the flags and the device.
constexpr auto create_explicit = [](HookCall& call, CUcontext* context, auto... rest) {
  const std::tuple parameters(rest...);
  return create_context(call, context, std::get<sizeof...(rest) - 1>(parameters),
                        std::get<sizeof...(rest) - 2>(parameters));
};

bool primary_is_active(CUdevice ordinal) {
  unsigned flags = 0;
  int active = 0;
  return ask::cuDevicePrimaryCtxGetState(ordinal, &flags, &active) && active != 0;
}

int retain_primary(HookCall& call, CUcontext* context, CUdevice ordinal) {
  Device* const device = device_at(ordinal);
  if (device != nullptr && device->primary != nullptr && primary_is_active(ordinal)) {
    trace::Operation record = operation(Action::Other, number(device->primary.load()));
    record.device = device->id;
    return call.record(record, Stack::IfSlowOrFailed, [] {});
  }
  const int result = create_context(call, context, ordinal, 0);
  if (result == CUDA_SUCCESS && device != nullptr && context != nullptr) device->primary = *context;
  return result;
}

// `is_gone` says, after the call succeeded, whether that was the end of the context.
template <class IsGone>
int leave_context(HookCall& call, CUcontext context, Device* device, IsGone&& is_gone) {
  trace::Operation record = operation(Action::Other, number(context));
  record.device = id_of(device);
  read_if_affordable(call.lane, device);
  if (device != nullptr) pause_pool_readings(*device);
  begin_change();
  return call.record(record, Stack::Always, [&] {
    if (!record.failed() && context != nullptr && is_gone()) {
      record.action = Action::DestroyContext;
      remove_context(context);
      remove_managed_ranges_of(number(context));
      ++code_epoch;
    }
    if (device != nullptr) resume_pool_readings(*device);
    end_change();
  });
}

int destroy_explicit(HookCall& call, CUcontext context) {
  return leave_context(call, context, device_of_context(context), [] { return true; });
}

int detach_explicit(HookCall& call, CUcontext context) {
  return leave_context(call, context, device_of_context(context),
                       [context] { return current_context() != context; });
}

int release_primary(HookCall& call, CUdevice ordinal) {
  Device* const device = device_at(ordinal);
  return leave_context(call, device != nullptr ? device->primary.load() : nullptr, device,
                       [ordinal] { return !primary_is_active(ordinal); });
}

int reset_primary(HookCall& call, CUdevice ordinal) {
  Device* const device = device_at(ordinal);
  return leave_context(call, device != nullptr ? device->primary.exchange(nullptr) : nullptr, device,
                       [] { return true; });
}

int set_limit(HookCall& call, CUlimit limit, size_t value) {
  ++code_epoch;
  trace::Operation record = operation(Action::Other, 0, value, limit);
  const bool is_stack = limit == CU_LIMIT_STACK_SIZE;
  return measure(call, record, current_device(), is_stack ? trace::Cost::LocalMemory : trace::Cost::Context,
                 [&](trace::Reading& charge) { charge.local_per_thread = is_stack ? value : 0; });
}

}  // namespace

VRAMTRACE_CUDA(cuInit, initialise);

VRAMTRACE_CUDA(cuCtxCreate, create_explicit);
VRAMTRACE_CUDA(cuCtxCreate_v2, create_explicit);
VRAMTRACE_CUDA(cuCtxCreate_v3, create_explicit);
VRAMTRACE_CUDA(cuCtxCreate_v4, create_explicit);
VRAMTRACE_CUDA(cuCtxDestroy, destroy_explicit);
VRAMTRACE_CUDA(cuCtxDestroy_v2, destroy_explicit);
VRAMTRACE_CUDA(cuCtxDetach, detach_explicit);
VRAMTRACE_CUDA(cuCtxSetLimit, set_limit);

VRAMTRACE_CUDA(cuDevicePrimaryCtxRetain, retain_primary);
VRAMTRACE_CUDA(cuDevicePrimaryCtxRelease, release_primary);
VRAMTRACE_CUDA(cuDevicePrimaryCtxRelease_v2, release_primary);
VRAMTRACE_CUDA(cuDevicePrimaryCtxReset, reset_primary);
VRAMTRACE_CUDA(cuDevicePrimaryCtxReset_v2, reset_primary);

}  // namespace vramtrace::interpose::cuda
