#include "core/platforms/platforms.h"

#include <algorithm>
#include <array>

namespace vramtrace::platforms {
namespace {

// In the order of trace::Vendor.
constexpr std::array kVendors{
    Vendor{
        .key = "cuda",
        .device_noun = "GPU",
        .free_memory_query = "cudaMemGetInfo",
        .device_selection = "cudaSetDevice, torch.cuda.set_device",
        .visible_devices = "CUDA_VISIBLE_DEVICES",
        .prefetch = "cudaMemPrefetchAsync",
        .pool_trim = "cudaMemPoolTrimTo",
        .pool_threshold = "cudaMemPoolAttrReleaseThreshold",
        .pool_setter = "cudaMemPoolSetAttribute",
        .stack_limit_call = "cuCtxSetLimit",
        .stack_limit = "cudaLimitStackSize",
        .blocking_free_advice =
            "Keep the buffer and reuse it, or use cudaMallocAsync and cudaFreeAsync, which do not wait.",
        .temporary_advice =
            "Allocate it once and reuse it, or take it from a pool with cudaMallocAsync and a "
            "raised release threshold.",
        .local_memory_advice =
            "Move the kernel's large local arrays to shared memory or to a buffer sized for "
            "the launch. nvcc -Xptxas -v shows each kernel's stack frame.",
    },
    Vendor{
        .key = "level_zero",
        .device_noun = "Level Zero GPU",
        .has_residency = true,
        .free_memory_query = "ext::intel::info::device::free_memory in SYCL, or zesMemoryGetState",
        .visible_devices = "ZE_AFFINITY_MASK",
        .prefetch = "zeCommandListAppendMemoryPrefetch",
        .size_limit = "maxMemAllocSize",
        .size_limit_advice =
            "Split the buffer, or lift the limit: set UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1 "
            "for SYCL, or pass a ze_relaxed_allocation_limits_exp_desc_t. Kernels that address "
            "over 4 GiB of one buffer need -ze-opt-greater-than-4GB-buffer-required.",
    },
};
static_assert(kVendors.size() == static_cast<size_t>(last_value(trace::Vendor())) + 1);

constexpr std::array kPools{
    Pool{
        .name = "PyTorch",
        .block_noun = "tensor",
        .has_expandable_segments = true,
        .empty_cache = "torch.cuda.empty_cache()",
        .operators_binary = "libtorch_cuda.so",  // cuDNN's search for algorithms does so while warming up.
        .cap_advice = "Raise the cap set by torch.cuda.set_per_process_memory_fraction.",
        .leak_advice = "Find what keeps these tensors: often a list or a running sum that should hold "
                       ".item() or .detach().cpu() instead.",
        .fragmentation_advice =
            "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or allocate long-lived "
            "tensors before large temporary ones.",
        .mapped_fragmentation_advice =
            "Expandable segments are on already. Allocate long-lived tensors before "
            "large temporary ones, and use fewer streams and graph pools.",
        .graph_pools_advice = "Let graphs that never run at the same time share one pool: get it once from "
                              "torch.cuda.graph_pool_handle(), and pass it to each torch.cuda.graph as pool.",
        .delayed_free_advice =
            "Blocks that were passed to record_stream wait for the GPU. Let the streams wait "
            "for each other with wait_stream instead, or keep the host from running so far ahead.",
    },
    Pool{
        .name = "CuPy",
        .empty_cache = "free_all_blocks()",
        .cap_advice = "Raise the limit set by CUPY_GPU_MEMORY_LIMIT or the pool's set_limit().",
        .leak_advice = "Find what keeps these arrays: often a list, or a small view, which keeps all of its "
                       "array until it is replaced by a .copy().",
        .temporary_advice = "Leave CuPy's memory pool on, and do not call free_all_blocks() in the loop.",
    },
    Pool{
        .name = "XLA",
        .cap_advice = "Raise XLA_PYTHON_CLIENT_MEM_FRACTION, the share of the card that XLA may take.",
        .preallocation_advice =
            "Set XLA_PYTHON_CLIENT_PREALLOCATE=false, or cap it with XLA_PYTHON_CLIENT_MEM_FRACTION.",
    },
    Pool{
        .name = "TensorFlow",
        .block_noun = "tensor",
        .cap_advice = "Raise the memory_limit of TensorFlow's logical device.",
        .preallocation_advice = "Set TF_FORCE_GPU_ALLOW_GROWTH=true.",
    },
    Pool{
        .name = "RMM",
        .cap_advice = "Raise the pool's maximum_pool_size.",
    },
};

struct Workspace {
  std::string_view taken_by;
  std::string model::Frame::*name;
  std::string_view prefix;
  std::string_view library;
};
constexpr std::array kWorkspaces{
    Workspace{"PyTorch", &model::Frame::function, "at::cuda::getCurrentCUDABlas", "cuBLAS"},
    Workspace{"PyTorch", &model::Frame::function, "at::cuda::getCUDABlasLtWorkspace", "cuBLAS"},
    Workspace{"PyTorch", &model::Frame::function, "at::cuda::setWorkspaceForHandle", "cuBLAS"},
    Workspace{"PyTorch", &model::Frame::function, "at::cuda::allocateCUDABlasWorkspace", "cuBLAS"},
    Workspace{"PyTorch", &model::Frame::function, "at::native::run_conv_plan", "cuDNN"},
    Workspace{"CuPy", &model::Frame::module, "cufft.cpython", "cuFFT"},
};

constexpr std::array<std::string_view, 13> kGpuLibraries{
    "libc10_cuda", "libcublas",   "libcublasLt", "libcuda", "libcudart",     "libcudnn",    "libcufft",
    "libcusolver", "libcusparse", "libnccl",     "libsycl", "libtorch_cuda", "libze_loader"};

bool has_frame(const model::NamedStack& stack, std::string model::Frame::*name,
               std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(stack.frames, [&](const model::Frame* frame) {
    return std::ranges::any_of(prefixes,
                               [&](std::string_view prefix) { return (frame->*name).starts_with(prefix); });
  });
}

}  // namespace

const Vendor& vendor(trace::Vendor which) {
  static constexpr Vendor kUnknown;
  return which <= last_value(which) ? kVendors[static_cast<size_t>(which)] : kUnknown;
}

const Pool& pool(std::string_view name) {
  static constexpr Pool kUnknown;
  const auto* const known = std::ranges::find(kPools, name, &Pool::name);
  return known != kPools.end() ? *known : kUnknown;
}

bool is_gpu_library(std::string_view name) {
  return std::ranges::find(kGpuLibraries, name) != kGpuLibraries.end();
}

// These libraries allocate for their handles, and work in memory that their caller gives them. PyTorch takes
// cuBLAS's workspaces as tensors of its own, and keeps them.
bool is_set_up_once(const model::NamedStack& stack) {
  return has_frame(stack, &model::Frame::module,
                   {"libcublas", "libcudnn", "libcusolver", "libcusparse", "libnccl"}) ||
         has_frame(stack, &model::Frame::function,
                   {"cublasCreate", "cublasLtCreate", "ncclCommInit", "ncclGroupEnd", "ncclCudaCalloc"}) ||
         std::ranges::any_of(stack.frames, [](const model::Frame* frame) {
           return workspace_owner("PyTorch", *frame) == "cuBLAS";
         });
}

std::string_view workspace_owner(std::string_view owner, const model::Frame& frame) {
  for (const Workspace& workspace : kWorkspaces) {
    if (workspace.taken_by == owner && (frame.*workspace.name).starts_with(workspace.prefix))
      return workspace.library;
  }
  return {};
}

// torch.compile warms a graph up in its pool before it captures it.
bool captures_a_graph(const model::NamedStack& stack) {
  return std::ranges::any_of(stack.frames, [](const model::Frame* frame) {
    return frame->function.starts_with("at::cuda::CUDAGraph::") ||
           frame->file.ends_with("/cudagraph_trees.py");
  });
}

bool main_thread_waits_for(const model::NamedStack& stack) {
  return has_frame(stack, &model::Frame::function, {"torch::autograd::Engine::"});
}

std::string_view backward_node(std::string_view function) {
  if (!function.starts_with("torch::autograd::")) return {};
  if (function.starts_with("torch::autograd::InputBuffer::")) return "summing gradients";
  if (function == "torch::autograd::Function::apply") return {};  // That one runs forward.
  for (const std::string_view suffix : {"::apply", "_apply_functional"}) {
    if (!function.ends_with(suffix)) continue;
    function.remove_suffix(suffix.size());
    return function.substr(function.rfind(':') + 1);
  }
  return {};
}

}  // namespace vramtrace::platforms
