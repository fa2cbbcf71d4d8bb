// Writes a tree of values as varints, or reads one back, from one list of each structure's members.
//
// A list begins with its length, and a container with its size. Members may be appended to a list: a reader
// leaves those that are missing as they are.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "core/trace/definitions.h"
#include "core/trace/members.h"

namespace vramtrace::trace {

class Archive {
 public:
  // Makes an archive that writes.
  Archive() = default;

  // Makes one that reads. The input must be followed by kMaxVarintBytes that can be read. Members with the
  // names that IdLimits knows are checked against `limits`.
  Archive(std::span<const uint8_t> input, const IdLimits& limits);

  bool is_reading() const { return is_reading_; }
  const IdLimits& limits() const { return limits_; }
  std::vector<uint8_t> written() && { return std::move(out_); }
  std::span<const uint8_t> unread() const { return {in_, end_}; }

  // Throws UserError if something that was read breaks a condition on which the replay relies.
  void require(bool holds) const;

  template <class... Values>
  void list(Values&... values) {
    uint64_t count = length_of_list(sizeof...(Values));
    ((count != 0 ? (--count, transfer(values)) : void()), ...);
  }

  // Bytes are written as they are. What is read points into the input.
  void transfer(std::span<const uint8_t>& bytes);
  void transfer(std::string& text);

  template <class Value>
  void transfer(Value& value) {
    if constexpr (std::is_same_v<Value, int64_t> || std::is_same_v<Value, int>) {
      value = static_cast<Value>(signed_number(value, sizeof value));
    } else if constexpr (std::is_integral_v<Value>) {
      value = static_cast<Value>(number(value));
    } else if constexpr (std::is_enum_v<Value>) {
      value = static_cast<Value>(number(static_cast<uint64_t>(value)));
      require(value <= last_value(Value()));
    } else if constexpr (requires { typename Value::key_type; }) {
      transfer_keyed(value);
    } else if constexpr (requires { Value::fields; }) {
      std::apply([&](auto... field) { list(value.*field.member...); }, Value::fields);
      require(limits_.enforce(value));
    } else {
      Value::require_every_member(value);
      std::apply([&](auto&... members) { list(members...); }, value.members());
      require(limits_.enforce(value));
    }
  }

  template <class First, class Second>
  void transfer(std::pair<First, Second>& pair) {
    transfer(pair.first);
    transfer(pair.second);
  }

  template <class... Values>
  void transfer(std::tuple<Values...>& tuple) {
    std::apply([&](auto&... values) { (transfer(values), ...); }, tuple);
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
    uint64_t index = number(value.index());
    require(index < sizeof...(Values));
    if (is_reading_) ((index-- == 0 ? void(value.template emplace<Values>()) : void()), ...);
    std::visit([&](auto& held) { transfer(held); }, value);
  }

  // Lets a structure that is not a plain list of members, such as one of an older format, read itself.
  template <class Value>
  requires requires(Value value, Archive archive) { value.transfer(archive); }
  void transfer(Value& value) { value.transfer(*this); }

 private:
  // Each of these writes its argument and returns it, or returns what it has read.
  uint64_t number(uint64_t value);
  int64_t signed_number(int64_t value, size_t bytes);
  uint64_t length_of_list(uint64_t known);
  uint64_t size(uint64_t count, size_t bytes_each);
  bool is_present(bool present, size_t bytes);

  template <class Container>
  void transfer_keyed(Container& container) {
    using Key = typename Container::key_type;
    const uint64_t count = size(container.size(), sizeof(typename Container::value_type));
    if (is_reading_) {
      container.clear();
      // Entries come in the order of their hashes, which crowds a table that is still growing.
      if constexpr (requires { container.reserve(count); }) container.reserve(count);
    }
    auto written = container.begin();
    for (uint64_t index = 0; index < count; ++index) {
      Key key{};
      if constexpr (requires { typename Container::mapped_type; }) {
        using Mapped = typename Container::mapped_type;
        if (!is_reading_) key = written->first;
        transfer(key);
        // Writing changes nothing, but some maps hand out only constant entries.
        transfer(const_cast<Mapped&>(
            (is_reading_ ? container.emplace_hint(container.end(), key, Mapped()) : written++)->second));
      } else {
        if (!is_reading_) key = *written++;
        transfer(key);
        if (is_reading_) container.insert(key);
      }
    }
  }

  bool is_reading_ = false;
  IdLimits limits_{SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX};
  const uint8_t* in_ = nullptr;
  const uint8_t* end_ = nullptr;
  size_t memory_left_ = 0;
  std::vector<uint8_t> out_;
};

}  // namespace vramtrace::trace
