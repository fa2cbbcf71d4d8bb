#include "interpose/stacks/stack_capture.h"

#include <sys/stat.h>
#include <unwind.h>

#include "interpose/base/contain.h"
#include "interpose/base/system.h"
#include "interpose/recorder/recorder.h"

namespace vramtrace::interpose {
namespace {

constexpr size_t kMaxFrames = 512;
constexpr size_t kCacheBytesForAllLanes = size_t{12} << 20;

constexpr size_t kBytesForEachMiss = 128;

struct CacheBytes {
  std::atomic<size_t> total{0};
  std::atomic<size_t> lanes{0};
};

trace::Module describe(const LoadedObject& object) {
  trace::Module module{.path = object.path(), .build_id = object.build_id()};
  if (struct stat file{}; module.build_id.empty() && stat(module.path.c_str(), &file) == 0) {
    module.file_bytes = file.st_size;
    module.modified_ns = file.st_mtim.tv_sec * uint64_t{1'000'000'000} + file.st_mtim.tv_nsec;
  }
  return module;
}

}  // namespace

void StackCapture::forget() noexcept {
  unloads_ = unload_count();
  trie_ = {};
  python_ = {};
  rules_ = decltype(rules_)();
  modules_.clear();
  misses_while_full_ = 0;
  if (counted_bytes_ != 0) --per_process<CacheBytes>().lanes;
  per_process<CacheBytes>().total -= std::exchange(counted_bytes_, 0);
}

const StackCapture::KnownModule* StackCapture::module_of(uintptr_t address) {
  for (const KnownModule& module : modules_) {
    if (module.begin <= address && address < module.end) return &module;
  }
  const std::optional<LoadedObject> object = object_containing(reinterpret_cast<void*>(address));
  if (!object) return nullptr;
  python_.attach_if_interpreter(*object);
  const AddressRange code = object->segment_at(reinterpret_cast<void*>(address));
  modules_.push_back({object->base(), code.begin, code.end, recorder().intern(describe(*object))});
  return &modules_.back();
}

void StackCapture::add_frame(uintptr_t address) {
  const KnownModule* module = module_of(address);
  frames_.push_back(module != nullptr
                        ? trace::StackNode{.module = module->id, .offset = address - module->base}
                        : trace::StackNode{.offset = address});
}

bool StackCapture::walk(const void* frame) {
  using Kind = UnwindRule::Kind;
  constexpr uintptr_t kPageBytes = 4096;
  // Hand-written code and coroutines can have wrong unwind tables, which must not crash the program.
  uintptr_t readable_page = reinterpret_cast<uintptr_t>(frame) / kPageBytes;
  const auto read = [&](const uintptr_t* slot) -> uintptr_t {
    const auto address = reinterpret_cast<uintptr_t>(slot);
    if (address % sizeof *slot != 0 || (address / kPageBytes != readable_page && !is_readable(slot)))
      return 0;
    readable_page = address / kPageBytes;
    reads_.push_back({slot, *slot});
    return *slot;
  };

  const auto* frame_pointer_slot = static_cast<const uintptr_t*>(frame);
  const uintptr_t* frame_end = frame_pointer_slot + 2;
  while (frames_.size() < kMaxFrames) {
    const uintptr_t return_address = read(frame_end - 1);
    if (return_address == 0) break;
    add_frame(return_address - 1);
    auto known = rules_.find(return_address);
    if (known == rules_.end()) known = rules_.emplace(return_address, unwind_rule(return_address)).first;
    const UnwindRule rule = known->second;
    if (rule.kind == Kind::Irregular) return false;
    if (rule.kind == Kind::Outermost) break;

    const uintptr_t base = rule.kind == Kind::FromFramePointer ? read(frame_pointer_slot)
                                                               : reinterpret_cast<uintptr_t>(frame_end);
    const uintptr_t end = base + rule.frame_bytes;
    frame_end = reinterpret_cast<const uintptr_t*>(end);
    if (rule.saved_frame_pointer != 0)
      frame_pointer_slot = reinterpret_cast<const uintptr_t*>(end + rule.saved_frame_pointer);
  }
  return true;
}

void StackCapture::walk_with_libgcc(const void* frame) {
  struct Walk {
    uintptr_t first_frame_end;
    std::vector<uintptr_t> addresses;
  } state{reinterpret_cast<uintptr_t>(frame) + 2 * sizeof(uintptr_t), {}};
  state.addresses.reserve(kMaxFrames);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& [first_frame_end, addresses] = *static_cast<Walk*>(data);
        int interrupted = 0;
        const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
        if (address == 0 || addresses.size() == kMaxFrames) return _URC_END_OF_STACK;
        if (!addresses.empty() || _Unwind_GetCFA(context) == first_frame_end) {
          addresses.push_back(interrupted != 0 ? address : address - 1);
        }
        return _URC_NO_REASON;
      },
      &state);
  frames_.clear();
  for (const uintptr_t address : state.addresses) add_frame(address);
}

trace::StackId StackCapture::unwind(const void* frame, bool is_new, bool remember) {
  reads_.clear();
  frames_.clear();
  bool regular = false;
  {
    const InsideLoader inside;
    regular = is_new && walk(frame);
    if (!regular) walk_with_libgcc(frame);
  }
  const trace::StackId stack = recorder().intern(frames_);
  if (is_new && remember) trie_.add(reads_, regular ? stack : kIrregular);
  return stack;
}

trace::StackId StackCapture::learn(const void* frame) noexcept {
  trace::StackId stack = 0;
  contain([&] {
    // A thread cannot empty an idle one's cache, so it keeps half of a fair share whatever they hold.
    auto& all = per_process<CacheBytes>();
    const bool is_full =
        all.total > kCacheBytesForAllLanes && counted_bytes_ * all.lanes * 2 > kCacheBytesForAllLanes;
    // A full cache still knows most stacks, unless the program has moved on to others.
    if (is_full && ++misses_while_full_ * kBytesForEachMiss > counted_bytes_) forget();
    const trace::StackId known = trie_.find(frame);
    // Unwinding is also what finds the interpreter.
    const trace::StackId native = known < kIrregular ? known : unwind(frame, known != kIrregular, !is_full);
    stack = python_.find_or_learn(native, !is_full);
    const size_t bytes = trie_.bytes() + python_.bytes() + table_bytes(rules_);
    if (counted_bytes_ == 0) ++all.lanes;
    all.total += bytes - std::exchange(counted_bytes_, bytes);
  });
  return stack;
}

}  // namespace vramtrace::interpose
