// A stand-in for the CUDA runtime, since the real one cannot start on a simulated driver. It passes calls
// about memory, streams, events and graphs on to libcuda. Every function that is not here is an empty stub.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <atomic>
#include <utility>

namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local int current_device = 0;
std::atomic<unsigned long long> capture_id = 0;

void* find_in_driver(const char* name) {
  static void* const driver = [] {
    void* const library = dlopen("libcuda.so.1", RTLD_NOW);
    reinterpret_cast<decltype(&cuInit)>(dlsym(library, "cuInit"))(0);
    return library;
  }();
  return dlsym(driver, name);
}

// The two interfaces number their errors alike, and their handles and enumerations differ only in type.
template <class... Parameters>
cudaError_t call(CUresult (*function)(Parameters...), auto... arguments) {
  const auto result = static_cast<cudaError_t>(function((Parameters)arguments...));
  if (result != cudaSuccess && result != cudaErrorNotReady) last_error = result;
  return result;
}

// The name is quoted after cuda.h has given it the suffix of its signature.
#define QUOTED(name) #name
#define DRIVER(name, ...)                                                                      \
  call([] {                                                                                    \
    static const auto found = reinterpret_cast<decltype(&name)>(find_in_driver(QUOTED(name))); \
    return found;                                                                              \
  }() __VA_OPT__(, ) __VA_ARGS__)

cudaError_t need_context() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent, &context);
  return context != nullptr ? cudaSuccess : cudaSetDevice(current_device);
}

#define IN_CONTEXT(...) (need_context() == cudaSuccess ? DRIVER(__VA_ARGS__) : last_error)

cudaError_t answer(auto* result, auto value) {
  if (result != nullptr) *result = value;
  return cudaSuccess;
}

CUresult not_supported() { return CUDA_ERROR_NOT_SUPPORTED; }

}  // namespace

// Errors and versions.

cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "cudaErrorMemoryAllocation" : "cudaErrorUnknown";
}
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "the simulated driver refused a call";
}
cudaError_t cudaRuntimeGetVersion(int* version) { return answer(version, CUDART_VERSION); }
cudaError_t cudaDriverGetVersion(int* version) { return DRIVER(cuDriverGetVersion, version); }

// PyTorch insists on finding many functions that it does not call.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  if (DRIVER(cuGetProcAddress, name, function, version, flags, nullptr) != cudaSuccess ||
      *function == nullptr)
    *function = reinterpret_cast<void*>(&not_supported);
  last_error = cudaSuccess;
  return answer(status, cudaDriverEntryPointSuccess);
}

// Devices.

cudaError_t cudaGetDeviceCount(int* count) { return DRIVER(cuDeviceGetCount, count); }
cudaError_t cudaGetDevice(int* device) { return answer(device, current_device); }
cudaError_t cudaSetDevice(int device) {
  CUcontext context = nullptr;
  if (DRIVER(cuDevicePrimaryCtxRetain, &context, device) != cudaSuccess) return last_error;
  current_device = device;
  return DRIVER(cuCtxSetCurrent, context);
}
cudaError_t cudaDeviceSynchronize() { return IN_CONTEXT(cuCtxSynchronize); }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return DRIVER(cuDeviceGetAttribute, value, attribute, device);
}
cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  return DRIVER(cuDeviceGetPCIBusId, text, length, device);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return DRIVER(cuCtxGetStreamPriorityRange, least, greatest);
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const auto attribute = [device](int which) {
    int value = 0;
    DRIVER(cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  *properties = {};
  properties->major = attribute(cudaDevAttrComputeCapabilityMajor);
  properties->pciBusID = attribute(cudaDevAttrPciBusId);
  properties->multiProcessorCount = attribute(cudaDevAttrMultiProcessorCount);
  properties->warpSize = attribute(cudaDevAttrWarpSize);
  properties->maxThreadsPerBlock = attribute(cudaDevAttrMaxThreadsPerBlock);
  properties->maxThreadsPerMultiProcessor = attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
  properties->maxBlocksPerMultiProcessor = attribute(cudaDevAttrMaxBlocksPerMultiprocessor);
  properties->regsPerBlock = attribute(cudaDevAttrMaxRegistersPerBlock);
  properties->regsPerMultiprocessor = attribute(cudaDevAttrMaxRegistersPerMultiprocessor);
  properties->sharedMemPerBlock = attribute(cudaDevAttrMaxSharedMemoryPerBlock);
  properties->sharedMemPerBlockOptin = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  properties->sharedMemPerMultiprocessor = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  for (int axis = 0; axis < 3; ++axis) {
    properties->maxThreadsDim[axis] = attribute(cudaDevAttrMaxBlockDimX + axis);
    properties->maxGridSize[axis] = attribute(cudaDevAttrMaxGridDimX + axis);
  }
  DRIVER(cuDeviceGetName, properties->name, sizeof properties->name, device);
  DRIVER(cuDeviceGetUuid, &properties->uuid, device);
  return DRIVER(cuDeviceTotalMem, &properties->totalGlobalMem, device);
}

// Memory.

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return IN_CONTEXT(cuMemGetInfo, free, total); }
cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return bytes == 0 ? answer(pointer, nullptr) : IN_CONTEXT(cuMemAlloc, pointer, bytes);
}
cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return IN_CONTEXT(cuMemAllocManaged, pointer, bytes, flags);
}
cudaError_t cudaFree(void* pointer) { return IN_CONTEXT(cuMemFree, pointer); }
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return bytes == 0 ? answer(pointer, nullptr) : IN_CONTEXT(cuMemHostAlloc, pointer, bytes, flags);
}
cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return cudaHostAlloc(pointer, bytes, 0); }
cudaError_t cudaFreeHost(void* pointer) { return IN_CONTEXT(cuMemFreeHost, pointer); }
cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return IN_CONTEXT(cuMemHostRegister, pointer, bytes, flags);
}
cudaError_t cudaHostUnregister(void* pointer) { return IN_CONTEXT(cuMemHostUnregister, pointer); }
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {.type = cudaMemoryTypeUnregistered, .device = current_device};
  CUmemorytype type{};
  if (need_context() == cudaSuccess &&
      DRIVER(cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer) == cudaSuccess)
    attributes->type = static_cast<cudaMemoryType>(type);
  return last_error = cudaSuccess;
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return kind == cudaMemcpyDeviceToHost ? IN_CONTEXT(cuMemcpyDtoH, to, from, bytes) : cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpy(to, from, bytes, kind);
}

