// Like a library that has RMM's inline code in it. It has the two functions of xla.cpp.
#include <new>

#include "tests/programs/plugins/rmm.h"

namespace {
rmm::RMM_99_01::mr::detail::pool_memory_resource_impl pool;
rmm::RMM_99_01::mr::detail::coalescing_free_list blocks;
}  // namespace

extern "C" void* take(size_t bytes, bool /*is_needed*/) {
  try {
    return pool.allocate_from_block(pool.expand_pool(bytes, blocks, {}), bytes).first.address;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

extern "C" void give_back(void* block) { pool.free_block(block, 0); }
