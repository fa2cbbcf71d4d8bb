#pragma once

#include <atomic>
#include <cstdint>

namespace vramtrace::trace {

// By all readers of this process. Another thread can show progress from it at no cost to a replay.
inline std::atomic<uint64_t> chunks_replayed{0};

}  // namespace vramtrace::trace
