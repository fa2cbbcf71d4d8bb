// Records as text, so that any two can be compared and a difference can be read.
#pragma once

#include <string>
#include <typeinfo>

#include "core/trace/codec.h"

namespace vramtrace::trace {

template <class Record, class Use>
void for_each_field(Record& record, Use&& use) {
  const auto visit = [&](auto field) {
    if constexpr (std::is_member_pointer_v<decltype(field)>) {
      use(record.*field);
    } else {
      use(record.*field.member);
    }
  };
  std::apply([&](auto... field) { (visit(field), ...); }, Record::fields);
}

inline void append_field(std::string& text, const std::string& value) { text.append(" ").append(value); }

template <class Number>
void append_field(std::string& text, Number value) {
  append_field(text, std::to_string(static_cast<uint64_t>(value)));
}

template <class Record>
std::string text_of(const Record& record) {
  std::string text = typeid(Record).name();
  for_each_field(record, [&text](const auto& value) { append_field(text, value); });
  return text;
}

}  // namespace vramtrace::trace
