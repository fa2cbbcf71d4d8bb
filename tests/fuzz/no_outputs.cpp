// For a build that has no reporters.
#include "core/summary/histories.h"
#include "tests/fuzz/outputs.h"

namespace vramtrace::fuzz {

void analyse_and_render(const trace::Run& run, const summary::Selection& selection, unsigned /*output*/) {
  symbols::Names names({});
  summary::Histories histories;
  summary::analyse(run, names, selection, std::bind_front(&summary::Histories::add, &histories));
}

void render(const gate::Verdict& /*verdict*/) {}

}  // namespace vramtrace::fuzz
