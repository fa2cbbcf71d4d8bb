// What a stack's frames tell of the tensor that it took.
#pragma once

#include <string_view>

#include "core/model/frame.h"
#include "core/trace/events.h"

namespace vramtrace::platforms {

enum class StepPart : uint8_t { Unknown, Forward, Backward, Optimizer };

StepPart step_part(const model::NamedStack& stack);

// The role of all that this code allocates, or Other if it has no single one.
trace::Role role_by_frames(const model::NamedStack& stack);

// Gives "linear", or "MmBackward0" in a backward pass, or a jitted function's name. It is empty if none is
// known.
std::string_view operator_of(const model::NamedStack& stack);

}  // namespace vramtrace::platforms
