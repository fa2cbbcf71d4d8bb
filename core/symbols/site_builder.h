#pragma once

#include <span>

#include "core/symbols/classifier.h"

namespace vramtrace::symbols {

// Gives a stack, innermost frame first, its id, label and owner.
Site make_site(std::span<const ClassifiedFrame* const> frames);

}  // namespace vramtrace::symbols
