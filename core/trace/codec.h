// Records to bytes and back, driven by each record's `fields`.
//
// An event is its type, a mask of the fields that differ from the chunk's previous event of that type, and
// one varint for each. A definition is its type, its length and all its fields. Either way a reader can
// skip types and fields that it does not know.
#pragma once

#include <algorithm>
#include <bit>
#include <string>
#include <type_traits>
#include <utility>

#include "core/trace/definitions.h"
#include "core/trace/events.h"
#include "core/trace/layout.h"
#include "core/trace/varint.h"

namespace vramtrace::trace {

template <class Record, class... Records>
constexpr uint8_t position_in(const std::tuple<Records...>* /*list*/) {
  uint8_t position = 0;
  (void)((++position, std::is_same_v<Record, Records>) || ...);
  return position;
}
template <class Record, class List>
constexpr uint8_t kTypeIn = position_in<Record>(static_cast<const List*>(nullptr));

template <class Record>
constexpr size_t kFieldCount = std::tuple_size_v<decltype(Record::fields)>;

// Calls `use(record)` with the member of `records` that has this type number; false if there is none.
template <class... Records, class Use>
[[gnu::always_inline]] inline bool with_type(std::tuple<Records...>& records, unsigned type, Use&& use) {
  return ((type == kTypeIn<Records, std::tuple<Records...>> && (use(std::get<Records>(records)), true)) ||
          ...);
}

// The same, with a new record.
template <class... Records, class Use>
bool with_blank_of_type(const std::tuple<Records...>* /*list*/, unsigned type, Use&& use) {
  return ((type == kTypeIn<Records, std::tuple<Records...>> && (use(Records()), true)) || ...);
}

// The most that any event takes, one of a later version included.
constexpr size_t kMaxEventBytes = 1 + size_t{66} * kMaxVarintBytes;

// Holds what the next event is compared with. Each chunk starts with a fresh one.
class EventCodec {
 public:
  template <class Record>
  [[gnu::always_inline]] uint8_t* write(uint8_t* out, const Record& record) {
    constexpr size_t kFrequent = std::min(kFrequentFields, kFieldCount<Record>);
    if (rare_fields_differ(record, std::make_index_sequence<kFieldCount<Record>>())) [[unlikely]]
      return write_whole(out, Record(record));  // A copy, so that `record` itself can stay in registers.
    return write_fields(out, record, std::make_index_sequence<kFrequent>());
  }

  // Reads one event and returns its type. It stays in `records()` until the next one of that type.
  [[gnu::always_inline]] unsigned read(const uint8_t*& in, Ticks& when) {
    const unsigned type = *in++;
    uint64_t mask = (*in & 1) != 0 ? *in++ >> 1 : get_varint(in);
    with_type(
        last_, type, [&]<class Record>(Record & record) __attribute__((always_inline)) {
          read_fields(in, mask, record, std::make_index_sequence<kFieldCount<Record>>());
          mask >>= kFieldCount<Record>;
          when = instant(record);
        });
    for (; mask != 0; mask &= mask - 1) get_varint(in);
    return type;
  }

  EventRecords& records() { return last_; }

 private:
  // Fields past these rarely change, so they are passed over together.
  static constexpr size_t kFrequentFields = 5;

  // Not zero if the field must be written.
  template <size_t Index, class Record>
  [[gnu::always_inline]] uint64_t difference(const Record& record) {
    constexpr auto field = std::get<Index>(Record::fields);
    if constexpr (field.kCoding == Coding::Plain || field.kCoding == Coding::Size) {
      return static_cast<uint64_t>(record.*field.member) ^
             static_cast<uint64_t>(std::get<Record>(last_).*field.member);
    } else {
      return 1;
    }
  }

  template <class Record, size_t... Index>
  [[gnu::always_inline]] bool rare_fields_differ(const Record& record,
                                                 std::index_sequence<Index...> /*fields*/) {
    return ((Index < kFrequentFields ? 0 : difference<Index>(record)) | ...) != 0;
  }

  template <class Record>
  [[gnu::noinline]] uint8_t* write_whole(uint8_t* out, const Record& record) {
    return write_fields(out, record, std::make_index_sequence<kFieldCount<Record>>());
  }

  template <class Record, size_t... Index>
  [[gnu::always_inline]] uint8_t* write_fields(uint8_t* out, const Record& record,
                                               std::index_sequence<Index...> /*fields*/) {
    const uint64_t mask = ((uint64_t{difference<Index>(record) != 0} << Index) | ...);
    *out++ = kTypeIn<Record, EventRecords>;
    put_varint(out, mask);
    (write_if<Index>((mask >> Index & 1) != 0, out, record), ...);
    if constexpr (std::is_same_v<Record, Acquire>) std::memset(out, 0, sizeof(uint64_t));
    return out;
  }

