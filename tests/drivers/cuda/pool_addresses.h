// The live allocations of all pools. Each thread takes addresses from its own shard, so that benchmarks with
// many threads do not measure one lock.
#pragma once

#include <tsl/robin_map.h>

#include <optional>

#include "tests/drivers/cuda/addresses.h"
#include "tests/drivers/cuda/pools.h"

namespace sim {

class PoolAddresses {
 public:
  struct Block {
    Pool* pool;
    uint64_t bytes;
  };

  PoolAddresses() {
    for (uint64_t i = 0; i < kShards; ++i) shards_[i] = std::make_unique<Shard>(kStart + i * kShardSpan);
  }

  uint64_t add(Block block) {
    thread_local const uint64_t own_shard = threads_++ % kShards;
    Shard& shard = *shards_[own_shard];
    const std::lock_guard lock(shard.mutex);
    const uint64_t address = shard.addresses.take(block.bytes);
    shard.blocks.emplace(address, block);
    return address;
  }

  std::optional<Block> remove(uint64_t address) {
    const uint64_t index = (address - kStart) / kShardSpan;
    if (index >= kShards) return std::nullopt;
    Shard& shard = *shards_[index];
    const std::lock_guard lock(shard.mutex);
    const auto found = shard.blocks.find(address);
    if (found == shard.blocks.end()) return std::nullopt;
    const Block block = found->second;
    shard.blocks.erase(found);
    shard.addresses.give_back(address, block.bytes);
    return block;
  }

 private:
  static constexpr uint64_t kShards = 32;
  static constexpr uint64_t kStart = 0x1000'0000'0000;
  static constexpr uint64_t kShardSpan = 1024 * kGiB;

  // The map uses the low bits of a hash, which are all zero in an aligned address.
  struct Hash {
    size_t operator()(uint64_t address) const { return (address / kAlignment * 0x9e3779b97f4a7c15) >> 32; }
  };

  struct alignas(64) Shard {
    explicit Shard(uint64_t start) : addresses(start, start + kShardSpan) {}
    std::mutex mutex;
    AddressSpace addresses;
    tsl::robin_map<uint64_t, Block, Hash> blocks;
  };

  std::array<std::unique_ptr<Shard>, kShards> shards_;
  std::atomic<uint64_t> threads_ = 0;
};

}  // namespace sim
