// Keeps the trace within `--max-size`, on a thread that lives only while there is something to fold.
#pragma once

namespace vramtrace::interpose {

void fold_if_due() noexcept;

// For a program that writes faster than a fold reads. Returns when events have room, or recording has
// stopped.
void wait_for_room() noexcept;

}  // namespace vramtrace::interpose
