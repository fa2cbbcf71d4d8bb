// Turns NVTX ranges into phases. Each library that uses NVTX has a table of functions, which a tool fills
// in. Where another tool has filled an entry, it still gets every call, and its handles and results stand.
#include "interpose/nvtx/injection.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cwchar>
#include <map>
#include <mutex>
#include <set>

#include "interpose/base/contain.h"
#include "interpose/base/system.h"
#include "interpose/base/utf8.h"
#include "interpose/loader/hook.h"
#include "interpose/recorder/phases.h"

namespace vramtrace::interpose::nvtx {
namespace {

// Ranges in these domains are a library's own business, not phases of the program.
constexpr std::array<std::string_view, 10> kLibraryDomains{
    "NCCL", "CCCL", "CUB", "cuBLAS", "cuBLASLt", "cuDNN", "cuFile", "NVSHMEM", "TensorRT", "TSL"};
// XLA builds a name for every operation once it gets a handle for this one.
constexpr std::string_view kCostlyDomain = "TSL";
constexpr size_t kDomains = 16;
constexpr size_t kIgnored = kDomains;

// A forked child keeps using its parent's handles, so this outlives a fork, and is locked across one.
struct Handles {
  std::mutex mutex;
  std::set<std::string> texts;
  std::map<const void*, const std::string*> names;
};

// Those of the program, after the default one. A library's calls are turned away with no lock.
constinit std::array<std::atomic<const void*>, kDomains> domains{};

Handles& handles() {
  static Handles* const instance = [] {
    const auto unlock = [] { handles().mutex.unlock(); };
    pthread_atfork([] { handles().mutex.lock(); }, unlock, unlock);
    return new Handles;
  }();
  return *instance;
}

constinit std::atomic<uint64_t> ranges_started{0};
constinit thread_local std::array<uint32_t, kDomains> depths{};

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(const wchar_t* text) {
  std::string narrow;
  for (; text != nullptr && *text != 0; ++text) append_utf8(narrow, *text);
  return narrow;
}

std::string text_of(const nvtxEventAttributes_t* event) {
  return event != nullptr ? nvtx::text_of(event->messageType, event->message) : "";
}

std::string name_of_handle(const void* handle) {
  const std::lock_guard lock(handles().mutex);
  const auto known = handles().names.find(handle);
  return known != handles().names.end() ? *known->second : "";
}

size_t index_of(nvtxDomainHandle_t domain) {
  return std::find(domains.begin(), domains.end(), static_cast<const void*>(domain)) - domains.begin();
}

// A nested range is known by the address of its thread's counter, and its depth.
uint64_t nested_range(size_t domain) {
  return (reinterpret_cast<uintptr_t>(&depths[domain]) << 16 ^ depths[domain]) | uint64_t{1} << 63;
}

template <class Work>
void observe(Work&& work) {
  const int saved_errno = errno;
  contain(work);
  errno = saved_errno;
}

// Each of these gets the other tool's result, or else the one that NVTX gives with no tool, to amend.
template <class Message>
void push(int& /*depth*/, nvtxDomainHandle_t domain, Message message) {
  const size_t index = index_of(domain);
  if (index == kIgnored) return;
  observe([&] {
    ++depths[index];
    begin_phase(nested_range(index), text_of(message));
  });
}

void pop(int& /*depth*/, nvtxDomainHandle_t domain) {
  const size_t index = index_of(domain);
  if (index == kIgnored || depths[index] == 0) return;
  observe([index] {
    end_phase(nested_range(index));
    --depths[index];
  });
}

template <class Message>
void start(nvtxRangeId_t& range, nvtxDomainHandle_t domain, Message message) {
  if (index_of(domain) == kIgnored) return;
  if (range == 0) range = ++ranges_started;
  observe([&] { begin_phase(range, text_of(message)); });
}

void end(int& /*nothing*/, nvtxDomainHandle_t domain, nvtxRangeId_t range) {
  if (range != 0 && index_of(domain) != kIgnored) observe([range] { end_phase(range); });
}

template <class Handle>
const std::string& remember(Handle& handle, std::string text) {
  const std::string& kept = *handles().texts.insert(std::move(text)).first;
  if (handle == nullptr) handle = reinterpret_cast<Handle>(const_cast<std::string*>(&kept));
  return kept;
}

template <class Text>
void register_string(nvtxStringHandle_t& handle, nvtxDomainHandle_t /*domain*/, Text text) {
  observe([&] {
    const std::lock_guard lock(handles().mutex);
    constexpr size_t kMostTexts = 16384;
    const bool has_room = handles().texts.size() < kMostTexts || handles().texts.contains(text_of(text));
    if (!has_room && handle != nullptr) return;
    const std::string& kept = remember(handle, has_room ? text_of(text) : "(further names)");
    handles().names[handle] = &kept;
  });
}

template <class Text>
void create_domain(nvtxDomainHandle_t& handle, nvtxDomainHandle_t /*none*/, Text text) {
  observe([&] {
    if (handle == nullptr && text_of(text) == kCostlyDomain) return;
    const std::lock_guard lock(handles().mutex);
    const std::string& name = remember(handle, text_of(text));
    handles().names[handle] = &name;
    if (std::ranges::find(kLibraryDomains, name) != kLibraryDomains.end()) return;
    const auto vacant = std::find(domains.begin() + 1, domains.end(), nullptr);
    if (index_of(handle) == kIgnored && vacant != domains.end()) *vacant = handle;
  });
}

template <NvtxCallbackModule Module, int Id, class Function, class Observer>
struct Callback;

template <NvtxCallbackModule Module, int Id, class Result, class... Arguments, class Observer>
struct Callback<Module, Id, Result(Arguments...), Observer> {
  static inline constinit std::atomic<Result (*)(Arguments...)> other_tool{nullptr};

