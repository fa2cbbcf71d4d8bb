// Arrays and mipmapped arrays, laid out with no padding.
#include "tests/drivers/cuda/arrays.h"

namespace sim {
namespace {

uint64_t channel_bytes(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    default: throw Failure{CUDA_ERROR_INVALID_VALUE};
  }
}

uint64_t level_bytes(const auto& shape, unsigned level) {
  const auto extent = [&](uint64_t full) { return std::max<uint64_t>(full >> level, 1); };
  uint64_t elements = extent(shape.Width) * extent(shape.Height);
  if constexpr (requires { shape.Depth; }) {
    if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
    const bool layered = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
    elements *= layered ? shape.Depth : extent(shape.Depth);
  }
  return elements * shape.NumChannels * channel_bytes(shape.Format);
}

void create_array(auto* handle, const auto* shape, unsigned levels = 1) {
  require(checked(shape).Width > 0, CUDA_ERROR_INVALID_VALUE);
  uint64_t bytes = 0;
  for (unsigned level = 0; level < levels; ++level) bytes += level_bytes(*shape, level);
  create_object<Array>(handle, &current_context(), current_context().device, bytes);
}

void destroy_array(auto handle) { destroy_object<Array, CUDA_ERROR_INVALID_HANDLE>(handle); }

}  // namespace
}  // namespace sim

SIM_CUDA(Locked, cuArrayCreate, 2000, 2, create_array)
SIM_CUDA(Locked, cuArrayCreate_v2, 3020, 2, create_array)
SIM_CUDA(Locked, cuArray3DCreate, 2000, 2, create_array)
SIM_CUDA(Locked, cuArray3DCreate_v2, 3020, 2, create_array)
SIM_CUDA(Locked, cuArrayDestroy, 2000, 1, destroy_array)
SIM_CUDA(Locked, cuMipmappedArrayCreate, 5000, 3, create_array)
SIM_CUDA(Locked, cuMipmappedArrayDestroy, 5000, 1, destroy_array)
