#include "core/trace/archive.h"

#include "core/error.h"
#include "core/trace/varint.h"

namespace vramtrace::trace {
namespace {

// These bound what reading may allocate, so that a false size is refused before it takes any memory.
constexpr size_t kMostGrowth = 64;
constexpr size_t kMemoryAlwaysAllowed = size_t{1} << 20;

}  // namespace

Archive::Archive(std::span<const uint8_t> input, const IdLimits& limits)
    : is_reading_(true),
      limits_(limits),
      in_(input.data()),
      end_(in_ + input.size()),
      memory_left_(input.size() * kMostGrowth + kMemoryAlwaysAllowed) {}

void Archive::require(bool holds) const {
  if (is_reading_ && !holds) throw UserError("its checkpoint is damaged");
}

uint64_t Archive::number(uint64_t value) {
  if (is_reading_) {
    value = get_varint(in_);
    require(in_ <= end_);
    return value;
  }
  std::array<uint8_t, kMaxVarintBytes> bytes{};
  uint8_t* end = bytes.data();
  put_varint(end, value);
  out_.insert(out_.end(), bytes.data(), end);
  return value;
}

int64_t Archive::signed_number(int64_t value, size_t bytes) {
  const uint64_t coded = number(zigzag(value));
  require(coded >> (bytes * 8 - 6) == 0);  // This leaves room for sums.
  return static_cast<int64_t>(unzigzag(coded));
}

uint64_t Archive::length_of_list(uint64_t known) {
  const uint64_t count = number(known);
  if (count > known) throw UserError("it was folded by a newer vramtrace: upgrade vramtrace");
  return count;
}

uint64_t Archive::size(uint64_t count, size_t bytes_each) {
  count = number(count);
  require(count <= unread().size() && count <= memory_left_ / bytes_each);
  if (is_reading_) memory_left_ -= count * bytes_each;
  return count;
}

bool Archive::is_present(bool present, size_t bytes) {
  const uint64_t count = size(present ? 1 : 0, bytes);
  require(count <= 1);
  return count != 0;
}

void Archive::transfer(std::span<const uint8_t>& bytes) {
  const uint64_t count = size(bytes.size(), 1);
  if (is_reading_) {
    bytes = unread().first(count);
    in_ += count;
  } else {
    out_.insert(out_.end(), bytes.begin(), bytes.end());
  }
}

void Archive::transfer(std::string& text) {
  std::span bytes(reinterpret_cast<const uint8_t*>(text.data()), text.size());
  transfer(bytes);
  if (is_reading_) text.assign(bytes.begin(), bytes.end());
}

}  // namespace vramtrace::trace
