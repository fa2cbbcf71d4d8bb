// What PyTorch's allocator tells only its trace trackers: a block's stream, its private pool, and whether its
// free must wait for another stream.
//
// A tracker slows each tensor by about 90 ns. So ours is attached only once the program uses a second stream
// or a private pool. Until then there is nothing for it to tell.
#pragma once

#include "core/trace/events.h"
#include "interpose/pools/pool.h"

namespace vramtrace::interpose::pools::pytorch {

extern Pool pool;

// Hooks the allocator's virtual functions, if this is its library and has their names.
void hook_allocator(const LoadedObject& object);

// While this is set, the next two go by what the tracker heard just before, on this thread.
inline constinit std::atomic<bool> is_tracking{false};
[[gnu::noinline]] void add_tracked_details(trace::Acquire& record);
[[gnu::noinline]] bool is_free_delayed(const void* address);

}  // namespace vramtrace::interpose::pools::pytorch
