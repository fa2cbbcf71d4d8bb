// Reads the calling thread's frames straight from CPython's memory, without the GIL: while a thread runs
// native code, nothing else changes its frames or frees their code objects.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "interpose/base/hash.h"
#include "interpose/loader/loaded_objects.h"

namespace vramtrace::interpose {

class CPython {
 public:
  struct Frame {
    const char* code;
    uintptr_t position;
    bool is_entry;  // Called from native code.
  };

  static bool is_interpreter(const LoadedObject& object);

  // Empty for a version or a build whose layout is not known; `version` then says which it is.
  static std::optional<CPython> inspect(const LoadedObject& interpreter, std::string& version);

  // Of the calling thread; null if it has none.
  const char* innermost_frame() const {
    // At shutdown, the main thread frees the frames of threads that are still running.
    if (is_finalising_() != 0) [[unlikely]]
      return nullptr;
    const char* const thread = this_thread_();
    if (thread == nullptr) [[unlikely]]
      return nullptr;
    const char* frame = at<const char*>(thread, layout_.frame);
    if (frame != nullptr && layout_.inner_frame >= 0) [[likely]]
      frame = at<const char*>(frame, layout_.inner_frame);
    return frame;
  }

  bool is_finalising() const { return is_finalising_() != 0; }

  const char* code_of(const char* frame) const {
    return reinterpret_cast<const char*>(at<uintptr_t>(frame, layout_.code) & ~uintptr_t{3});
  }
  const char* caller_of(const char* frame) const { return at<const char*>(frame, layout_.caller); }

  // The first frame from `frame` outwards that runs this code, or null.
  const char* frame_running(const char* code, const char* frame) const {
    while (frame != nullptr && code_of(frame) != code) frame = caller_of(frame);
    return frame;
  }

  // A frame's callers mostly lie just below it, and following them would wait for each in turn.
  static void prefetch_callers(const char* frame) {
#pragma GCC unroll 16
    for (ptrdiff_t line = 1; line <= kLinesOfCallers; ++line) __builtin_prefetch(frame - line * 64);
  }

  // Calls `use(frame)` for each frame from `frame` outwards.
  template <class Use>
  void for_each_frame(const char* frame, Use&& use) const {
    for (size_t depth = 0; frame != nullptr && depth < kMaxFrames;) {
      const char* const caller = at<const char*>(frame, layout_.caller);
      if (!is_shim(frame) && !is_constructor_shim(code_of(frame))) {
        const uintptr_t position =
            minor_ < 11 ? at<uint32_t>(frame, layout_.position) : at<uintptr_t>(frame, layout_.position);
        use(Frame{code_of(frame), position, is_entry(frame, caller)});
        ++depth;
      }
      frame = caller;
    }
  }

  // Differs between two frames, also where one's code object was given the other's address.
  uint64_t key_of(const Frame& frame) const;

  // Differs wherever the frames from `innermost` outwards do. From 3.12 code objects have version numbers.
  uint64_t digest(const char* innermost, uint64_t seed) const {
    if (minor_ < 12) [[unlikely]]
      return digest_of_keys(innermost, seed);
    // Shims come at no regular place, so they pass as a frame of blank code rather than by a branch.
    static constexpr std::array<uint32_t, kVersion / 4 + 1> kBlankCode = [] {
      std::array<uint32_t, kVersion / 4 + 1> code{};
      code.back() = 1;
      return code;
    }();
    const auto blank = reinterpret_cast<uintptr_t>(kBlankCode.data());
    uint64_t hash = seed;
    size_t depth = 0;
    for (const char* frame = innermost; frame != nullptr; frame = at<const char*>(frame, layout_.caller)) {
      const uintptr_t is_real = 0 - static_cast<uintptr_t>(frame[layout_.owner] < kFirstShimOwner);
      const uintptr_t code = blank ^ ((blank ^ reinterpret_cast<uintptr_t>(code_of(frame))) & is_real);
      const auto version = at<uint32_t>(reinterpret_cast<const char*>(code), kVersion);
      if (version == 0 || ++depth > kMaxFrames) [[unlikely]]
        return digest_of_keys(innermost, seed);
      hash = mix(hash, (at<uintptr_t>(frame, layout_.position) & is_real) ^ uint64_t{version} << 40);
    }
    return hash;
  }

  std::string file(const char* code) const { return utf8(at<const char*>(code, file_)); }
  std::string function(const char* code) const { return utf8(at<const char*>(code, name_)); }
  uint32_t line(const Frame& frame) const;

 private:
  // Byte offsets in x86-64 builds that have the GIL.
  struct Layout {
    int frame;        // In the thread's state.
    int inner_frame;  // In what `frame` points to, if that is not yet the frame.
    int caller;
    int code;
    int position;
    int owner;
  };

  static constexpr size_t kMaxFrames = 512;
  static constexpr ptrdiff_t kLinesOfCallers = 16;
  static constexpr int kVersion = 92;  // In a code object.
  static constexpr char kFirstShimOwner = 3;

  template <class T>
  static T at(const char* object, int offset) {
    T value;
    std::memcpy(&value, object + offset,
                sizeof(T));  // NOLINT(bugprone-sizeof-expression): T is often a pointer.
    return value;
  }

  bool is_shim(const char* frame) const { return minor_ >= 12 && frame[layout_.owner] >= kFirstShimOwner; }

  // From 3.13, a hot call of a class runs __init__ under a frame that Python's own tracebacks leave out.
  bool is_constructor_shim(const char* code) const {
    return at<int32_t>(code, first_line_) == 0 &&
           at<const char*>(code, file_) == at<const char*>(code, name_);
  }

  bool is_entry(const char* frame, const char* caller) const {
    if (minor_ < 11 || caller == nullptr) return true;
    return minor_ == 11 ? frame[layout_.owner - 1] != 0 : is_shim(caller);
  }

  uint64_t digest_of_keys(const char* innermost, uint64_t seed) const;
  uint64_t fingerprint(const char* code) const;
  std::string_view storage(const char* text) const;
  std::string utf8(const char* text) const;

  int minor_ = 0;
  Layout layout_{};
  int file_ = 0;
  int name_ = 0;
  int first_line_ = 0;
  int line_table_ = 0;
  int64_t instructions_ = 0;
  const char* (*this_thread_)() = nullptr;
  int (*is_finalising_)() = nullptr;
  int (*address_to_line_)(const char*, int) = nullptr;
  uint32_t (*read_character_)(const char*, int64_t) = nullptr;
};

}  // namespace vramtrace::interpose
