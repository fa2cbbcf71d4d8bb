#include "interpose/stacks/stack_capture.h"

#include <sys/stat.h>

#include "interpose/base/contain.h"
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

struct KnownObjects {
  std::mutex mutex;
  uint64_t unloads = 0;
  std::map<uintptr_t, trace::ModuleId> ids;  // By their addresses.
};

trace::Module describe(const LoadedObject& object) {
  trace::Module module{.path = object.path(), .build_id = object.build_id()};
  if (struct stat file{}; module.build_id.empty() && stat(module.path.c_str(), &file) == 0) {
    module.file_bytes = file.st_size;
    module.modified_ns = file.st_mtim.tv_sec * uint64_t{1'000'000'000} + file.st_mtim.tv_nsec;
  }
  return module;
}

// Finding a file's path can mean reading a line for each mapping, and so for each thread. No thread repeats
// it.
trace::ModuleId id_of(const LoadedObject& object) {
  auto& known = per_process<KnownObjects>();
  const uint64_t unloads = unload_count();
  const std::lock_guard lock(known.mutex);
  if (std::exchange(known.unloads, unloads) != unloads) known.ids.clear();
  if (const auto found = known.ids.find(object.begin()); found != known.ids.end()) return found->second;
  return known.ids[object.begin()] = recorder().intern(describe(object));
}

}  // namespace

void StackCapture::forget() {
  unloads_ = unload_count();
  trie_ = {};
  python_ = {};
  rules_ = decltype(rules_)();
  joined_ = decltype(joined_)();
  modules_.clear();
  misses_while_full_ = 0;
  if (counted_bytes_ != 0) --per_process<CacheBytes>().lanes;
  per_process<CacheBytes>().total -= std::exchange(counted_bytes_, 0);
}

trace::StackId StackCapture::join(trace::StackId native, trace::StackId python,
                                  std::string_view compiled_function) {
  constexpr size_t kMostJoined = 65536;
  const uint64_t key = mix(uint64_t{native} << 32 | python, std::hash<std::string_view>()(compiled_function));
  if (const auto known = joined_.find(key); known != joined_.end()) return known->second;
  trace::StackId stack = 0;
  contain([&] {
    if (joined_.size() == kMostJoined) joined_.clear();
    stack = joined_[key] = recorder().join(native, python, recorder().intern(compiled_function));
  });
  return stack;
}

void StackCapture::move_to_this_thread() {
  const AddressRange before = std::exchange(thread_stack_, thread_stack());
  if (before.begin != thread_stack_.begin || before.end != thread_stack_.end) trie_ = {};
}

trace::StackId StackCapture::find_on_switched_stack(const void* frame) {
  return trie_.find(frame, ReadGuard(frame, thread_stack_));
}

const StackCapture::KnownModule* StackCapture::module_of(uintptr_t address) {
  for (const KnownModule& module : modules_) {
    if (module.begin <= address && address < module.end) return &module;
  }
  const std::optional<LoadedObject> object = object_containing(reinterpret_cast<void*>(address));
  if (!object) return nullptr;
  python_.attach_if_interpreter(*object);
  const AddressRange code = object->segment_at(reinterpret_cast<void*>(address));
  modules_.push_back({object->base(), code.begin, code.end, id_of(*object)});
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
  ReadGuard may_read(frame, thread_stack_);
  const auto read = [&](const uintptr_t* slot) -> uintptr_t {
    return may_read(slot) ? reads_.emplace_back(StackTrie::Read{slot, *slot}).value : 0;
  };
  const Kind last =
      walk_frames(frame, read, [this](uintptr_t return_address, const uintptr_t* /*frame_end*/) {
        add_frame(return_address - 1);
        return frames_.size() < kMaxFrames ? rule_for(return_address) : UnwindRule{Kind::Outermost};
      });
  return last == Kind::Outermost;
}

UnwindRule StackCapture::rule_for(uintptr_t return_address) {
  auto known = rules_.find(return_address);
  if (known == rules_.end()) known = rules_.emplace(return_address, unwind_rule(return_address)).first;
  return known->second;
}

// libgcc checks nothing, and would run off the top of a stack that the program has made for itself. It reads
// the next return address, and then the code there.
bool StackCapture::libgcc_may_pass(_Unwind_Context* context, uintptr_t return_address, ReadGuard& may_read) {
  using Kind = UnwindRule::Kind;
  const UnwindRule rule = rule_for(return_address);
  if (rule.kind == Kind::Signal || rule.kind == Kind::Irregular) return true;
  if (rule.kind == Kind::Outermost) return false;
  const uintptr_t base =
      rule.kind == Kind::FromStackPointer ? _Unwind_GetCFA(context) : _Unwind_GetGR(context, kFramePointer);
  const uintptr_t* const slot = reinterpret_cast<const uintptr_t*>(base + rule.frame_bytes) - 1;
  return may_read(slot) && (module_of(*slot) != nullptr || is_readable(reinterpret_cast<const void*>(*slot)));
}

void StackCapture::walk_with_libgcc(const void* frame) {
  frames_.clear();
  const uintptr_t first_frame_end = reinterpret_cast<uintptr_t>(frame) + 2 * sizeof(uintptr_t);
  ReadGuard may_read(frame, {});
  auto visit = [&](_Unwind_Context* context) {
    int interrupted = 0;
    const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (address == 0 || frames_.size() == kMaxFrames) return false;
    if (frames_.empty() && _Unwind_GetCFA(context) != first_frame_end) return true;
    const uintptr_t return_address = interrupted != 0 ? address + 1 : address;
    add_frame(return_address - 1);
    return libgcc_may_pass(context, return_address, may_read);
  };
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* closure) {
        return (*static_cast<decltype(visit)*>(closure))(context) ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &visit);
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
    const trace::StackId known = trie_.find(frame, ReadGuard(frame, thread_stack_));
    // Unwinding is also what finds the interpreter.
    const trace::StackId native = known < kIrregular ? known : unwind(frame, known != kIrregular, !is_full);
    stack = python_.find_or_learn(native, !is_full);
    const size_t bytes = trie_.bytes() + python_.bytes() + table_bytes(rules_) + table_bytes(joined_);
    if (counted_bytes_ == 0) ++all.lanes;
    all.total += bytes - std::exchange(counted_bytes_, bytes);
  });
  return stack;
}

}  // namespace vramtrace::interpose
