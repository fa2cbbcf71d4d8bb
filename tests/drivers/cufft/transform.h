// What a transform costs in device memory.
#pragma once

#include <cufft.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace sim {

// A length with a prime factor above 127 has no direct kernel and is computed as a padded convolution.
inline bool has_large_prime_factor(int64_t length) {
  for (int64_t factor = 2; factor <= 127; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

struct Transform {
  std::vector<int64_t> shape;
  cufftType type;
  int64_t batch;

  bool is_valid() const {
    return !shape.empty() && shape.size() <= 3 && batch > 0 &&
           *std::min_element(shape.begin(), shape.end()) > 0;
  }
  bool is_real() const { return type != CUFFT_C2C && type != CUFFT_Z2Z; }
  int64_t scalar_bytes() const { return type == CUFFT_D2Z || type == CUFFT_Z2D || type == CUFFT_Z2Z ? 8 : 4; }

  // One complex twiddle factor for each point along each axis.
  size_t table_bytes() const {
    return std::accumulate(shape.begin(), shape.end(), int64_t{0}) * 2 * scalar_bytes();
  }

  // For 120 x N x N real floats this gives the measured 0 at N = 385, 68 MiB at 386 and 269 MiB at 383.
  size_t work_bytes() const {
    const int64_t one_scalar_each =
        std::accumulate(shape.begin(), shape.end(), batch * scalar_bytes(), std::multiplies());
    if (std::none_of(shape.begin(), shape.end(), has_large_prime_factor)) {
      return SIM_CUFFT_MAJOR < 12 ? one_scalar_each : 0;
    }
    const bool halves = is_real() && shape.back() % 2 == 0;
    return halves ? one_scalar_each : 4 * one_scalar_each;
  }
};

}  // namespace sim
