#pragma once

#include "interpose/level_zero/newer_names.h"
#include "interpose/recorder/records.h"

namespace vramtrace::interpose::level_zero {

// Without the driver's padding. 0 for video formats and newer layouts, whose size only the driver knows.
inline uint64_t image_bytes(const ze_image_desc_t& image) {
  if (image.type == ZE_IMAGE_TYPE_BUFFER) return image.width;
  // By layout, from ZE_IMAGE_FORMAT_LAYOUT_8 to ZE_IMAGE_FORMAT_LAYOUT_4_4_4_4.
  constexpr std::array<uint8_t, 14> kPixelBytes{1, 2, 4, 2, 4, 4, 8, 8, 16, 4, 4, 2, 2, 2};
  const auto layout = static_cast<size_t>(image.format.layout);
  const bool is_array = image.type == ZE_IMAGE_TYPE_1DARRAY || image.type == ZE_IMAGE_TYPE_2DARRAY;
  uint64_t bytes = saturating_product(layout < kPixelBytes.size() ? kPixelBytes[layout] : 0, image.width);
  if (image.type >= ZE_IMAGE_TYPE_2D) bytes = saturating_product(bytes, image.height);
  if (image.type == ZE_IMAGE_TYPE_3D) bytes = saturating_product(bytes, image.depth);
  return is_array ? saturating_product(bytes, image.arraylevels) : bytes;
}

}  // namespace vramtrace::interpose::level_zero
