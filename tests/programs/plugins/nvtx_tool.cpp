// Another NVTX tool. It prints each call that it gets, and returns values that no one else would.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdint>
#include <cstdio>

namespace {

uintptr_t last_result = 100;

template <class Function>
struct Logger;

template <class Result, class... Arguments>
struct Logger<Result(Arguments...)> {
  template <NvtxCallbackModule Module, int Id>
  static Result call(Arguments... /*arguments*/) {
    std::printf("tool: call %d of module %d\n", Id, Module);
    return (Result)++last_result;  // A number, a handle or void.
  }
};

template <NvtxCallbackModule Module, int Id, class Function>
void install(const NvtxExportTableCallbacks& tables) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  tables.GetModuleFunctionTable(Module, &table, &size);
  *table[Id] = reinterpret_cast<NvtxFunctionPointer>(Logger<Function>::template call<Module, Id>);
}

}  // namespace

#define INSTALL(module, name) \
  install<NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, decltype(nvtx##name)>(tables)

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto& tables = *static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  INSTALL(CORE, MarkA);
  INSTALL(CORE, RangePushA);
  INSTALL(CORE, RangePushW);
  INSTALL(CORE, RangePop);
  INSTALL(CORE, RangeStartA);
  INSTALL(CORE, RangeEnd);
  INSTALL(CORE2, DomainCreateA);
  INSTALL(CORE2, DomainRegisterStringA);
  INSTALL(CORE2, DomainRangePushEx);
  INSTALL(CORE2, DomainRangePop);
  return 1;
}