// The driver's pools.

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return IN_CONTEXT(cuMemAllocAsync, pointer, bytes, stream);
}
cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return IN_CONTEXT(cuMemAllocFromPoolAsync, pointer, bytes, pool, stream);
}
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return IN_CONTEXT(cuMemFreeAsync, pointer, stream);
}
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return IN_CONTEXT(cuDeviceGetDefaultMemPool, pool, device);
}
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return IN_CONTEXT(cuDeviceGetMemPool, pool, device);
}
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return IN_CONTEXT(cuMemPoolCreate, pool, properties);
}
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return DRIVER(cuMemPoolDestroy, pool); }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes) {
  return DRIVER(cuMemPoolTrimTo, pool, bytes);
}
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return DRIVER(cuMemPoolGetAttribute, pool, attribute, value);
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return DRIVER(cuMemPoolSetAttribute, pool, attribute, value);
}

// Streams and events.

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return IN_CONTEXT(cuStreamCreateWithPriority, stream, flags, priority);
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return IN_CONTEXT(cuStreamCreate, stream, flags);
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return IN_CONTEXT(cuStreamCreate, stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return DRIVER(cuStreamDestroy, stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return IN_CONTEXT(cuStreamSynchronize, stream); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return IN_CONTEXT(cuEventCreate, event, flags);
}
cudaError_t cudaEventCreate(cudaEvent_t* event) { return IN_CONTEXT(cuEventCreate, event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return DRIVER(cuEventDestroy, event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return IN_CONTEXT(cuEventRecord, event, stream);
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}
cudaError_t cudaEventQuery(cudaEvent_t event) { return DRIVER(cuEventQuery, event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return DRIVER(cuEventSynchronize, event); }
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  return IN_CONTEXT(cuLaunchHostFunc, stream, function, argument);
}

// Graphs. One capture runs at a time, and no other stream joins it.

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  ++capture_id;
  return IN_CONTEXT(cuStreamBeginCapture, stream, mode);
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return IN_CONTEXT(cuStreamEndCapture, stream, graph);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return IN_CONTEXT(cuStreamIsCapturing, stream, status);
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* /*graph*/,
                                     const cudaGraphNode_t** /*dependencies*/,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** /*edges*/,
#endif
                                     size_t* count) {
  answer(id, capture_id.load());
  answer(count, 0);
  return cudaStreamIsCapturing(stream, status);
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return DRIVER(cuThreadExchangeStreamCaptureMode, mode);
}
// PyTorch warns about a graph with no nodes.
cudaError_t cudaGraphGetNodes(cudaGraph_t /*graph*/, cudaGraphNode_t* /*nodes*/, size_t* count) {
  return answer(count, 1);
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return IN_CONTEXT(cuGraphInstantiateWithFlags, executable, graph, flags);
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return IN_CONTEXT(cuGraphLaunch, executable, stream);
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return DRIVER(cuGraphDestroy, graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return DRIVER(cuGraphExecDestroy, executable);
}

// Kernels. The runtime's own launches do nothing, but their callers divide by these figures.

// XLA launches its built-in kernels through the driver, so they need a handle that the driver knows.
cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* /*symbol*/) {
  CUmodule module = nullptr;
  IN_CONTEXT(cuModuleLoadData, &module, "kernel");
  return DRIVER(cuModuleGetFunction, function, module, "kernel");
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*function*/) {
  return answer(
      attributes,
      cudaFuncAttributes{.maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 90, .binaryVersion = 90});
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int, size_t,
                                                                   unsigned) {
  return answer(blocks, 2);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int, size_t) {
  return answer(blocks, 2);
}
