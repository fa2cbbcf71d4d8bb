// Why a pool's unused cache is there, whose limit a failure met, and memory that is another's.
#include "tests/unit/script.h"

namespace vramtrace::testing {
namespace {

using Lines = std::vector<std::string>;

Lines described(const std::vector<model::HolderLine>& lines) {
  Lines texts(lines.size());
  std::ranges::transform(lines, texts.begin(), [](const model::HolderLine& line) { return describe(line); });
  return texts;
}

model::View view_at_the_end(Script& script, size_t folds = 0) {
  return script.analyse({.when = model::When::End}, folds).view.value();
}

trace::Acquire block_request(Script& script, trace::PoolId pool, uint64_t address, int64_t bytes) {
  trace::Acquire block{
      script.taking(0).call("", bytes, address != 0 ? trace::Outcome::Success : trace::Outcome::OutOfMemory),
      address, trace::Space::Block, trace::Layer::Block};
  block.pool = pool;
  return block;
}

// It leaves a segment of that size empty.
void use_briefly(Script& script, trace::PoolId pool, int64_t bytes, uint64_t stream,
                 uint64_t private_pool = 0) {
  const uint64_t segment = script.allocate(bytes);
  trace::Acquire block = block_request(script, pool, segment, bytes);
  block.stream = stream;
  block.pool_handle = private_pool;
  script.add(block);
  script.free_block(pool, segment);
}

void call_pool(Script& script, trace::PoolId pool, trace::Action action, uint64_t subject = 0) {
  trace::Operation call{script.call("call"), subject, action};
  call.pool = pool;
  script.add(call);
}

TEST_CASE("unused cache is held by the pool, by side streams, by private pools and by delayed frees") {
  Script script;
  const trace::PoolId pool = script.pool("PyTorch");
  use_briefly(script.at(10), pool, 500 * kMiB, 0);
  const uint64_t shared = script.at(11).allocate(400 * kMiB);
  script.take_block(pool, shared, 2 * kMiB);
  for (const uint64_t stream : {7, 8, 9}) use_briefly(script.at(12), pool, 100 * kMiB, stream);
  call_pool(script.at(13), pool, trace::Action::UsePrivatePool, 2);
  use_briefly(script.at(14), pool, 200 * kMiB, 7, 2);
  script.at(15).take_block(pool, shared + 2 * kMiB, 48 * kMiB);
  script.add(
      trace::Release{{.start = script.now() + 1}, shared + 2 * kMiB, trace::Space::Block, false, pool, true});

  const size_t folds = GENERATE(0, 7);
  CHECK(described(view_at_the_end(script, folds).holders) ==
        Lines{"500 MiB in PyTorch's pool (unused cache, in 1 empty segment)",
              "350 MiB in PyTorch's pool (unused cache, in 1 segment partly in use)",
              "300 MiB at train.py:12 in step (unused cache of 3 side streams, in 3 empty segments)",
              "200 MiB at train.py:13 in step (unused cache of 1 private pool)",
              "48 MiB at train.py:15 in step (1 freed tensor that another stream may still use)",
              "2 MiB at train.py:11 in step (1 tensor)"});
  CHECK(script.analyse({}, folds).totals.live_tensor_bytes == 2 * kMiB);

  script.free_block(pool, shared + 2 * kMiB);
  script.free_block(pool, shared);
  CHECK(described(view_at_the_end(script, folds).holders).front() ==
        "900 MiB in PyTorch's pool (unused cache, in 2 empty segments)");
  script.free(shared);
  CHECK(described(view_at_the_end(script, folds).holders).front() ==
        "500 MiB in PyTorch's pool (unused cache, in 1 empty segment)");
}

TEST_CASE("cache on other streams or in private pools is the cause of a failure, and is not fragmentation") {
  const bool is_private = GENERATE(true, false);
  Script script;
  const trace::PoolId pool = script.pool("PyTorch");
  for (const uint64_t number : {1, 2, 3})
    use_briefly(script.at(12), pool, 2500 * kMiB, number, is_private ? number : 0);
  script.at(20).fail(kGiB);
  script.fail_block(pool, kGiB);
  const model::Summary summary = script.exit(1).analyse({}, GENERATE(0, 4));
  CHECK(kinds_in(summary).front() == "stranded-cache");
  CHECK(std::ranges::count(summary.findings, "fragmentation", &model::Finding::kind) == 0);
  const model::Finding finding = only_finding(summary, "stranded-cache");
  CHECK(finding.location == "train.py:12 in step");
  CHECK(finding.cost_bytes == 7500 * kMiB);
  CHECK_THAT(finding.advice, ContainsSubstring(is_private ? "private pool" : "streams"));
  CHECK(summary.totals.pool_failures == 0);
}

TEST_CASE("a pool's own limit is blamed only if the card had room") {
  const bool has_room = GENERATE(true, false);
  Script script;
  const trace::PoolId pool = script.pool("XLA");
  script.at(10).take_block(pool, script.allocate(6 * kGiB), 4 * kGiB);
  script.at(11).fail_block(pool, has_room ? 3 * kGiB : 5 * kGiB);
  const model::Summary summary = script.exit(1).analyse();
  CHECK(summary.totals.pool_failures == 1);
  CHECK_THAT(wording(only_finding(summary, "out-of-memory")),
             ContainsSubstring(has_room ? "It needs more than 7 GiB (88% of the card)"
                                        : "Raising its limit would not have helped: it needed 9 GiB"));
}

TEST_CASE("a pool that runs on another fails once, at the other's limit") {
  Script script;
  const trace::PoolId lower = script.pool("RMM");
  const trace::PoolId upper = script.pool("CuPy");
  const uint64_t address = script.allocate(kGiB);
  script.take_block(lower, address, kGiB);
  script.take_block(upper, address, kGiB);
  script.at(11).fail_block(lower, kMiB);
  script.fail_block(upper, kMiB);
  const model::Summary summary = script.exit(1).analyse();
  CHECK(summary.totals.pool_failures == 1);
  CHECK_THAT(only_finding(summary, "out-of-memory").advice, ContainsSubstring("maximum_pool_size"));
}

TEST_CASE("only what a program takes after it has heard of a failure shows that it went on") {
  const bool goes_on = GENERATE(true, false);
  Script script;
  const trace::PoolId pool = script.pool("XLA");
  const uint64_t arena = script.allocate(kGiB);
  script.at(10).take_block(pool, arena, kMiB);
  trace::Acquire scratch = block_request(script.on_thread(1), pool, 0, 3 * kGiB);
  scratch.is_optional = true;
  script.add(scratch);
  script.on_thread(0).at(11).fail_block(pool, 2 * kGiB);
  script.at(12).take_block(pool, arena + kMiB, kMiB);
  call_pool(script, 0, trace::Action::DeliverFailure);
  if (goes_on) script.at(13).take_block(pool, arena + 2 * kMiB, kMiB);
  const model::Summary summary = script.exit(1).analyse({}, GENERATE(0, 5));
  const model::Finding finding = only_finding(summary, "out-of-memory");
  CHECK(finding.location == "train.py:11 in step");
  CHECK(finding.fate == (goes_on ? model::Fate::Unknown : model::Fate::Fatal));
  CHECK(only_finding(summary, "allocator-retry").severity == model::Severity::Note);
}

TEST_CASE("imported memory has a line, and explains as much of the footprint as the driver counts") {
  const int64_t counted = GENERATE(0, 192 * kMiB);
  Script script;
  const uint64_t mapped = script.at(10).allocate(128 * kMiB, trace::Memory::Imported);
  script.add(trace::Acquire{script.at(11).call("import"), 5, trace::Space::Physical, trace::Layer::Driver,
                            trace::Memory::Imported});
  script.add(trace::Map{script.call("cuMemMap", 64 * kMiB), uint64_t{1} << 40, 5});
  script.add(
      trace::Reading{.time = script.now() + 1, .footprint = static_cast<uint64_t>(counted), .device = 1});
  const model::View view = view_at_the_end(script, GENERATE(0, 3));
  CHECK(described(view.imported) == Lines{"128 MiB at train.py:10 in step (1 imported allocation)",
                                          "64 MiB at train.py:11 in step (1 imported allocation)"});
  CHECK(row(view.ledger.rows, model::Row::Imported) == counted);
  CHECK(row(view.ledger.rows, model::Row::Unexplained) == 0);

  script.free(mapped);
  CHECK(view_at_the_end(script).ledger.footprint == std::min(counted, 64 * kMiB));
  CHECK(script.analyse().totals.allocations + script.analyse().totals.frees == 0);
}

TEST_CASE("pinned memory says how much of it was asked for") {
  Script script;
  script.allocate(kMiB);
  for (const int64_t asked : {33, 40, 33}) {
    trace::Acquire pinned{script.at(10).call("cuMemHostAlloc", 64 * kMiB), script.now(),
                          trace::Space::Address, trace::Layer::Driver, trace::Memory::Pinned};
    pinned.slack = (64 - asked) * kMiB;
    script.add(pinned);
  }
  CHECK(described(view_at_the_end(script, GENERATE(0, 3)).host_visible) ==
        Lines{"192 MiB at train.py:10 in step (3 pinned allocations, rounded up from 106 MiB)"});
}

}  // namespace
}  // namespace vramtrace::testing
