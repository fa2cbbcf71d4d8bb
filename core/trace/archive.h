// Writes a tree of values as varints, or reads one back, from one list of each structure's fields.
//
// A list begins with its length, and a container with its size. Fields may be appended to a list: a reader
// leaves those that are missing as they are. `Self::list(value)` lists the fields of any other type.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <variant>
#include <vector>

#include "core/error.h"
#include "core/trace/varint.h"

namespace vramtrace::trace {

template <class Self>
class Archive {
 public:
  std::vector<uint8_t> written() && { return std::move(out_); }
  std::span<const uint8_t> unread() const { return {in_, end_}; }

  template <class... Fields>
  void fields(Fields&... values) {
    uint64_t count = sizeof...(Fields);
    number(count);
    if (count > sizeof...(Fields)) throw UserError("it was folded by a newer vramtrace: upgrade vramtrace");
    ((count != 0 ? (--count, transfer(values)) : void()), ...);
  }

 protected:
  bool is_reading() const { return reading_; }

  void require(bool holds) const {
    if (reading_ && !holds) throw UserError("its checkpoint is damaged");
  }

 private:
  friend Self;

  Archive() = default;

  // The input is followed by kMaxVarintBytes that can be read.
  explicit Archive(std::span<const uint8_t> input)
      : reading_(true),
        in_(input.data()),
        end_(in_ + input.size()),
        memory_left_(input.size() * kMostGrowth + kMemoryAlwaysAllowed) {}

  // So that a false size is refused before it is allocated.
  static constexpr size_t kMostGrowth = 64;
  static constexpr size_t kMemoryAlwaysAllowed = size_t{1} << 20;

  [[gnu::noinline]] void number(uint64_t& value) {
    if (reading_) {
      value = get_varint(in_);
      return require(in_ <= end_);
    }
    std::array<uint8_t, kMaxVarintBytes> bytes{};
    uint8_t* end = bytes.data();
    put_varint(end, value);
    out_.insert(out_.end(), bytes.data(), end);
  }

  uint64_t size(uint64_t count, size_t bytes_each) {
    number(count);
    require(count <= unread().size() && count <= memory_left_ / bytes_each);
    if (reading_) memory_left_ -= count * bytes_each;
    return count;
  }

  template <class Value>
  void transfer(Value& value) {
    if constexpr (std::is_same_v<Value, int64_t> || std::is_same_v<Value, int>) {
      uint64_t coded = zigzag(value);
      number(coded);
      require(coded >> (sizeof value * 8 - 6) == 0);  // Leaves room for sums.
      value = static_cast<Value>(unzigzag(coded));
    } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      auto wide = static_cast<uint64_t>(value);
      number(wide);
      value = static_cast<Value>(wide);
    } else if constexpr (requires { typename Value::key_type; }) {
      transfer_keyed(value);
    } else {
      static_cast<Self*>(this)->list(value);
    }
  }

  template <class Container>
  void transfer_keyed(Container& container) {
    using Key = typename Container::key_type;
    constexpr bool kIsMap = requires { typename Container::mapped_type; };
    const uint64_t count = size(container.size(), sizeof(typename Container::value_type));
    if (reading_) {
      container.clear();
      // Entries come in the order of their hashes, which crowds a table that is still growing.
      if constexpr (requires { container.reserve(count); }) container.reserve(count);
    }
    auto written = container.begin();
    for (uint64_t index = 0; index < count; ++index) {
      Key key{};
      if constexpr (kIsMap) {
        using Mapped = typename Container::mapped_type;
        if (!reading_) key = written->first;
        transfer(key);
        // Writing changes nothing, but some maps hand out only constant entries.
        transfer(const_cast<Mapped&>(
            (reading_ ? container.emplace_hint(container.end(), key, Mapped()) : written++)->second));
      } else {
        if (!reading_) key = *written++;
        transfer(key);
        if (reading_) container.insert(key);
      }
    }
  }

  template <class First, class Second>
  void transfer(std::pair<First, Second>& pair) {
    transfer(pair.first);
    transfer(pair.second);
  }

  template <class... Values>
  void transfer(std::tuple<Values...>& tuple) {
    std::apply([this](auto&... values) { (transfer(values), ...); }, tuple);
  }

  template <class Value, size_t Size>
  void transfer(std::array<Value, Size>& array) {
    const uint64_t count = size(Size, 1);
    require(count <= Size);
    for (Value& value : std::span(array).first(count)) transfer(value);
  }

  template <class Value>
  void transfer(std::vector<Value>& values) {
    values.resize(size(values.size(), sizeof(Value)));
    for (Value& value : values) transfer(value);
  }

  bool is_present(bool present, size_t bytes) {
    const uint64_t count = size(present ? 1 : 0, bytes);
    require(count <= 1);
    return count != 0;
  }

  template <class Value>
  void transfer(std::optional<Value>& value) {
    if (!is_present(value.has_value(), 1)) return value.reset();
    transfer(value ? *value : value.emplace());
  }

  template <class Value>
  void transfer(std::unique_ptr<Value>& value) {
    if (!is_present(value != nullptr, sizeof(Value))) return;
    if (!value) value = std::make_unique<Value>();
    transfer(*value);
  }

  template <class... Values>
  void transfer(std::variant<Values...>& value) {
    uint64_t index = value.index();
    number(index);
    require(index < sizeof...(Values));
    if (reading_) ((index-- == 0 ? void(value.template emplace<Values>()) : void()), ...);
    std::visit([this](auto& held) { transfer(held); }, value);
  }

  bool reading_ = false;
  const uint8_t* in_ = nullptr;
  const uint8_t* end_ = nullptr;
  size_t memory_left_ = 0;
  std::vector<uint8_t> out_;
};

}  // namespace vramtrace::trace
