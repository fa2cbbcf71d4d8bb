// Work in flight: waiting for it, and capturing it into a graph.
#pragma once

#include "tests/drivers/cuda/driver.h"

namespace sim {

struct Kernel;

struct Graph : Object {
  std::vector<const Kernel*> kernels;
  // Allocation nodes with no free node yet, and their sizes.
  std::map<uint64_t, uint64_t> allocations;
  uint64_t live_bytes = 0;
  uint64_t peak_bytes = 0;
};

void run_kernel(Context& context, const Kernel& kernel);

// The graph that the stream is being captured into, or null.
Graph* capturing_graph(CUstream stream);
// Needs no lock.
bool any_capture();
// For calls that a capture cannot hold: fails, and invalidates each capture that binds this thread.
void forbid_during_capture();

// Takes the lock itself.
void wait_for_kernels(Context& context);

}  // namespace sim
