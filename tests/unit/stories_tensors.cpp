// What each tensor is, and at which instant a report shows it.
#include <fstream>
#include <sstream>

#include "core/symbols/source_text.h"
#include "core/trace/launch_environment.h"
#include "reporters/text.h"
#include "tests/unit/script.h"

namespace vramtrace::testing {
namespace {

using trace::Role;

struct Training {
  Script script;
  trace::PoolId pool = script.pool("PyTorch");
  uint64_t next = script.at(1).allocate(4 * kGiB);

  uint64_t take(int64_t mebibytes, const std::string& module = "", int64_t slack = 0) {
    const int64_t bytes = mebibytes * kMiB + slack;
    trace::Acquire block{script.taking(0).call("", bytes), next, trace::Space::Block, trace::Layer::Block};
    block.pool = pool;
    block.slack = slack;
    block.nn_module = module.empty() ? 0 : script.text(module + "\nLinear");
    block.shape = script.text(fmt::format("uint8[{}]", mebibytes * kMiB));
    script.add(block);
    return std::exchange(next, next + bytes);
  }

  void tell(uint64_t address, Role role, const std::string& module = "", uint64_t parameter = 0) {
    script.add(trace::SetRole{script.now() + 1, address, pool, role,
                              module.empty() ? 0 : script.text(module + "\nLinear"), parameter});
  }

  void enter_optimizer() {
    script.at(14).through("/venv/site-packages/torch/optim/optimizer.py", "wrapper");
    script.through("/venv/site-packages/torch/optim/sgd.py", "step");
  }

  // The highest need is in the optimizer, with its temporary.
  Script& run_a_step() {
    script.at(10);
    const uint64_t weight = take(100, "", kMiB);
    const uint64_t batch = take(2);
    tell(weight, Role::Parameter, "head");
    tell(batch, Role::Input);
    script.at(11).through("/venv/site-packages/trainer/models/net.py", "forward");
    const uint64_t hidden = take(300, "layers.*");
    for (const uint64_t saved : {hidden, weight, batch}) tell(saved, Role::Activation);
    script.at(12);
    tell(take(100), Role::Gradient, "", weight);
    take(7);
    enter_optimizer();
    take(100);
    enter_optimizer();
    script.through("/venv/site-packages/torch/optim/sgd.py", "update");
    script.free_block(pool, take(50));
    return script;
  }
};

std::map<std::string, int64_t> mebibytes_by(model::Grouping by, const model::View& view) {
  std::map<std::string, int64_t> sums;
  for (const model::TensorGroup& sum : grouped(view.tensors, by))
    sums[label_of(sum, by)] = sum.tally.bytes / kMiB;
  return sums;
}

model::View view_of(Script& script, model::When when, size_t folds = 0) {
  return script.analyse({.when = when}, folds).view.value_or(model::View());
}

TEST_CASE("each role has the bytes that were asked for, and what autograd saves keeps a role that it had") {
  Training training;
  const model::View view = view_of(training.run_a_step(), model::When::Need, GENERATE(0, 5));
  using Sums = std::map<std::string, int64_t>;
  CHECK(mebibytes_by(model::Grouping::Role, view) == Sums{{"parameters", 100},
                                                          {"inputs", 2},
                                                          {"activations", 300},
                                                          {"gradients", 100},
                                                          {"optimizer state", 100},
                                                          {"temporaries", 50},
                                                          {"other", 7}});
  CHECK(view.tensor_slack == kMiB);
  CHECK(mebibytes_by(model::Grouping::Module, view) ==
        Sums{{"head (Linear)", 200}, {"layers.* (Linear)", 300}, {"unknown", 159}});
  REQUIRE(view.largest.size() == 7);
  CHECK(view.largest.front().shape == "uint8[314572800]");
  CHECK(view.largest.front().what.role == Role::Activation);
}

TEST_CASE("the gate has the highest level of each role, and of each module with its children") {
  Training training;
  Script& script = training.run_a_step().at(20);
  training.take(1, "layers.*.mlp");
  const model::Summary summary = script.analyse({}, GENERATE(0, 9));
  const auto peak_of = [&](gate::Level level, const std::string& name) {
    return summary.gate.parts.at({level, name}).compared(*gate::kTensorPeak) / kMiB;
  };
  CHECK(peak_of(gate::Level::Role, "parameters") == 100);
  CHECK(peak_of(gate::Level::Role, "optimizer_state") == 100);
  CHECK(peak_of(gate::Level::Role, "activations") == 300);
  CHECK(peak_of(gate::Level::Module, "head") == 200);
  CHECK(peak_of(gate::Level::Module, "layers.*") == 301);
  CHECK(peak_of(gate::Level::Module, "layers.*.mlp") == 1);
}

TEST_CASE("a fixture's parameters are not the own peak of the test that first calls their module") {
  Training training;
  Script& script = training.script.at(10);
  const uint64_t weight = training.take(100);
  script.add(
      trace::Phase{.time = script.now() + 1, .name = script.text("test"), .range = 1, .is_test = true});
  training.tell(weight, Role::Parameter, "head");
  script.at(11);
  training.tell(training.take(30), Role::Activation);
  training.take(5);
  script.add(trace::Phase{script.now() + 1, 0, 1});
  CHECK(script.analyse().gate.tests.at("test").part.compared(*gate::kOwnPeak) == 35 * kMiB);
}

TEST_CASE("the highest need is not an idle moment with more cache") {
  Training training;
  training.script.free_block(training.pool, training.take(3000));
  const uint64_t second = training.script.allocate(kGiB);
  training.script.take_block(training.pool, second, kMiB);
  training.script.free_block(training.pool, second);
  CHECK(view_of(training.script, model::When::Peak).largest.size() <= 1);
  const model::View view = view_of(training.script, model::When::FailureElseNeed);
  CHECK(view.when == model::When::Need);
  CHECK(mebibytes_by(model::Grouping::Role, view).at("other") == 3000);
}

TEST_CASE("what the interpreter frees as it shuts down was live at the end") {
  Training training;
  const uint64_t kept = training.take(64);
  training.script.free_block(training.pool, training.take(32));
  training.script.add(trace::Operation{training.script.call(""), 0, trace::Action::ShutDown});
  training.script.free_block(training.pool, kept);
  const model::View view = view_of(training.script, model::When::End, GENERATE(0, 4));
  CHECK(mebibytes_by(model::Grouping::Role, view).at("other") == 64);
  CHECK(view.largest.size() == 1);
}

TEST_CASE("a line that hands over to a package has the package's lines below it") {
  Training training;
  std::ostringstream out;
  reporters::write_text(out, training.run_a_step().analyse({.when = model::When::Need}), {});
  CHECK_THAT(out.str(), Catch::Contains("300 MiB in trainer/net.py:1 in forward"));
}

TEST_CASE("a line's text is shown only from the file that ran") {
  const ScratchFolder folder;
  const model::Frame frame{.file = folder.path() / "train.py", .line = 2, .python = true, .user = true};
  std::ofstream(frame.file) << "if ready:\r\n    trainer.train()\r\n";
  const model::NamedStack stack{.frames = {&frame}};
  CHECK(symbols::source_text(stack, trace::host_name(), INT64_MAX) == "trainer.train()");
  CHECK(symbols::source_text(stack, trace::host_name(), 1).empty());
  CHECK(symbols::source_text(stack, trace::host_name() + "2", INT64_MAX).empty());
}

}  // namespace
}  // namespace vramtrace::testing
