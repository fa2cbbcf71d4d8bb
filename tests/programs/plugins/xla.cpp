// Like JAX's plugin, as far as its arena goes: nothing of it is exported, and it is called through its table.
#include "tests/programs/support.h"

// NOLINTBEGIN(readability-identifier-naming): the names are XLA's.
namespace tsl {

struct AllocationAttributes {
  bool retry_on_failure;
};

// Each block is a chunk of 64 MiB, and none is used twice.
class BFCAllocator {
 public:
  virtual ~BFCAllocator() = default;
  virtual void* AllocateRaw(size_t alignment, size_t bytes, const AllocationAttributes& attributes);
  virtual void DeallocateRaw(void* block);
  virtual size_t AllocatedSize(const void* block) const;

 private:
  static constexpr size_t kChunk = 64 * kMiB;
  static constexpr size_t kLimit = 4 * kChunk;

  CUdeviceptr arena_ = 0;
  size_t used_ = 0;
  size_t frees_ = 0;
};

void* BFCAllocator::AllocateRaw(size_t /*alignment*/, size_t bytes,
                                const AllocationAttributes& /*attributes*/) {
  if (arena_ == 0) arena_ = allocate(kLimit);
  if (bytes > kChunk || used_ == kLimit) return nullptr;
  return reinterpret_cast<void*>(arena_ + (used_ += kChunk) - kChunk);
}

void BFCAllocator::DeallocateRaw(void* /*block*/) { ++frees_; }
size_t BFCAllocator::AllocatedSize(const void* /*block*/) const { return kChunk; }

}  // namespace tsl
// NOLINTEND(readability-identifier-naming)

namespace {
tsl::BFCAllocator* const arena = new tsl::BFCAllocator;
}

extern "C" [[gnu::visibility("default")]] void* take(size_t bytes, bool is_needed) {
  return arena->AllocateRaw(256, bytes, {is_needed});
}
extern "C" [[gnu::visibility("default")]] void give_back(void* block) { arena->DeallocateRaw(block); }
