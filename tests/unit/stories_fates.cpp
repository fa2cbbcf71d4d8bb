// What came of each failure, and which one a report opens with.
#include "tests/unit/script.h"

namespace vramtrace::testing {
namespace {

using model::Fate;
using model::Severity;
using model::When;

std::vector<Fate> fates_in(const model::Summary& summary) {
  std::vector<Fate> fates;
  for (const model::Finding& finding : summary.findings) {
    if (finding.fate) fates.push_back(*finding.fate);
  }
  return fates;
}

TEST_CASE("the fatal failure leads, with its own request and holders, whatever was caught before it") {
  const uint32_t caught_at = GENERATE(20, 5);
  const size_t folds = GENERATE(0, 1, 9);
  CAPTURE(caught_at, folds);
  Script script;
  script.at(caught_at).fail(100 * kGiB);
  for (int count = 0; count < 7; ++count) script.at(10).allocate(kGiB);
  const double began = script.seconds() + 1e-6;
  script.at(20).fail(2 * kGiB);
  const model::Summary summary = script.exit(1).analyse({.when = When::FailureElseNeed}, folds);

  REQUIRE(fates_in(summary) == std::vector{Fate::Fatal, Fate::Survived});
  const model::Finding& fatal = summary.findings.front();
  CHECK(fatal.title == "cuMemAlloc could not get 2 GiB on GPU 0");
  CHECK(fatal.severity == Severity::Error);
  CHECK(fatal.time == Approx(began));
  CHECK(fatal.device == 1);
  CHECK_THAT(wording(fatal), ContainsSubstring("7 GiB at train.py:10 in step (7 allocations)"));
  CHECK(summary.view.value().when == When::Failure);
  CHECK(summary.view.value().ledger.footprint == 7 * kGiB);
}

TEST_CASE("the last of many like failures is not merged with them if it ended the program") {
  Script script;
  for (int turn = 0; turn < 3; ++turn) {
    script.at(20).fail(9 * kGiB);
    script.at(10).allocate(kGiB);
  }
  script.at(20).fail(9 * kGiB);
  const model::Summary summary = script.exit(1).analyse();
  REQUIRE(fates_in(summary) == std::vector{Fate::Fatal, Fate::Survived});
  CHECK(summary.findings[0].figures.at("held_bytes") == 3 * kGiB);
  CHECK_THAT(wording(summary.findings[1]), ContainsSubstring("It happened 3 times here."));
}

TEST_CASE("a failure's fate follows from what the thread did next and how the program ended") {
  const auto [goes_on, exit_code, fate, words] = GENERATE(table<bool, int, Fate, std::string>({
      {false, 1, Fate::Fatal, "The device ran out"},
      {true, 0, Fate::Survived, "The program went on without it."},
      {true, 1, Fate::Unknown, "does not show whether this is what ended the program"},
      {false, 0, Fate::Unknown, "does not show whether it finished its work"},
      {false, -1, Fate::Unknown, "does not show whether this is what ended the program"},
  }));
  CAPTURE(goes_on, exit_code);
  Script script;
  script.at(20).fail(9 * kGiB);
  if (goes_on) script.at(30).allocate(kMiB);
  const model::Finding finding =
      only_finding((exit_code < 0 ? script.get_killed() : script.exit(exit_code)).analyse(), "out-of-memory");
  CHECK(finding.fate == fate);
  CHECK(finding.severity == (fate == Fate::Survived ? Severity::Warning : Severity::Error));
  CHECK_THAT(wording(finding), ContainsSubstring(words));
}

TEST_CASE("a thread's failure is not called fatal if the others worked on for long") {
  const auto [afterwards, fate] =
      GENERATE(table<trace::Ticks, Fate>({{kSecond, Fate::Fatal}, {60 * kSecond, Fate::Unknown}}));
  Script script;
  script.on_thread(1).at(20).fail(9 * kGiB);
  script.on_thread(0).at(30).wait(afterwards).allocate(kMiB);
  CHECK(only_finding(script.exit(1).analyse(), "out-of-memory").fate == fate);
}

TEST_CASE("a request that succeeds after a free was retried") {
  Script script;
  const uint64_t cache = script.at(10).allocate(7 * kGiB);
  script.at(20).taking(100).fail(2 * kGiB);
  script.free(cache);
  script.allocate(2 * kGiB);
  const model::Finding finding = only_finding(script.analyse(), "allocator-retry");
  CHECK(finding.fate == Fate::Retried);
  CHECK(finding.cost_seconds == Approx(122e-6));
  CHECK(finding.figures.at("freed_bytes") == 7 * kGiB);
  CHECK_THAT(wording(finding), !ContainsSubstring("ended badly"));
  CHECK_THAT(wording(only_finding(script.exit(1).analyse(), "allocator-retry")),
             ContainsSubstring("later ended badly"));
}

TEST_CASE("a place that settles for half, turn after turn, made do") {
  Script script;
  for (int turn = 0; turn < 3; ++turn) {
    script.at(20).fail(12 * kGiB);
    script.free(script.allocate(6 * kGiB));
    script.at(30).free(script.allocate(kMiB));
  }
  const model::Summary summary = script.analyse();
  CHECK(fates_in(summary) == std::vector{Fate::MadeDo});
  CHECK(only_finding(summary, "allocator-retry").title ==
        "a request for 12 GiB failed 3 times, and the program made do with 6 GiB");
}

TEST_CASE("the next batch's first request is no recovery") {
  const int64_t first = GENERATE(int64_t{512}, 4 * kGiB);
  Script script;
  script.at(20).free(script.allocate(first));
  script.fail(9 * kGiB);
  script.allocate(first);
  CHECK(fates_in(script.analyse()) == std::vector{Fate::Survived});
}

TEST_CASE("a pool recovers only where the whole stack is the same") {
  const auto [path, fate] = GENERATE(table<uint32_t, Fate>({{1, Fate::Retried}, {2, Fate::Survived}}));
  Script script;
  const trace::PoolId pool = script.pool("PyTorch");
  script.at(20, 1).fail_block(pool, kGiB);
  const uint64_t segment = script.at(20, 3).allocate(kGiB);
  script.at(20, path).take_block(pool, segment, kGiB);
  CHECK(fates_in(script.analyse()) == std::vector{fate});
}

TEST_CASE("a search for a size that fits does not hide the failure that ended it and the program") {
  Script script;
  for (const int64_t gibibytes : {64, 32, 16}) script.at(20).fail(gibibytes * kGiB);
  const model::Summary summary = script.exit(1).analyse();
  CHECK(kinds_in(summary) == std::vector<std::string>{"out-of-memory", "capacity-probing"});
  CHECK(summary.findings[0].fate == Fate::Fatal);
}

TEST_CASE("the fatal failure keeps its holders after thousands of others, and other threads' later ones") {
  constexpr uint32_t kLines = 2000;
  Script script;
  for (uint32_t line = 1; line <= kLines; ++line) {
    script.at(line).allocate(512, trace::Memory::Device, trace::Layer::Pool);
    script.fail(1024 * kGiB);
  }
  script.on_thread(1).at(kLines + 1).fail(kGiB);
  script.allocate(kGiB);
  const model::Summary summary = script.exit(1).analyse({.when = When::Failure});
  CHECK(summary.findings.front().location == "train.py:2000 in step");
  CHECK(summary.view.value().holders.size() == kLines);
  CHECK(std::ranges::count(kinds_in(summary), "out-of-memory") == kLines);
}

}  // namespace
}  // namespace vramtrace::testing
