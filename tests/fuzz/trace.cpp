// Fuzzes the reader, the whole analysis and the renderers.
#include "core/error.h"
#include "core/replay/fold.h"
#include "core/summary/analyse.h"
#include "core/trace/chunk_writer.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/outputs.h"
#include "tests/fuzz/trace_input.h"
#include "tests/unit/random_events.h"
#include "tests/unit/story_chunks.h"

namespace vramtrace::fuzz {
namespace {

namespace fs = std::filesystem;

struct Folder {
  Folder() { expect(mkdtemp(path.data()) != nullptr, "a temporary folder can be made"); }
  ~Folder() { fs::remove_all(path); }

  std::string path = fs::temp_directory_path() / "vramtrace-fuzz-XXXXXX";
};

summary::Selection selection_of(unsigned view) {
  using model::When;
  constexpr std::array kWhens{When::Peak, When::FailureElseNeed, When::End, When::Time};
  return {.when = kWhens[view % kWhens.size()], .time = view * 1e-4};
}

const Folder folder;

// Of one process's chunks.
void fold_half(std::deque<trace::Chunk>& chunks) {
  lay_out(as_input({}, chunks), folder.path);
  trace::FileReader reader(job::find_run(folder.path, "").files.at(0));
  symbols::Names names({});
  const trace::Ticks middle = (reader.first_tick() + reader.last_tick()) / 2;
  const replay::FoldResult result = replay::fold(reader, names, middle, 4096);
  trace::write_checkpoint(result.checkpoint, 1, [&chunks](const trace::Chunk& chunk) {
    chunks.push_back(chunk);
    return true;
  });
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (uint8_t seed = 0; seed < kOutputs; ++seed) {
    std::deque<trace::Chunk> chunks;
    const uint32_t ranks = 1 + seed % 2;
    for (uint32_t rank = 0; rank < ranks; ++rank) {
      testing::Story story = testing::random_story(seed * 2 + rank, 60);
      trace::Process& process = story.definitions.process;
      if (ranks > 1)
        process = {process.pid + rank, 1, "node", "train.py", "story", std::to_string(rank), ranks};
      for (const trace::Chunk& chunk : testing::chunks_of(story, 20)) chunks.push_back(chunk);
    }
    if (ranks == 1) fold_half(chunks);
    inputs.push_back(as_input({.output = seed, .view = seed, .exit_code = seed}, chunks));
    // Otherwise a change of the format would leave the fuzzer testing only the checksum.
    lay_out(inputs.back(), folder.path);
    symbols::Names names({});
    const model::Summary summary = summary::analyse(job::find_run(folder.path, ""), names, {});
    expect(summary.problems.empty() && summary.totals.allocations > 0, "a seed is a complete trace");
  }
  return inputs;
}

}  // namespace vramtrace::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace vramtrace;
  const fuzz::Options options = fuzz::lay_out({reinterpret_cast<const char*>(data), size}, fuzz::folder.path);
  try {
    fuzz::analyse_and_render(job::find_run(fuzz::folder.path, ""), fuzz::selection_of(options.view),
                             options.output);
  } catch (const UserError&) {
    return 0;  // A refusal is an answer.
  }
  return 0;
}
