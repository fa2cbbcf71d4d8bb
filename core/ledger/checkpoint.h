// A replay's state as bytes, so that the events behind it can be thrown away.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/ledger/replay.h"

namespace vramtrace::ledger {

// Of a replay that has not finished, and whose options have `fold_bytes`.
std::vector<uint8_t> save_checkpoint(Replay& replay);

// Into a replay that has had no event. Does nothing if `bytes` is empty, and throws UserError if they are
// not a checkpoint whose ids lie within `limits`.
void load_checkpoint(Replay& replay, std::span<const uint8_t> bytes, const trace::IdLimits& limits,
                     const std::string& file);

}  // namespace vramtrace::ledger
