// Reads the calling thread's frames straight from CPython's memory, without the GIL: while a thread runs
// native code, nothing else changes its frames or frees their code objects.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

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

  // Calls `use(frame)` for each frame, innermost first, while it returns true.
  template <class Use>
  void for_each_frame(Use&& use) const {
    // At shutdown, the main thread frees the frames of threads that are still running.
    const char* const thread = is_finalising_() != 0 ? nullptr : this_thread_();
    const char* frame = thread == nullptr ? nullptr : at<const char*>(thread, layout_.frame);
    if (frame != nullptr && layout_.inner_frame >= 0) frame = at<const char*>(frame, layout_.inner_frame);
    while (frame != nullptr) {
      const char* const caller = at<const char*>(frame, layout_.caller);
      if (!is_shim(frame)) {
        const auto* code = reinterpret_cast<const char*>(at<uintptr_t>(frame, layout_.code) & ~uintptr_t{3});
        const uintptr_t position =
            minor_ < 11 ? at<uint32_t>(frame, layout_.position) : at<uintptr_t>(frame, layout_.position);
        if (!is_constructor_shim(code) && !use(Frame{code, position, is_entry(frame, caller)})) return;
      }
      frame = caller;
    }
  }

  // Differs between two code objects, also where one was given the other's address.
  uint64_t identity(const char* code) const {
    constexpr int kUniqueVersion = 92;
    const uint32_t version = minor_ >= 12 ? at<uint32_t>(code, kUniqueVersion) : 0;
    return version != 0 ? reinterpret_cast<uintptr_t>(code) ^ uint64_t { version } << 40 : fingerprint(code);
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

  template <class T>
  static T at(const char* object, int offset) {
    T value;
    std::memcpy(&value, object + offset,
                sizeof(T));  // NOLINT(bugprone-sizeof-expression): T is often a pointer.
    return value;
  }

  bool is_shim(const char* frame) const {
    constexpr char kFirstShimOwner = 3;
    return minor_ >= 12 && frame[layout_.owner] >= kFirstShimOwner;
  }

  // From 3.13, a hot call of a class runs __init__ under a frame that Python's own tracebacks leave out.
  bool is_constructor_shim(const char* code) const {
    return at<int32_t>(code, first_line_) == 0 &&
           at<const char*>(code, file_) == at<const char*>(code, name_);
  }

  bool is_entry(const char* frame, const char* caller) const {
    if (minor_ < 11 || caller == nullptr) return true;
    return minor_ == 11 ? frame[layout_.owner - 1] != 0 : is_shim(caller);
  }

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
