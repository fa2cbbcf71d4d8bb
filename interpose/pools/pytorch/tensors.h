// What a tensor's block is: its shape, its module and its role.
#pragma once

#include "interpose/pools/blocks.h"
#include "interpose/pools/pytorch/tracker.h"

namespace vramtrace::interpose::pools::pytorch {

inline constexpr Api kTorch{.library = "libc10.so", .not_initialised = 0};
inline constexpr Api kTorchCpu{.library = "libtorch_cpu.so", .not_initialised = 0};

// The hooks for all this do nothing in a process that has not used PyTorch's allocator.
inline bool is_in_use() { return pool.id.load(std::memory_order_relaxed) != 0; }

// The beginning of c10's TensorImpl.
struct Tensor {
  struct Storage {
    std::array<void*, 2> header;
    const void* data;
    std::array<void*, 2> owner;
    int8_t device_type;
  };

  std::array<void*, 2> header;
  const Storage* storage;
  const void* autograd;  // It is null unless the tensor takes part in autograd.
};
constexpr int8_t kCudaType = 1;

// It is set once a new tensor has been seen to point to its block in this way.
inline constinit std::atomic<bool> is_layout_known{false};

// The result is null unless the tensor has memory on a GPU.
inline const void* block_of(const Tensor* tensor) {
  if (!is_layout_known.load(std::memory_order_relaxed) || tensor == nullptr || tensor->storage == nullptr)
    return nullptr;
  return tensor->storage->device_type == kCudaType ? tensor->storage->data : nullptr;
}

inline void report_role(const void* frame, const Tensor* tensor, trace::SetRole record) {
  record.address = number(block_of(tensor));
  if (record.address == 0) return;
  with_lane(frame, [&record](Lane& lane) {
    record.pool = pool.id.load(std::memory_order_relaxed);
    record.time = ticks();
    lane.append(record);
  });
}

// Each of these is 0 where it is not known. The first is in shapes.cpp, the second in modules.cpp.
trace::StringId shape_of(const trace::Acquire& block);
trace::StringId running_module();

// The module whose part of the backward pass this thread is computing.
inline constinit thread_local trace::StringId module_in_backward = 0;

inline void describe_tensor(trace::Acquire& block) {
  block.shape = shape_of(block);
  const trace::StringId module = running_module();
  block.nn_module = module != 0 ? module : module_in_backward;
}

}  // namespace vramtrace::interpose::pools::pytorch
