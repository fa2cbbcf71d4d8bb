// Captured graphs. Their allocation nodes take memory at launch, and it stays until a trim.
#include <utility>

#include "tests/drivers/cuda/pools.h"
#include "tests/drivers/cuda/streams.h"

namespace sim {
namespace {

struct Executable : Object {
  Executable(CUdevice device, Graph source) : memory(device, kPage), graph(std::move(source)) {}
  Holding memory;
  Graph graph;
};

void instantiate(CUgraphExec* handle, CUgraph graph, auto... /*options*/) {
  create_object<Executable>(handle, &current_context(), current_context().device, find_object<Graph>(graph));
}

void launch_graph(CUgraphExec handle, CUstream stream) {
  Graph& graph = find_object<Executable>(handle).graph;
  Context& context = context_of(stream);
  Pool& pool = graph_pool(context.device);
  pool.reserved.grow_to(pool.used_bytes() + graph.peak_bytes);
  // Allocations with no free node have fixed addresses, so a second launch takes nothing more for them.
  graph.peak_bytes -= graph.live_bytes;
  pool.used += static_cast<int64_t>(std::exchange(graph.live_bytes, 0));
  for (const Kernel* kernel : graph.kernels) run_kernel(context, *kernel);
}

void trim_graph_memory(CUdevice device) { graph_pool(device).trim_to(0); }

void get_graph_memory(CUdevice device, CUgraphMem_attribute attribute, void* value) {
  cuuint64_t& result = checked(static_cast<cuuint64_t*>(value));
  switch (attribute) {
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT: result = graph_pool(device).reserved.bytes(); break;
    case CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT: result = graph_pool(device).used_bytes(); break;
    default: throw Failure{CUDA_ERROR_NOT_SUPPORTED};
  }
}

}  // namespace
}  // namespace sim

SIM_CUDA(Locked, cuGraphInstantiate, 10000, 5, instantiate)
SIM_CUDA(Locked, cuGraphInstantiate_v2, 11000, 5, instantiate)
SIM_CUDA(Locked, cuGraphInstantiateWithFlags, 11040, 3, instantiate)
SIM_CUDA_WITH_PTSZ(Locked, cuGraphInstantiateWithParams, 12000, 3, instantiate)
SIM_CUDA_WITH_PTSZ(Locked, cuGraphLaunch, 10000, 2, launch_graph)
SIM_CUDA(Locked, cuGraphExecDestroy, 10000, 1, destroy_object<sim::Executable>)
SIM_CUDA(Locked, cuGraphDestroy, 10000, 1, destroy_object<sim::Graph>)
SIM_CUDA(Locked, cuDeviceGraphMemTrim, 11040, 1, trim_graph_memory)
SIM_CUDA(Locked, cuDeviceGetGraphMemAttribute, 11040, 3, get_graph_memory)