  template <size_t Index, class Record>
  [[gnu::always_inline]] void write_if(bool present, uint8_t*& out, const Record& record) {
    // Whether an allocation's size or stack repeats cannot be predicted, so it is written and then dropped.
    if constexpr (std::is_same_v<Record, Acquire> && Index < kFrequentFields) {
      uint8_t* end = out;
      write_field<Index>(end, record);
      out += (end - out) & -static_cast<ptrdiff_t>(present);
    } else if (present) [[unlikely]] {
      write_field<Index>(out, record);
    }
  }

  template <size_t Index, class Record>
  [[gnu::always_inline]] void write_field(uint8_t*& out, const Record& record) {
    constexpr auto field = std::get<Index>(Record::fields);
    const auto value = static_cast<uint64_t>(record.*field.member);
    if constexpr (field.kCoding == Coding::Moment) {
      put_varint(out, zigzag(static_cast<int64_t>(value - std::exchange(moment_, value))));
    } else if constexpr (field.kCoding == Coding::Pointer) {
      const auto distance = static_cast<int64_t>(value - std::exchange(pointer_, value));
      put_scaled(out, zigzag(distance), zigzag(distance >> 8), distance % 256 == 0);
    } else {
      std::get<Record>(last_).*field.member = record.*field.member;
      if constexpr (field.kCoding == Coding::Size) {
        put_scaled(out, value, value >> 8, value % 256 == 0);
      } else {
        put_varint(out, value);
      }
    }
  }

  template <class Record, size_t... Index>
  [[gnu::always_inline]] void read_fields(const uint8_t*& in, uint64_t mask, Record& record,
                                          std::index_sequence<Index...> /*fields*/) {
    ((Index < kFrequentFields ? read_field<Index>(in, mask, record) : void()), ...);
    if (mask >> kFrequentFields != 0) [[unlikely]] {
      ((Index >= kFrequentFields ? read_field<Index>(in, mask, record) : void()), ...);
    }
  }

  template <size_t Index, class Record>
  [[gnu::always_inline]] void read_field(const uint8_t*& in, uint64_t mask, Record& record) {
    constexpr auto field = std::get<Index>(Record::fields);
    auto& member = record.*field.member;
    const bool present = (mask >> Index & 1) != 0;
    int shift = 0;
    if constexpr (field.kCoding == Coding::Moment) {
      static_assert(Index < kFrequentFields);
      if (present) moment_ += unzigzag(get_varint(in));
      member = moment_;
    } else if constexpr (field.kCoding == Coding::Pointer) {
      static_assert(Index < kFrequentFields);
      if (present) {
        const uint64_t distance = unzigzag(get_scaled(in, shift));
        pointer_ += distance << shift;
      }
      member = pointer_;
    } else if constexpr (field.kCoding == Coding::Size) {
      if (present) {
        const uint64_t value = get_scaled(in, shift);
        member = value << shift;
      }
    } else if (present) {
      member = static_cast<std::remove_reference_t<decltype(member)>>(get_varint(in));
    }
  }

  Ticks moment_ = 0;
  uint64_t pointer_ = 0;
  EventRecords last_;
};

// No definition has more than four texts.
constexpr size_t kMaxDefinitionBytes = 4 * kMaxTextBytes + kMaxEventBytes;

template <class Record>
uint8_t* write_definition(uint8_t* out, const Record& record) {
  *out = kTypeIn<Record, DefinitionRecords>;
  uint8_t* const body = out + 3;
  uint8_t* end = body;
  const auto put = [&end]<class Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      const size_t length = std::min(value.size(), kMaxTextBytes);
      put_varint(end, length);
      end = std::copy_n(value.begin(), length, end);
    } else {
      put_varint(end, static_cast<uint64_t>(value));
    }
  };
  std::apply([&](auto... member) { (put(record.*member), ...); }, Record::fields);
  out[1] = static_cast<uint8_t>(end - body);
  out[2] = static_cast<uint8_t>((end - body) >> 8);
  return end;
}

// Reads one definition and hands it to `use`, unless its type is unknown. False if it overruns `limit`.
template <class Use>
bool read_definition(const uint8_t*& in, const uint8_t* limit, Use&& use) {
  const unsigned type = in[0];
  const ptrdiff_t length = in[1] | in[2] << 8;
  if (length + 3 > limit - in) return false;
  const uint8_t* cursor = in + 3;
  in = cursor + length;
  const auto get = [&]<class Value>(Value& value) {
    if (cursor >= in) return;
    const uint64_t number = get_varint(cursor);
    if constexpr (std::is_same_v<Value, std::string>) {
      value.assign(cursor, cursor + std::min<uint64_t>(number, std::max<ptrdiff_t>(in - cursor, 0)));
      cursor += value.size();
    } else {
      value = static_cast<Value>(number);
    }
  };
  with_blank_of_type(static_cast<const DefinitionRecords*>(nullptr), type, [&]<class Record>(Record record) {
    std::apply([&](auto... member) { (get(record.*member), ...); }, Record::fields);
    use(std::move(record));
  });
  return true;
}

}  // namespace vramtrace::trace
