#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vramtrace::model {

struct Frame {
  std::string function;  // Shortened for reading. Empty if unknown.
  std::string file;      // Empty without debug information.
  uint32_t line = 0;
  std::string module;   // The binary's file name, with no folder. Empty for a Python frame.
  uint64_t offset = 0;  // From the function's start if it is named, else from the module's.
  bool inlined = false;
  bool python = false;
  bool user = false;  // Not library code.
};

// Gives "train.py:12 in step", "step+0x1c in app" without -g, or "app+0x11c9" when stripped. The file goes by
// its base name unless `file_name` is given.
std::string describe(const Frame& frame, std::string_view file_name = {});

struct NamedStack {
  std::string id;     // Its site's, which survives a rebuild, a moved line and another checkout.
  std::string label;  // The innermost user frame, or what stands in for one.
  std::string owner;  // A library's name, or "program".
  std::vector<const Frame*> frames;  // Innermost first.
  std::string compiled_function;     // The jitted function that was running, if any.
  bool is_workspace = false;         // The owner has a framework's pool allocate for it.
  // Where the user's line hands over to an installed Python package, the innermost line in one.
  std::string library_line;
};

}  // namespace vramtrace::model
