#include "core/units.h"

#include "tests/unit/catch.h"

namespace vramtrace {
namespace {

TEST_CASE("a size has three digits, in the largest unit that it reaches") {
  CHECK(format_bytes(0) == "0 B");
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes(1024) == "1 KiB");
  CHECK(format_bytes(4100 * kMiB) == "4 GiB");
  CHECK(format_bytes(1234 * kMiB) == "1.21 GiB");
  CHECK(format_bytes(12 * kMiB + kMiB / 3) == "12.3 MiB");
  CHECK(format_bytes(-256 * kMiB) == "-256 MiB");
  CHECK(format_bytes(UINT64_MAX) == "16777216 TiB");
}

TEST_CASE("times, counts and shares read as people write them") {
  CHECK(format_seconds(0) == "0 s");
  CHECK(format_seconds(36e-6) == "36 us");
  CHECK(format_seconds(0.11) == "110 ms");
  CHECK(format_seconds(90) == "1.5 min");
  CHECK(format_count(999) == "999");
  CHECK(format_count(1'234'567) == "1,234,567");
  CHECK(count_of(1, "process") == "1 process");
  CHECK(count_of(2, "launch") == "2 launches");
  CHECK(count_of(1200, "call") == "1,200 calls");
  CHECK(format_percent(share(1, 200)) == "0.5%");
  CHECK(format_percent(share(3, 4)) == "75%");
  CHECK(share(5, 0) == 0);
}

TEST_CASE("a size is read in binary units, unless it says GB or the like") {
  CHECK(parse_size("4096") == 4096U);
  CHECK(parse_size(" 1.5 gib ") == uint64_t{1536} << 20);
  CHECK(parse_size("2G") == uint64_t{2} << 30);
  CHECK(parse_size("24GB") == 24'000'000'000U);
}

TEST_CASE("a time is in seconds unless it says otherwise") {
  CHECK(parse_seconds("12.5") == 12.5);
  CHECK(parse_seconds("250ms") == 0.25);
  CHECK(parse_seconds("2 min") == 120.0);
}

TEST_CASE("what is neither a size nor a time is refused") {
  for (const char* text :
       {"", " ", "GiB", "-1", "1e3", "0x10", "nan", "inf", "1,024", "1.2.3", "4 cats", "1 2"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_size(text));
    CHECK_FALSE(parse_seconds(text));
  }
  CHECK_FALSE(parse_size("99999999 TiB"));
}

}  // namespace
}  // namespace vramtrace
