// An independent witness of a program's memory calls, which the driver loads through CUDA_INJECTION64_PATH.
// It appends these lines to the file named by COLLECTOR_LOG:
//
//   call PID.CORRELATION NAME RESULT BYTES    a driver call returned; BYTES is 0 except for cuMemCreate
//   allocation PID.CORRELATION KIND BYTES     a MEMORY2 activity record, made during that call
//   buffer RECORDS BYTES                      CUPTI delivered this many records
//
// With COLLECTOR_COUNT_ONLY set it writes only the last kind, so that a benchmark times CUPTI and not the
// log.
#include <cupti.h>
#include <fcntl.h>
#include <unistd.h>

#include "programs/driver.h"

namespace {

constexpr size_t kBufferBytes = 8 << 20;

int log_file = -1;
bool count_only = false;

const char* kind_name(CUpti_ActivityMemoryKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE: return "pageable";
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED: return "pinned";
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE: return "device";
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY: return "array";
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED: return "managed";
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC: return "static";
    default: return "unknown";
  }
}

void log_call(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.callbackSite != CUPTI_API_EXIT) return;
  const char* name = nullptr;
  CHECK(cuptiGetCallbackName(domain, id, &name));
  const size_t bytes = id == CUPTI_DRIVER_TRACE_CBID_cuMemCreate
                           ? static_cast<const cuMemCreate_params*>(call.functionParams)->size
                           : 0;
  dprintf(log_file, "call %d.%u %s %d %zu\n", getpid(), call.correlationId, name,
          *static_cast<const CUresult*>(call.functionReturnValue), bytes);
}

void lend_buffer(uint8_t** buffer, size_t* bytes, size_t* max_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *bytes = kBufferBytes;
  *max_records = 0;
}

void log_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t filled) {
  size_t records = 0;
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS;) {
    if (record->kind != CUPTI_ACTIVITY_KIND_MEMORY2) continue;
    ++records;
    const auto& memory = *reinterpret_cast<const CUpti_ActivityMemory4*>(record);
    if (count_only || memory.memoryOperationType != CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION) continue;
    dprintf(log_file, "allocation %d.%u %s %lu\n", getpid(), memory.correlationId,
            kind_name(memory.memoryKind), memory.bytes);
  }
  dprintf(log_file, "buffer %zu %zu\n", records, filled);
  std::free(buffer);
}

}  // namespace

extern "C" int InitializeInjection() {
  const char* path = std::getenv("COLLECTOR_LOG");
  log_file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : STDERR_FILENO;
  count_only = std::getenv("COLLECTOR_COUNT_ONLY") != nullptr;
  if (!count_only) {
    CUpti_SubscriberHandle subscriber = nullptr;
    CHECK(cuptiSubscribe(&subscriber, log_call, nullptr));
    CHECK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
  }
  CHECK(cuptiActivityRegisterCallbacks(lend_buffer, log_buffer));
  CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2));
  std::atexit([] { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); });
  return 1;
}
