// Decodes a trace input's records, gives some of their fields extreme values, adds records, and encodes it
// again.
#include <random>

#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/trace_input.h"
#include "tests/unit/trace_support.h"

namespace vramtrace::fuzz {
namespace {

class Scrambler {
 public:
  explicit Scrambler(uint64_t seed) : random_(seed), rarity_(uint64_t{8} << random_() % 7) {}

  bool chooses(uint64_t one_in) { return random_() % one_in == 0; }
  char any_byte() { return static_cast<char>(random_()); }

  std::string events(std::string payload) {
    const size_t length = payload.size();
    payload.resize(length + trace::kMaxEventBytes);
    const auto* const begin = reinterpret_cast<const uint8_t*>(payload.data());
    trace::EventCodec reader;
    trace::EventCodec writer;
    std::string result;
    const auto write = [&](auto record, uint64_t rarity) {
      scramble(record, rarity);
      result.append(buffer_.data(), writer.write(buffer_.data(), record));
    };
    trace::Ticks when = 0;
    for (const uint8_t* in = begin; in < begin + length;) {
      trace::with_type(reader.records(), reader.read(in, when),
                       [&](const auto& record) { write(record, rarity_); });
      if (!chooses(rarity_)) continue;
      const auto type = static_cast<unsigned>(1 + random_() % std::tuple_size_v<trace::EventRecords>);
      trace::with_type(reader.records(), type, [&](auto record) {
        record.*std::get<0>(record.fields).member = when;
        write(record, 3);
      });
    }
    return result;
  }

  std::string definitions(std::string payload) {
    const size_t length = payload.size();
    payload.resize(length + trace::kMaxEventBytes);
    const auto* in = reinterpret_cast<const uint8_t*>(payload.data());
    const uint8_t* const end = in + length;
    std::string result;
    const auto write = [&](auto record) {
      // One bad id would cost the rest of its table.
      const auto before = record;
      scramble(record, rarity_);
      if constexpr (requires { record.id; }) record.id = before.id;
      result.append(buffer_.data(), trace::write_definition(buffer_.data(), record));
    };
    while (in < end && trace::read_definition(in, end, write)) {
    }
    return result;
  }

 private:
  template <class Record>
  void scramble(Record& record, uint64_t rarity) {
    trace::for_each_field(record, [&]<class Value>(Value& value) {
      if (!chooses(rarity)) return;
      if constexpr (std::is_same_v<Value, std::string>)
        value =
            value.substr(0, random_() % (value.size() + 1)) + (chooses(2) ? "" : std::string(1, any_byte()));
      else
        value = static_cast<Value>(any_number());
    });
  }

  uint64_t any_number() {
    const uint64_t power = uint64_t{1} << random_() % 64;
    const uint64_t choices[] = {0,
                                1,
                                random_() % 18,
                                random_() % 18,
                                power,
                                power - 1,
                                uint64_t{1} << 63,
                                UINT64_MAX,
                                UINT64_MAX >> 1};
    return choices[random_() % std::size(choices)];
  }

  std::mt19937_64 random_;
  uint64_t rarity_;
  std::array<uint8_t, trace::kMaxDefinitionBytes> buffer_{};
};

}  // namespace

std::string with_other_values(const std::string& input, uint64_t seed) {
  Scrambler scrambler(seed);
  std::string_view rest = input;
  std::string result(next_piece(rest));
  for (size_t at = 0; at < std::min(result.size(), offsetof(Options, file_flags)); ++at)
    result[at] = scrambler.any_byte();
  while (!rest.empty()) {
    const std::string_view piece = next_piece(rest);
    const size_t start = payload_start(piece);
    std::string payload(piece.substr(start));
    if (!payload.empty() && scrambler.chooses(2))
      payload =
          piece[0] == trace::kDefinitionLane ? scrambler.definitions(payload) : scrambler.events(payload);
    result.append(kSeparator).append(piece.substr(0, start)).append(payload);
  }
  return result;
}

}  // namespace vramtrace::fuzz
