// What a program is doing when it allocates, as far as its frames tell.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/model/frame.h"

namespace vramtrace::platforms {

// Where several apply the last counts, since a backward pass may run the model again or autotune.
enum class Activity : uint8_t {
  Other,
  Optimizer,
  Forward,
  Backward,
  Incidental,  // Building a model, compiling, autotuning or walking over parameters: these loops are no
               // steps.
};
constexpr Activity last_value(Activity /*any*/) { return Activity::Incidental; }

Activity activity_of_python_frame(std::string_view file, std::string_view function, Activity of_caller);

// Frameworks run backward passes and autotuning on threads of their own, which only native frames tell apart.
Activity activity_of_worker(const model::NamedStack& stack);

}  // namespace vramtrace::platforms
