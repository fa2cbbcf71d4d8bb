// Device addresses. No memory stands behind them, and a freed one is the next to be handed out.
#pragma once

#include <array>
#include <bit>

#include "tests/drivers/cuda/driver.h"

namespace sim {

constexpr uint64_t kAlignment = 512;

class AddressSpace {
 public:
  AddressSpace(uint64_t start, uint64_t end) : top_(start), end_(end) {}

  uint64_t take(uint64_t bytes) {
    require(bytes < end_, CUDA_ERROR_OUT_OF_MEMORY);
    std::vector<uint64_t>& freed = freed_[size_class(bytes)];
    if (!freed.empty()) {
      const uint64_t address = freed.back();
      freed.pop_back();
      return address;
    }
    const uint64_t span = uint64_t{1} << size_class(bytes);
    const uint64_t address = round_up(top_, std::min(span, kPage));
    require(address + span <= end_, CUDA_ERROR_OUT_OF_MEMORY);
    top_ = address + span;
    return address;
  }

  void give_back(uint64_t address, uint64_t bytes) { freed_[size_class(bytes)].push_back(address); }

 private:
  static size_t size_class(uint64_t bytes) { return std::bit_width(std::max(bytes, kAlignment) - 1); }

  uint64_t top_;
  uint64_t end_;
  std::array<std::vector<uint64_t>, 64> freed_;
};

// Both lie clear of the host's heap and mappings, which share the table of objects with them.
struct WideAddresses : AddressSpace {
  WideAddresses() : AddressSpace(0x0100'0000'0000, 0x1000'0000'0000) {}
};
// For the first signatures, whose addresses have 32 bits.
struct NarrowAddresses : AddressSpace {
  NarrowAddresses() : AddressSpace(0x8000'0000, 0x1'0000'0000) {}
};

class AddressRange {
 public:
  AddressRange(AddressSpace& space, uint64_t length)
      : start(space.take(length)), bytes(length), space_(space) {}
  AddressRange(const AddressRange&) = delete;
  AddressRange& operator=(const AddressRange&) = delete;
  ~AddressRange() { space_.give_back(start, bytes); }

  const uint64_t start;
  const uint64_t bytes;

 private:
  AddressSpace& space_;
};

// An object that is named by its first address.
struct Range : Object {
  uint64_t start = 0;
  uint64_t bytes = 0;
};

// What cuMemFree accepts.
struct Allocation : Range {};

// Addresses with no memory of this process behind them.
template <class Base>
struct Window : Base {
  explicit Window(uint64_t length) : addresses(global<WideAddresses>(), length) {
    this->start = addresses.start;
    this->bytes = length;
  }
  AddressRange addresses;
};

template <class Type, class... Arguments>
uint64_t create_range(Context* owner, Arguments&&... arguments) {
  const auto range = std::make_shared<Type>(std::forward<Arguments>(arguments)...);
  add_object(range->start, range, owner);
  return range->start;
}

template <class Type>
Type& range_holding(uint64_t address, uint64_t bytes) {
  const auto after = global<Objects>().upper_bound(address);
  require(after != global<Objects>().begin(), CUDA_ERROR_INVALID_VALUE);
  Type& range = find_object<Type>(std::prev(after)->first);
  require(address + bytes <= range.start + range.bytes, CUDA_ERROR_INVALID_VALUE);
  return range;
}

}  // namespace sim
