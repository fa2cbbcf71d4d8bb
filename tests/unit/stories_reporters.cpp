// What each output makes of one short story.
#include <sstream>

#include "core/replay/followed_process.h"
#include "core/summary/exported_job.h"
#include "core/summary/live.h"
#include "reporters/export/formats.h"
#include "reporters/live.h"
#include "reporters/markdown.h"
#include "reporters/text.h"
#include "tests/unit/script.h"

namespace vramtrace::testing {
namespace {

Script& running_out(Script& script) {
  const trace::PoolId pool = script.pool("PyTorch");
  script.at(5).measure(trace::Cost::Context, 512 * kMiB);
  script.at(10).take_block(pool, script.allocate(7 * kGiB), 6 * kGiB + 512 * kMiB);
  script.at(20).wait(kSecond).fail(kGiB);
  script.fail_block(pool, kGiB);
  return script.exit(1);
}

template <class Write>
std::string written(Write&& write) {
  std::ostringstream out;
  write(out);
  return out.str();
}

TEST_CASE("`run` ends with the fatal failure and who held the card then") {
  Script script;
  const model::Summary summary = running_out(script).analyse({.when = model::When::FailureElseNeed});
  CHECK(written([&](std::ostream& out) { reporters::write_epilogue(out, summary, {}); }) ==
        R"(Peak: 7.5 GiB of 8 GiB (94%) on GPU 0, Card
Requested at most 7 GiB of device memory (6.5 GiB of tensors), in 1 allocation with 1 failure
train.py (pid 100) ran for 1 s and exited with 1

error: PyTorch could not get 1 GiB for a tensor on GPU 0 [out-of-memory]
  at train.py:20 in step
  The device ran out: 512 MiB of 8 GiB was free, going by this process's own allocations.
  This process held 7.5 GiB: tensors 6.5 GiB, unused cache 512 MiB, context 512 MiB.
    6.5 GiB at train.py:10 in step (1 tensor)
    512 MiB at train.py:5 in step (context)
    512 MiB in PyTorch's pool (unused cache, in 1 segment partly in use)
  PyTorch's unused cache, 512 MiB in all, would not have covered it.
  To do: Free at least 512 MiB first, or ask for less. The largest holder is train.py:10 in step.

GPU 0 at the failure (1 s): 7.5 GiB
  6.5 GiB   87%  tensors
  512 MiB  6.7%  unused cache
  512 MiB  6.7%  context
      0 B  0.0%  unexplained

Held by
  6.5 GiB  train.py:10 in step  1 tensor
  512 MiB  train.py:5 in step   context
  512 MiB  PyTorch's pool       unused cache, in 1 segment partly in use
)");
}

TEST_CASE("the JSON summary says which process, device and instant a finding is about, and lists the pools") {
  Script script;
  std::string json = json_of(running_out(script).analyse());
  std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
  CHECK_THAT(json, ContainsSubstring(
                       R"("location":"train.py:20instep","library_line":"","source":"","time":1.00002)") &&
                       ContainsSubstring(R"("fate":"fatal")"));
  CHECK_THAT(json,
             ContainsSubstring(
                 R"("pools":[{"name":"PyTorch","allocations":1,"failures":1,"peak_used_bytes":6979321856,)"
                 R"("peak_reserved_bytes":7516192768,"pid":100,"api":"cuda","device":0}])"));
}

TEST_CASE("a file's name stays text in a terminal, in Markdown and in a spreadsheet") {
  Script script;
  script.at(7, 0, "=\x1b[2J<b>|.py").allocate(2 * kMiB);
  const model::Summary summary = script.analyse();
  CHECK_THAT(written([&](std::ostream& out) { reporters::write_text(out, summary, {}); }),
             ContainsSubstring(R"(=\x1b[2J<b>|.py:7)"));
  CHECK_THAT(written([&](std::ostream& out) { reporters::write_markdown(out, summary, 8); }),
             ContainsSubstring(R"(\[2J\<b\>\|.py:7)"));
  symbols::Names names({});
  const job::Run run = script.save();
  summary::ExportedJob job(run, names);
  CHECK_THAT(written([&](std::ostream& out) { reporters::write_csv(out, job); }),
             ContainsSubstring(R"(,'=\x1b[2J<b>|.py:7)"));
}

TEST_CASE("the exports give a free the size and the device of its allocation") {
  Script script(8 * kGiB, 2);
  const uint64_t address = script.on_device(2).at(10).allocate(4 * kMiB);
  script.on_device(1).at(11).free(address);
  symbols::Names names({});
  const job::Run run = script.save();
  summary::ExportedJob job(run, names);
  CHECK_THAT(written([&](std::ostream& out) { reporters::write_csv(out, job); }),
             ContainsSubstring(",node,100,,100,GPU 1,free,cuMemFree_v2,success,0,4194304,0x100000000000,"));
  CHECK(written([&](std::ostream& out) { reporters::write_folded(out, job.profile(true), 0); }) ==
        "train.py:10 in step 4194304\n");
}

TEST_CASE("`top` shows findings as they arise, and takes in a further device without losing anything") {
  Script script(8 * kGiB, 1);
  script.get_killed().at(10).allocate(7 * kGiB);
  symbols::Names names({});
  replay::FollowedProcess followed(script.save().files.at(0), names, script.save());
  const auto frame = [&] {
    // Only a second look at a file that has stopped growing takes its newest events.
    for (int look = 0; look < 2; ++look) followed.catch_up(script.save());
    return written([&](std::ostream& out) {
      reporters::write_live(out, {.processes = {summary::live_process(followed.process(), false)}}, 0, 60,
                            {});
    });
  };
  CHECK_THAT(frame(), !ContainsSubstring("Findings"));

  script.at(20).wait(kSecond).fail(2 * kGiB);
  script.story.definitions.devices.push_back({2, trace::Vendor::Cuda, 1});
  script.on_device(2).at(30).allocate(2 * kMiB);
  CHECK_THAT(frame(), ContainsSubstring(
                          "cuMemAlloc could not get 2 GiB on GPU 0 [out-of-memory], at train.py:20 in step"));
  CHECK(followed.process().ledger.counts().allocations == 2);
}

}  // namespace
}  // namespace vramtrace::testing
