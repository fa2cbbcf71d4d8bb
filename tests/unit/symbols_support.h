#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/symbols/names.h"

namespace vramtrace::testing {

using Strings = std::vector<std::string>;

inline Strings functions(const symbols::Site& site) {
  Strings names;
  for (const symbols::Frame* frame : site.frames) names.push_back(frame->function);
  return names;
}

// Adds `node` as the callee of `caller`.
inline trace::StackId push(trace::Definitions& definitions, trace::StackId caller, trace::StackNode node) {
  node.id = definitions.stacks.size();
  node.caller = caller;
  definitions.stacks.push_back(node);
  return node.id;
}

}  // namespace vramtrace::testing
