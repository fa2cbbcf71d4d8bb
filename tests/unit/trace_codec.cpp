#include <random>

#include "tests/unit/catch.h"
#include "tests/unit/trace_support.h"

namespace vramtrace::trace {
namespace {

// Every power of two, with its neighbours.
std::vector<uint64_t> boundaries() {
  std::vector<uint64_t> values{UINT64_MAX, UINT64_MAX - 255};
  for (int bit = 0; bit < 64; ++bit) {
    for (const int step : {-1, 0, 1}) values.push_back((uint64_t{1} << bit) + step);
  }
  return values;
}

// Gives about half the fields a new value, so that the others are left out of an event.
template <class Record>
void scramble(Record& record, std::mt19937_64& random) {
  static const std::vector<uint64_t> values = boundaries();
  for_each_field(record, [&]<class Value>(Value& value) {
    const uint64_t number = values[random() % values.size()];
    if (random() % 2 == 0) return;
    if constexpr (std::is_same_v<Value, std::string>) {
      value.assign(std::min(number, kMaxTextBytes), static_cast<char>(random()));
    } else {
      value = static_cast<Value>(number);
    }
  });
}

struct Bytes {
  void put(std::initializer_list<uint64_t> numbers) {
    for (const uint64_t number : numbers) put_varint(out, number);
  }

  std::vector<uint8_t> memory = std::vector<uint8_t>(2 * kMaxDefinitionBytes);
  uint8_t* out = memory.data();
  const uint8_t* in = memory.data();
};

std::string next_event(EventCodec& codec, Bytes& bytes) {
  Ticks when = 0;
  std::string text = "unknown";
  with_type(codec.records(), codec.read(bytes.in, when), [&](const auto& record) { text = text_of(record); });
  return text;
}

std::string next_definition(Bytes& bytes) {
  std::string text = "unknown";
  const bool fits = read_definition(bytes.in, bytes.out, [&](const auto& record) { text = text_of(record); });
  return fits ? text : "overrun";
}

TEST_CASE("a varint takes a byte for each seven bits, and at most nine") {
  for (const uint64_t value : boundaries()) {
    CAPTURE(value);
    Bytes bytes;
    bytes.put({value});
    const auto length = std::clamp<ptrdiff_t>((std::bit_width(value) + 6) / 7, 1, 9);
    CHECK(bytes.out - bytes.in == length);
    bytes.put({UINT64_MAX >> 8});
    CHECK(get_varint(bytes.in) == value);
    CHECK(bytes.in - bytes.memory.data() == length);
  }
}

TEST_CASE("an event has the bytes that the format's documentation shows") {
  Bytes bytes;
  bytes.out = EventCodec().write(bytes.out, Neighbour{.time = 100, .pid = 7, .bytes = 4096});
  CHECK(std::vector<int>(bytes.memory.data(), bytes.out) == std::vector{0x0b, 0x1b, 0x22, 0x03, 0x0f, 0x43});
}

template <class Records, class Write, class Read>
void check_round_trips(Write&& write, Read&& read) {
  std::mt19937_64 random(1);
  Records records;
  for (int turn = 0; turn < 3000; ++turn) {
    Bytes bytes;
    std::string written;
    with_type(records, random() % std::tuple_size_v<Records> + 1, [&](auto& record) {
      scramble(record, random);
      bytes.out = write(bytes.out, record);
      written = text_of(record);
    });
    REQUIRE(read(bytes) == written);
    REQUIRE(bytes.in == bytes.out);
  }
}

TEST_CASE("every event comes back with extreme values in any of its fields") {
  EventCodec writer;
  EventCodec reader;
  check_round_trips<EventRecords>([&](uint8_t* out, const auto& record) { return writer.write(out, record); },
                                  [&](Bytes& bytes) { return next_event(reader, bytes); });
}

TEST_CASE("every definition comes back with extreme values in any of its fields") {
  check_round_trips<DefinitionRecords>(
      [](uint8_t* out, const auto& record) { return write_definition(out, record); }, next_definition);
}

TEST_CASE("events and fields of a later version are skipped") {
  Bytes bytes;
  *bytes.out++ = 200;
  bytes.put({0b1001, 5, UINT64_MAX});
  *bytes.out++ = kTypeIn<Thread, EventRecords>;
  bytes.put({0b11 | 0b100 | uint64_t{1} << 63, zigzag(9), 42, 1, UINT64_MAX});
  EventCodec reader;
  CHECK(next_event(reader, bytes) == "unknown");
  CHECK(next_event(reader, bytes) == text_of(Thread{9, 42}));
  CHECK(bytes.in == bytes.out);
}

TEST_CASE("a definition is read whether its version has more fields or fewer") {
  const auto read = [](uint8_t type, std::initializer_list<uint64_t> fields, int missing_bytes = 0) {
    Bytes bytes;
    bytes.out[0] = type;
    bytes.out[1] = fields.size() + missing_bytes;
    bytes.out += 3;
    bytes.put(fields);
    std::string text = next_definition(bytes);
    CHECK((bytes.in == bytes.out) == (missing_bytes == 0));
    return text;
  };
  constexpr uint8_t kAnchor = kTypeIn<Anchor, DefinitionRecords>;
  CHECK(read(kAnchor, {1, 2, 3, 4, 5}) == text_of(Anchor{1, 2, 3}));
  CHECK(read(kAnchor, {1}) == text_of(Anchor{1, 0, 0}));
  CHECK(read(200, {1, 2}) == "unknown");
  CHECK(read(kAnchor, {1, 2}, 1) == "overrun");
}

TEST_CASE("a text is cut at the format's limit") {
  Bytes bytes;
  bytes.out = write_definition(bytes.out, String{1, std::string(100'000, 'x')});
  CHECK(next_definition(bytes) == text_of(String{1, std::string(kMaxTextBytes, 'x')}));
}

}  // namespace
}  // namespace vramtrace::trace
