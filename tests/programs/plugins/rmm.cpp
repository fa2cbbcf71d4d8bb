// Like librmm: a pool that throws once it has reached its maximum.
#include "tests/programs/plugins/rmm.h"

#include <new>

#include "tests/programs/support.h"

namespace rmm::RMM_99_01::mr::detail {

block pool_memory_resource_impl::expand_pool(size_t bytes, coalescing_free_list& /*blocks*/,
                                             cuda::stream_ref /*stream*/) {
  if (bytes > room) throw std::bad_alloc();
  room -= bytes;
  return {reinterpret_cast<char*>(allocate(bytes)), bytes, true};
}

// NOLINTBEGIN(readability-convert-member-functions-to-static)
std::pair<block, block> pool_memory_resource_impl::allocate_from_block(const block& whole, size_t bytes) {
  return {{whole.address, bytes, true}, {whole.address + bytes, whole.bytes - bytes, false}};
}

block pool_memory_resource_impl::free_block(void* address, size_t bytes) {
  return {static_cast<char*>(address), bytes, true};
}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace rmm::RMM_99_01::mr::detail
