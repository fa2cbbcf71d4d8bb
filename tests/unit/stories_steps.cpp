// Which turns of which loop are a program's steps.
#include "core/analyses/steps.h"
#include "core/replay/replayed_process.h"
#include "tests/unit/script.h"

namespace vramtrace::testing {
namespace {

void use_scratch(Script& script) { script.free(script.allocate(kMiB)); }

// The model's layers all allocate from one stack.
void call_model(Script& script, uint32_t line) {
  use_scratch(script.at(line));
  for (int layer = 0; layer < 6; ++layer) use_scratch(script.at(line + 1).through("model.py", "forward"));
}

// It returns the gradient.
uint64_t run_pass(Script& script) {
  call_model(script.wait(10 * kMillisecond), 10);
  script.on_thread(1).at(12).through("engine.cpp", "torch::autograd::Engine::thread_main");
  use_scratch(script);
  const uint64_t gradient = script.allocate(kMiB);
  script.on_thread(0);
  return gradient;
}

void run_optimizer(Script& script) {
  script.at(13).through("/venv/site-packages/torch/optim/adam.py", "step");
  for (int parameter = 0; parameter < 4; ++parameter) use_scratch(script);
}

uint64_t steps_in(Script& script) {
  const model::Process whole = script.analyse().processes.at(0);
  const model::Process folded = script.analyse({}, 7).processes.at(0);
  CHECK(folded.steps == whole.steps);
  CHECK(folded.median_step_seconds == whole.median_step_seconds);
  CHECK(whole.median_step_seconds.has_value() == (whole.steps != 0));
  return whole.steps;
}

TEST_CASE("a training step is one update, whatever shows it, and neither a pass nor an epoch") {
  const auto [allocates, clears] = GENERATE(table<int, bool>({{12, false}, {1, false}, {0, true}}));
  Script script;
  for (int step = 0; step < 12; ++step) {
    const uint64_t gradient = run_pass(script);
    // Later passes add to the first one's gradient, and free their own.
    for (int pass = 1; pass < 3; ++pass) {
      const uint64_t addend = run_pass(script);
      script.on_thread(1).free(addend);
      script.on_thread(0);
    }
    if (step < allocates) run_optimizer(script);
    if (clears) script.free(gradient);
    for (int batch = 0; step % 4 == 3 && batch < 20; ++batch) call_model(script, 20);
  }
  CHECK(steps_in(script) == 12);
}

TEST_CASE("a run that dies while it accumulates its first gradients is in its first step") {
  Script script;
  run_pass(script);
  run_pass(script);
  script.fail(9 * kGiB);
  CHECK(steps_in(script.exit(1)) == 1);
}

TEST_CASE("a step of generation is a token, and neither a layer nor a request") {
  Script script;
  for (int request = 0; request < 3; ++request) {
    use_scratch(script.at(5));
    for (int token = 0; token < 8; ++token) call_model(script, 10);
  }
  CHECK(steps_in(script) == 24);
}

TEST_CASE("building a model, autotuning and calling the model once are no steps") {
  Script script;
  for (int layer = 0; layer < 30; ++layer) script.at(2).allocate(kMiB);
  script.on_thread(1).at(3).through("autotuner.cc", "xla::Autotuner::Profile");
  for (int candidate = 0; candidate < 30; ++candidate) use_scratch(script);
  call_model(script.on_thread(0), 10);
  CHECK(steps_in(script) == 0);
}

TEST_CASE("an instant has its step, except outside the loop and in the middle of a long run") {
  const bool trains = GENERATE(false, true);
  constexpr size_t kCount = 4000;
  Script script;
  script.at(1).allocate(kMiB);
  std::vector<trace::Ticks> ends{script.now()};
  while (ends.size() <= kCount) {
    trains ? script.free(run_pass(script)) : call_model(script.wait(10 * kMillisecond), 10);
    ends.push_back(script.now() - 25);
  }
  call_model(script.wait(kSecond), 20);
  symbols::Names names({});
  const job::Run run = script.save(GENERATE(0, 3));
  replay::ReplayedProcess process(run.files.at(0), names, run);
  process.replay_all();
  const analyses::Steps& steps = process.replay.process.get<analyses::Steps>();
  CHECK(steps.count() == kCount);
  CHECK(steps.median_seconds().value() == Approx(0.01).epsilon(0.05));
  for (const size_t step : {size_t{1}, size_t{2}, kCount - 1, kCount})
    CHECK(steps.step_at(ends[step]) == step);
  for (const trace::Ticks time : {ends[0], ends[1500], script.now()}) CHECK_FALSE(steps.step_at(time));
  const auto [began, ended] = steps.span_around(ends[2]).value();
  CHECK((ends[1] < began && began < ends[2] && ends[2] < ended && ended < ends[3]));
}

}  // namespace
}  // namespace vramtrace::testing
