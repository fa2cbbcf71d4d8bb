#include "interpose/stacks/cpython.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "interpose/base/hash.h"

namespace vramtrace::interpose {
namespace {

// Offsets that every supported version shares.
constexpr int kLength = 16;
constexpr int kTextHash = 24;
constexpr int kBytesData = 32;
constexpr int kTypeBasicSize = 32;
constexpr int kTypeMembers = 240;

struct MemberDefinition {
  const char* name;
  int type;
  int64_t offset;
  int flags;
  const char* documentation;
};

int member_offset(const MemberDefinition* member, std::string_view name) {
  for (; member != nullptr && member->name != nullptr; ++member) {
    if (name == member->name) return static_cast<int>(member->offset);
  }
  return 0;
}

template <class Function>
bool bind(Function*& function, const LoadedObject& object, std::string_view name) {
  function = reinterpret_cast<Function*>(object.symbol(name));
  return function != nullptr;
}

uint64_t mix_bytes(uint64_t hash, const char* data, size_t bytes) {
  for (; bytes >= 2 * sizeof(uint64_t); bytes -= 2 * sizeof(uint64_t), data += 2 * sizeof(uint64_t)) {
    std::array<uint64_t, 2> words{};
    std::memcpy(words.data(), data, sizeof words);
    hash = mix(hash ^ words[0], words[1]);
  }
  for (; bytes > 0; --bytes) hash = hash * 131 + static_cast<uint8_t>(*data++);
  return hash;
}

void append_utf8(std::string& text, uint32_t character) {
  // Python keeps a path's undecodable byte as a lone surrogate.
  if (character < 0x80 || (character & ~0x7fU) == 0xdc80) return text.push_back(static_cast<char>(character));
  const int continuations = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xff80 >> continuations | character >> (6 * continuations)));
  for (int left = continuations - 1; left >= 0; --left) {
    text.push_back(static_cast<char>(0x80 | (character >> (6 * left) & 0x3f)));
  }
}

}  // namespace

bool CPython::is_interpreter(const LoadedObject& object) {
  return object.symbol("Py_GetVersion") != nullptr || object.symbol("PyPy_GetVersion") != nullptr;
}

std::optional<CPython> CPython::inspect(const LoadedObject& interpreter, std::string& version) {
  constexpr int kOldestMinor = 9;
  constexpr std::array<Layout, 6> kLayouts{{
      {24, -1, 24, 32, 104, 0},
      {24, -1, 24, 32, 96, 0},
      {56, 8, 48, 32, 56, 69},
      {56, 0, 8, 0, 56, 70},
      {72, -1, 8, 0, 56, 70},
      {72, -1, 8, 0, 56, 74},
  }};
  const char* (*get_version)() = nullptr;
  version = bind(get_version, interpreter, "Py_GetVersion") ? get_version() : "PyPy";
  version.resize(std::min(version.find(' '), version.size()));
  if (interpreter.symbol("_Py_DecRefShared") != nullptr) version += " without the GIL";
  if (interpreter.symbol("PyModule_Create2TraceRefs") != nullptr) version += " with traced references";
  // Layouts are settled only in a final release.
  if (!version.starts_with("3.") || version.find_first_not_of("0123456789.+") != std::string::npos)
    return std::nullopt;

  CPython python;
  python.minor_ = static_cast<int>(std::strtol(version.c_str() + 2, nullptr, 10));
  const auto* code_type = static_cast<const char*>(interpreter.symbol("PyCode_Type"));
  const size_t known = python.minor_ - kOldestMinor;
  if (known >= kLayouts.size() || code_type == nullptr) return std::nullopt;
  python.layout_ = kLayouts[known];
  python.instructions_ = at<int64_t>(code_type, kTypeBasicSize);
  const auto* members = at<const MemberDefinition*>(code_type, kTypeMembers);
  python.file_ = member_offset(members, "co_filename");
  python.name_ = member_offset(members, "co_name");
  python.first_line_ = member_offset(members, "co_firstlineno");
  python.line_table_ = member_offset(members, python.minor_ < 10 ? "co_lnotab" : "co_linetable");
  const bool complete =
      python.file_ != 0 && python.name_ != 0 && python.first_line_ != 0 && python.line_table_ != 0 &&
      bind(python.this_thread_, interpreter, "PyGILState_GetThisThreadState") &&
      bind(python.is_finalising_, interpreter, python.minor_ < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing") &&
      bind(python.address_to_line_, interpreter, "PyCode_Addr2Line") &&
      bind(python.read_character_, interpreter, "PyUnicode_ReadChar");
  return complete ? std::optional(python) : std::nullopt;
}

uint64_t CPython::fingerprint(const char* code) const {
  constexpr int64_t kLineTablePrefix = 64;
  const int text_data = minor_ < 12 ? 48 : 40;
  uint64_t hash = mix(reinterpret_cast<uintptr_t>(code), at<uint32_t>(code, first_line_));
  for (const int member : {file_, name_}) {
    const char* text = at<const char*>(code, member);
    const auto cached = at<int64_t>(text, kTextHash);
    hash = cached != -1 ? mix(hash, cached) : mix_bytes(hash, text + text_data, at<int64_t>(text, kLength));
  }
  const char* table = at<const char*>(code, line_table_);
  const auto length = at<int64_t>(table, kLength);
  return mix_bytes(mix(hash, length), table + kBytesData, std::min(length, kLineTablePrefix));
}

uint32_t CPython::line(const Frame& frame) const {
  int offset = static_cast<int>(frame.position);
  if (minor_ == 10) offset *= 2;
  if (minor_ > 10)
    offset = static_cast<int>(frame.position - reinterpret_cast<uintptr_t>(frame.code) - instructions_);
  return std::max(address_to_line_(frame.code, offset), 0);
}

std::string CPython::utf8(const char* text) const {
  std::string result;
  const auto length = at<int64_t>(text, kLength);
  for (int64_t index = 0; index < length; ++index) append_utf8(result, read_character_(text, index));
  return result;
}

}  // namespace vramtrace::interpose
