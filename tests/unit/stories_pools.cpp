// Blocks, the memory that they lie in, and the rows that follow from that.
#include <numeric>

#include "core/replay/replayed_process.h"
#include "tests/unit/script.h"

namespace vramtrace::testing {
namespace {

using model::Row;
using model::When;
using Mebibytes = std::array<int64_t, 3>;

// The rows of tensors, of unused cache and of allocations. No row may be negative, and the holders must add
// up to them.
Mebibytes rows_at_the_end(Script& script, size_t folds = 0) {
  const model::View view = script.analyse({.when = When::End}, folds).view.value();
  const model::Rows& rows = view.ledger.rows;
  CHECK(std::ranges::min(rows) >= 0);
  CHECK(std::accumulate(rows.begin(), rows.end(), int64_t{0}) == view.ledger.footprint);
  int64_t held = 0;
  int64_t cached = 0;
  for (const model::HolderLine& line : view.holders) (is_cache(line.kind) ? cached : held) += line.bytes;
  CHECK(held == row(rows, Row::Tensors) + row(rows, Row::Allocations));
  // A block that has lost some of its pages still keeps the others from being used.
  if (view.unbacked.empty()) CHECK(cached == row(rows, Row::Cache));
  return {row(rows, Row::Tensors) / kMiB, row(rows, Row::Cache) / kMiB, row(rows, Row::Allocations) / kMiB};
}

TEST_CASE("an allocation is a segment because a block lies in it, whichever library took it") {
  Script script;
  const trace::PoolId pool = script.pool("PyTorch");
  const uint64_t own = script.at(10).through("/venv/site-packages/torch/cuda.py").allocate(100 * kMiB);
  script.take_block(pool, own, 10 * kMiB);
  const uint64_t foreign = script.at(11).through("/venv/site-packages/nccl/buffers.py").allocate(64 * kMiB);
  script.at(12).allocate(8 * kMiB);
  script.at(13).take_block(pool, foreign + kMiB, 60 * kMiB);
  CHECK(rows_at_the_end(script, GENERATE(0, 5)) == Mebibytes{70, 94, 8});
}

TEST_CASE("a segment is never memory in use, not even before its first block") {
  Script script;
  const trace::PoolId pool = script.pool("XLA");
  const uint64_t arena = script.allocate(6 * kGiB);
  script.add(trace::Reading{.time = script.now() + 1, .footprint = 6 * kGiB, .device = 1});
  script.wait(kMillisecond).take_block(pool, arena, kMiB);
  script.wait(kSecond).free_block(pool, arena);
  symbols::Names names({});
  const job::Run run = script.save(GENERATE(0, 3));
  replay::ReplayedProcess process(run.files.at(0), names, run);
  process.replay_all();
  CHECK(process.replay.process.accounts()[1].levels_at(ledger::Mark::Demand).demand() == kMiB);
}

TEST_CASE("a tensor whose memory is unmapped leaves the rows, and returns when it is mapped again") {
  constexpr uint64_t kAddress = uint64_t{1} << 40;
  const size_t folds = GENERATE(0, 4);
  Script script;
  const trace::PoolId pool = script.pool("PyTorch");
  script.map_new_memory(kAddress, 20 * kMiB);
  const uint64_t second = script.map_new_memory(kAddress + 20 * kMiB, 20 * kMiB);
  script.take_block(pool, kAddress, 2 * kMiB);
  script.take_block(pool, kAddress + 2 * kMiB, 30 * kMiB);
  CHECK(rows_at_the_end(script, folds) == Mebibytes{32, 8, 0});

  script.unmap_and_release(kAddress + 20 * kMiB, 20 * kMiB, second);
  CHECK(rows_at_the_end(script, folds) == Mebibytes{2, 18, 0});
  CHECK(script.analyse({}, folds).totals.live_tensor_bytes == 32 * kMiB);

  script.map_new_memory(kAddress + 20 * kMiB, 20 * kMiB);
  CHECK(rows_at_the_end(script, folds) == Mebibytes{32, 8, 0});
}

TEST_CASE("the program's own pages do not become a pool's because their loop ended in a failure") {
  Script script;
  const trace::PoolId pool = script.pool("PyTorch");
  const uint64_t segment = script.allocate(20 * kMiB);
  script.take_block(pool, segment, kMiB);
  script.at(10).map_new_memory(uint64_t{1} << 40, 64 * kMiB);
  script.add(trace::Acquire{script.call("cuMemCreate", 8 * kGiB, trace::Outcome::OutOfMemory), 0,
                            trace::Space::Physical});
  script.at(11).take_block(pool, segment + kMiB, kMiB);
  CHECK(rows_at_the_end(script) == Mebibytes{2, 18, 64});
}

TEST_CASE("a block in managed memory takes nothing from the device's rows") {
  Script script;
  script.allocate(8 * kMiB);
  script.take_block(script.pool("CuPy"), script.allocate(64 * kMiB, trace::Memory::Managed), 10 * kMiB);
  CHECK(rows_at_the_end(script) == Mebibytes{0, 0, 8});
}

TEST_CASE("pools nest to any depth, even at one address, and each byte counts once") {
  const size_t folds = GENERATE(0, 6);
  Script script;
  const trace::PoolId outer = script.pool("RMM");
  const trace::PoolId middle = script.pool("CuPy");
  const trace::PoolId inner = script.pool("mine");
  const uint64_t address = script.allocate(1024 * kMiB);
  script.take_block(outer, address, 512 * kMiB);
  script.take_block(middle, address, 256 * kMiB);
  script.take_block(inner, address, 16 * kMiB);
  script.take_block(middle, address + 256 * kMiB, 8 * kMiB);
  script.take_block(outer, address + 512 * kMiB, 100 * kMiB);
  CHECK(rows_at_the_end(script, folds) == Mebibytes{124, 900, 0});

  const model::Summary summary = script.analyse({}, folds);
  std::vector<std::tuple<std::string, uint64_t, int64_t, int64_t>> pools;
  pools.reserve(summary.pools.size());
  for (const model::PoolUse& pool : summary.pools)
    pools.emplace_back(pool.name, pool.allocations, pool.peak_used_bytes / kMiB,
                       pool.peak_reserved_bytes / kMiB);
  CHECK(pools == decltype(pools){{"RMM", 2, 612, 1024}, {"CuPy", 2, 264, 512}, {"mine", 1, 16, 256}});

  script.free_block(inner, address);
  script.free_block(middle, address);
  script.free_block(middle, address + 256 * kMiB);
  script.free_block(outer, address);
  CHECK(rows_at_the_end(script, folds) == Mebibytes{100, 924, 0});
}

TEST_CASE("a pool's failure is told in its own name, and against its own cache and not its neighbour's") {
  Script script;
  const trace::PoolId torch = script.pool("PyTorch");
  const trace::PoolId cupy = script.pool("CuPy");
  const uint64_t segment = script.at(10).allocate(7 * kGiB);
  script.take_block(torch, segment, kMiB);
  const bool is_empty = GENERATE(true, false);
  if (is_empty) script.free_block(torch, segment);
  script.at(11).take_block(cupy, script.allocate(512 * kMiB), 500 * kMiB);
  script.at(20).fail(kGiB);
  script.fail_block(cupy, kGiB);
  const model::Summary summary = script.exit(1).analyse();
  const model::Finding finding = only_finding(summary, "out-of-memory");
  CHECK(summary.findings.size() == 1);
  CHECK(finding.title == "CuPy could not get 1 GiB for a block on GPU 0");
  CHECK_THAT(wording(finding),
             ContainsSubstring("CuPy's unused cache, 12 MiB in all, would not have covered it."));
  CHECK(is_empty == (finding.advice ==
                     "Call torch.cuda.empty_cache() first: PyTorch's unused cache would have been enough."));
  CHECK(summary.pools.at(1).failures == 1);
}

TEST_CASE("a block can be given a role later, which changes no total and no earlier peak") {
  Script script;
  const trace::PoolId pool = script.pool("PyTorch");
  const uint64_t segment = script.allocate(100 * kMiB);
  script.take_block(pool, segment, 10 * kMiB, trace::Role::Temporary);
  script.take_block(pool, segment + 10 * kMiB, 20 * kMiB);
  script.take_block(pool, segment + 30 * kMiB, kMiB);
  script.free_block(pool, segment + 30 * kMiB);
  script.add(trace::SetRole{script.now() + 1, segment, pool, trace::Role::Gradient});
  symbols::Names names({});
  const job::Run run = script.save(GENERATE(0, 6));
  replay::ReplayedProcess process(run.files.at(0), names, run);
  process.replay_all();

  const ledger::Account& account = process.replay.process.accounts()[1];
  using Roles = std::map<trace::Role, int64_t>;
  const auto roles_in = [&account](const ledger::Snapshot& snapshot) {
    Roles roles;
    for (const auto& [id, tally] : snapshot.holdings) {
      if (is_tensor(account.holders()[id].kind)) roles[account.holders()[id].role] += tally.bytes / kMiB;
    }
    return roles;
  };
  CHECK(roles_in(account.snapshot(script.now())) ==
        Roles{{trace::Role::Other, 20}, {trace::Role::Gradient, 10}});
  CHECK(roles_in(account.snapshot(ledger::Mark::Tensors)) ==
        Roles{{trace::Role::Other, 21}, {trace::Role::Temporary, 10}});
  CHECK(script.analyse().pools.at(0).allocations == 3);
}

TEST_CASE("no naming option changes a byte") {
  Script script;
  const trace::PoolId pool = script.pool("PyTorch");
  script.at(10).through("/venv/site-packages/torch/nn.py");
  script.take_block(pool, script.allocate(100 * kMiB), 10 * kMiB);
  const model::Rows usual = script.analyse().view.value().ledger.rows;
  CHECK(row(usual, Row::Cache) == 90 * kMiB);
  CHECK(script.analyse({}, 0, {.own_code = {"torch"}}).view.value().ledger.rows == usual);
  CHECK(script.analyse({}, 0, {.library_code = {"train.py=PyTorch"}}).view.value().ledger.rows == usual);
}

TEST_CASE("files of one name in two folders are two holders, and say which they are") {
  Script script;
  script.at(3, 0, "/src/a/model.py").allocate(100 * kMiB);
  script.at(3, 0, "/src/b/model.py").allocate(300 * kMiB);
  script.at(3, 0, "/src/b/main.py").allocate(2 * kMiB);
  std::vector<std::string> labels;
  for (const model::Summary summary = script.analyse();
       const model::HolderLine& line : summary.view.value().holders)
    labels.push_back(line.label);
  CHECK(labels ==
        std::vector<std::string>{"b/model.py:3 in step", "a/model.py:3 in step", "main.py:3 in step"});
}

}  // namespace
}  // namespace vramtrace::testing
