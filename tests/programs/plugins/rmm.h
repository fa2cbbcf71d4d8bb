// The functions of RMM's pool that its inline code calls, under names that hold a release.
#pragma once

#include <cstddef>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming): the names are RMM's.
namespace cuda {
struct stream_ref {
  void* handle;
};
}  // namespace cuda

namespace rmm::RMM_99_01::mr::detail {

struct block {
  char* address;
  size_t bytes;
  bool is_head;
};
struct coalescing_free_list {};

struct pool_memory_resource_impl {
  block expand_pool(size_t bytes, coalescing_free_list& blocks, cuda::stream_ref stream);
  std::pair<block, block> allocate_from_block(const block& whole, size_t bytes);
  block free_block(void* address, size_t bytes);

  size_t room = size_t{256} << 20;
};

}  // namespace rmm::RMM_99_01::mr::detail
// NOLINTEND(readability-identifier-naming)
