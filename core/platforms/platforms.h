// All that the analysis knows of each vendor and each pool. Whatever has no row gets neutral words.
#pragma once

#include <string_view>

#include "core/model/frame.h"
#include "core/trace/definitions.h"

namespace vramtrace::platforms {

// The members that end in `advice` are whole sentences. The others are names and phrases.
struct Vendor {
  std::string_view key = "unknown";  // As in `--device cuda:1` and the JSON summary.
  std::string_view device_noun = "unknown vendor's GPU";
  bool has_residency = false;  // A second call, which can fail, puts memory behind an allocation.

  std::string_view free_memory_query = "with the driver's own query";
  std::string_view device_selection = "the API's own call";
  std::string_view visible_devices = "the driver's list of visible devices";
  std::string_view prefetch = "the API's prefetch";
  std::string_view pool_trim = "the call that trims it";
  std::string_view pool_threshold = "the pool's release threshold";
  std::string_view pool_setter = "the call that sets its attributes";
  std::string_view size_limit = "limit for one allocation";
  std::string_view stack_limit_call;
  std::string_view stack_limit = "the limit";

  std::string_view blocking_free_advice = "Keep the buffer and reuse it.";
  std::string_view temporary_advice = "Allocate it once and reuse it.";
  std::string_view size_limit_advice = "Split the buffer.";
  std::string_view local_memory_advice =
      "Move the kernel's large local arrays to shared memory or to a buffer sized for the launch.";
};

struct Pool {
  std::string_view name;        // As the trace has it, and as the owner of its library's code.
  std::string_view block_noun;  // Without one, its blocks are called so, after its name.
  bool has_expandable_segments = false;
  std::string_view empty_cache;       // It is empty if the pool never gives memory back.
  std::string_view operators_binary;  // Code in it empties the cache for reasons of its own.

  std::string_view cap_advice = "Raise the pool's own limit.";
  std::string_view preallocation_advice;  // It is set if the pool takes most of the card by default.
  std::string_view leak_advice = "Find what keeps these blocks: often a list or a dictionary of results.";
  std::string_view temporary_advice;
  std::string_view fragmentation_advice = "Allocate long-lived blocks before large temporary ones.";
  std::string_view mapped_fragmentation_advice = fragmentation_advice;  // Where segments grow by mapping.
  std::string_view streams_advice = "Reuse one or two streams, since a cached block serves only its own.";
  std::string_view graph_pools_advice;
  std::string_view delayed_free_advice;
};

const Vendor& vendor(trace::Vendor which);
const Pool& pool(std::string_view name);

// True for the file name, up to ".so", of a library whose version changes how much memory a program takes.
bool is_gpu_library(std::string_view name);

// These two go by the stack's frames and not by its owner, which the naming options can change.

// True for memory that a library takes for its handle, in whichever test comes first.
bool is_set_up_once(const model::NamedStack& stack);
// True for a stack of a framework's own thread that runs only while the main thread waits for it.
bool main_thread_waits_for(const model::NamedStack& stack);

// The library for which code of `owner` takes a workspace from its pool in this frame, or nothing.
std::string_view workspace_owner(std::string_view owner, const model::Frame& frame);

// True for a stack that chooses a private pool for a graph.
bool captures_a_graph(const model::NamedStack& stack);

// Gives "MmBackward0" for a function of that node of a backward pass, and nothing for any other function.
std::string_view backward_node(std::string_view function);

}  // namespace vramtrace::platforms
