// Turns one process's raw stacks into named frames, owners and sites.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/trace/definitions.h"

namespace vramtrace::symbols {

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

// "train.py:12 in step", "step+0x1c in app" without -g, or "app+0x11c9" when stripped.
std::string describe(const Frame& frame);

struct Site {
  std::string id;                    // Survives a rebuild, a moved line and another checkout path.
  std::string label;                 // describe() of the innermost user frame, or what stands in for one.
  std::string owner;                 // "cuFFT", "PyTorch", ..., or "program".
  bool framework_cache = false;      // Made by a caching allocator whose tensors the trace shows.
  std::vector<const Frame*> frames;  // Innermost first.
};

struct NamingOptions {
  std::filesystem::path sysroot;
  std::vector<std::string> own_code;      // Packages, modules or folders that are the user's own.
  std::vector<std::string> library_code;  // The same for library code, each as PATTERN or PATTERN=OWNER.
};

}  // namespace vramtrace::symbols
