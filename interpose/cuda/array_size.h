// The bytes that a CUDA array's elements take, without the driver's padding.
#pragma once

#include <algorithm>
#include <cstdint>

#include "interpose/cuda/driver.h"
#include "interpose/recorder/records.h"

namespace vramtrace::interpose::cuda {

struct ArrayShape {
  uint64_t width = 0;
  uint64_t height = 0;
  uint64_t depth = 0;
  uint64_t element_bits = 0;
  unsigned flags = 0;
};

// 0 for a format that is not listed, whose memory then shows as unexplained.
inline uint64_t element_bits(CUarray_format format, uint64_t channels) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
    case CU_AD_FORMAT_UNORM_INT8X1 ... CU_AD_FORMAT_UNORM_INT8X4:
    case CU_AD_FORMAT_SNORM_INT8X1 ... CU_AD_FORMAT_SNORM_INT8X4: return 8 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1 ... CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1 ... CU_AD_FORMAT_SNORM_INT16X4: return 16 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 32 * channels;
    case CU_AD_FORMAT_BC1_UNORM ... CU_AD_FORMAT_BC1_UNORM_SRGB:
    case CU_AD_FORMAT_BC4_UNORM ... CU_AD_FORMAT_BC4_SNORM: return 4;
    case CU_AD_FORMAT_BC2_UNORM ... CU_AD_FORMAT_BC3_UNORM_SRGB:
    case CU_AD_FORMAT_BC5_UNORM ... CU_AD_FORMAT_BC7_UNORM_SRGB: return 8;
    case CU_AD_FORMAT_NV12: return 12;
    case CU_AD_FORMAT_UNORM_INT_101010_2: return 32;
    default: return 0;
  }
}

template <class Descriptor>
ArrayShape shape_of(const Descriptor& descriptor) {
  ArrayShape shape{descriptor.Width, descriptor.Height, 0,
                   element_bits(descriptor.Format, descriptor.NumChannels)};
  if constexpr (requires { descriptor.Depth; }) {
    shape.depth = descriptor.Depth;
    shape.flags = descriptor.Flags;
  }
  return shape;
}

inline uint64_t array_bytes(const ArrayShape& shape, unsigned levels = 1) {
  const bool layered = (shape.flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const uint64_t longest = std::max({shape.width, shape.height, layered ? 0 : shape.depth});
  uint64_t bytes = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, 63U) && longest >> level != 0; ++level) {
    uint64_t bits = shape.element_bits;
    for (const uint64_t extent :
         {shape.width >> level, shape.height >> level, layered ? shape.depth : shape.depth >> level}) {
      bits = saturating_product(bits, std::max<uint64_t>(extent, 1));
    }
    bytes += bits / 8;
  }
  return bytes;
}

}  // namespace vramtrace::interpose::cuda