  static Result call(Arguments... arguments) {
    std::conditional_t<std::is_void_v<Result>, int, Result> result{};
    if constexpr (std::is_same_v<Result, int>) result = NVTX_NO_PUSH_POP_TRACKING;
    if (auto* const other = other_tool.load()) {
      if constexpr (std::is_void_v<Result>)
        other(arguments...);
      else
        result = other(arguments...);
    }
    if constexpr (requires { Observer::value(result, arguments...); })
      Observer::value(result, arguments...);
    else
      Observer::value(result, nullptr, arguments...);
    return static_cast<Result>(result);
  }

  // Null if this library's NVTX is too old to have the entry.
  static NvtxFunctionPointer* entry(const NvtxExportTableCallbacks& tables) {
    NvtxFunctionTable table = nullptr;
    unsigned size = 0;
    return tables.GetModuleFunctionTable(Module, &table, &size) != 0 && Id < size ? table[Id] : nullptr;
  }

  static void install(NvtxFunctionPointer* slot, NvtxFunctionPointer before_other_tool) {
    if (slot == nullptr) return;
    if (*slot != before_other_tool) other_tool = reinterpret_cast<Result (*)(Arguments...)>(*slot);
    *slot = reinterpret_cast<NvtxFunctionPointer>(call);
  }
};

using Initialise = int(NvtxGetExportTableFunc_t);

template <class... Callbacks>
int install(Initialise* other_tool, NvtxGetExportTableFunc_t get_table) {
  const auto* tables = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (tables == nullptr) return other_tool(get_table);
  const std::array slots{Callbacks::entry(*tables)...};
  std::array<NvtxFunctionPointer, slots.size()> before{};
  std::ranges::transform(slots, before.begin(), [](auto* slot) { return slot != nullptr ? *slot : nullptr; });
  const int result = other_tool(get_table);
  size_t index = 0;
  if (result != 0) ((Callbacks::install(slots[index], before[index]), ++index), ...);
  return result;
}

#define VRAMTRACE_NVTX(module, name, observer) \
  Callback<NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, decltype(nvtx##name), Constant<observer>>

int initialise(const Entry& /*entry*/, Initialise* other_tool, NvtxGetExportTableFunc_t get_table) {
  if (!is_preloaded()) return 0;
  using Event = const nvtxEventAttributes_t*;
  return install<
      VRAMTRACE_NVTX(CORE, RangePushA, push<const char*>),
      VRAMTRACE_NVTX(CORE, RangePushW, push<const wchar_t*>), VRAMTRACE_NVTX(CORE, RangePushEx, push<Event>),
      VRAMTRACE_NVTX(CORE, RangePop, pop), VRAMTRACE_NVTX(CORE, RangeStartA, start<const char*>),
      VRAMTRACE_NVTX(CORE, RangeStartW, start<const wchar_t*>),
      VRAMTRACE_NVTX(CORE, RangeStartEx, start<Event>), VRAMTRACE_NVTX(CORE, RangeEnd, end),
      VRAMTRACE_NVTX(CORE2, DomainRangePushEx, push<Event>), VRAMTRACE_NVTX(CORE2, DomainRangePop, pop),
      VRAMTRACE_NVTX(CORE2, DomainRangeStartEx, start<Event>), VRAMTRACE_NVTX(CORE2, DomainRangeEnd, end),
      VRAMTRACE_NVTX(CORE2, DomainRegisterStringA, register_string<const char*>),
      VRAMTRACE_NVTX(CORE2, DomainRegisterStringW, register_string<const wchar_t*>),
      VRAMTRACE_NVTX(CORE2, DomainCreateA, create_domain<const char*>),
      VRAMTRACE_NVTX(CORE2, DomainCreateW, create_domain<const wchar_t*>)>(other_tool, get_table);
}

int no_other_tool(NvtxGetExportTableFunc_t /*get_table*/) { return 1; }

constexpr Api kNvtx{
    .library = "", .not_initialised = 0, .stand_in = [] { return reinterpret_cast<void*>(no_other_tool); }};

}  // namespace

std::string text_of(uint32_t type, nvtxMessageValue_t message) {
  if (type == NVTX_MESSAGE_TYPE_ASCII) return text_of(message.ascii);
  if (type == NVTX_MESSAGE_TYPE_UNICODE) return text_of(message.unicode);
  return type == NVTX_MESSAGE_TYPE_REGISTERED ? name_of_handle(message.registered) : "";
}

std::string name_of(nvtxDomainHandle_t domain) { return name_of_handle(domain); }

void ask_for_ranges() {
  const std::optional<LoadedObject> self = object_containing(&ranges_started);
  constexpr const char* kVariable = "NVTX_INJECTION64_PATH";
  if (self && std::getenv(kVariable) == nullptr) set_variable(kVariable, self->path());
}

VRAMTRACE_RAW_HOOK(kNvtx, InitializeInjectionNvtx2, Initialise, initialise);

}  // namespace vramtrace::interpose::nvtx
