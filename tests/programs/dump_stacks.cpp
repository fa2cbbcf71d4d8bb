// Prints a line for each allocation in a .vtr file: its size, then its frames, innermost first. A native
// frame is MODULE|OFFSET and a Python frame FILE|FUNCTION|LINE. Tabs separate them.
#include <cstdio>

#include "core/trace/file_reader.h"

namespace vramtrace::trace {

struct StackPrinter {
  void print(StackId id) const {
    for (; id != 0; id = definitions.stacks[id].caller) {
      const StackNode& node = definitions.stacks[id];
      if (node.kind == FrameKind::Mixed) {
        print(node.python);
      } else if (node.kind == FrameKind::Native) {
        std::printf("\t%s|%lx", definitions.modules[node.module].path.c_str(), node.offset);
      } else {
        std::printf("\t%s|%s|%u", definitions.text(node.file).c_str(),
                    definitions.text(node.function).c_str(), node.line);
      }
    }
  }

  void on(const Acquire& call) const {
    std::printf("%lu", call.bytes);
    print(call.stack);
    std::puts("");
  }
  void on(const auto& /*other*/) const {}
  void advance(Ticks /*now*/, uint32_t /*thread*/) const {}

  const Definitions& definitions;
};

}  // namespace vramtrace::trace

int main(int, char** arguments) {  // NOLINT(bugprone-exception-escape): the abort names the error.
  vramtrace::trace::FileReader reader(arguments[1]);
  const vramtrace::trace::StackPrinter printer{reader.definitions()};
  reader.replay(printer);
  return reader.problems().empty() ? 0 : 1;
}
