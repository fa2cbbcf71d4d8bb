// A profile's JSON form: any summary is read, and a trimmed one is written.
#pragma once

#include <ostream>

#include "core/summary/gate/budget.h"
#include "core/summary/gate/profile.h"

namespace vramtrace::gate {

// Throws UserError, which names the line or the key.
Profile read_summary(const std::string& text, const std::string& file_name);

// Only what is compared by default or by `budget`, sorted, one entry to a line.
void write_baseline(std::ostream& out, const Profile& profile, const Budget& budget);

}  // namespace vramtrace::gate
