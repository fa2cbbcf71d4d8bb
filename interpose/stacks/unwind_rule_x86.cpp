// libgcc reads .eh_frame for us, through two entry points that it keeps stable but has no header for.
#include <array>
#include <limits>

#include "interpose/stacks/unwind_rule.h"

namespace vramtrace::interpose {

// DWARF's numbers for rbp, rsp and the return address.
constexpr int kFramePointer = 6;
constexpr int kStackPointer = 7;
constexpr int kReturnAddress = 16;
constexpr int kColumns = 18;

struct FrameState {
  void* unused_cfa;
  void* unused_handler;
  long cfa_offset;
  long unused_arguments;
  std::array<long, kColumns> offset;
  unsigned short cfa_register;
  unsigned short return_column;
  std::array<char, kColumns> how;
};

const void* find_frame_description(uintptr_t address, std::array<void*, 3>* bases) asm("_Unwind_Find_FDE");
FrameState* frame_state_for(uintptr_t address, FrameState* state) asm("__frame_state_for");

UnwindRule unwind_rule(uintptr_t return_address) {
  constexpr char kUnchanged = 0;
  constexpr char kAtOffset = 1;
  constexpr char kUndefined = 6;  // Or 7, from GCC 13.
  using Kind = UnwindRule::Kind;

  std::array<void*, 3> bases{};
  if (find_frame_description(return_address - 1, &bases) == nullptr) return {Kind::Outermost};
  FrameState state{};
  if (frame_state_for(return_address - 1, &state) == nullptr) return {Kind::Irregular};
  if (state.how[kReturnAddress] >= kUndefined) return {Kind::Outermost};

  const long saved = state.how[kFramePointer] == kAtOffset ? state.offset[kFramePointer] : 0;
  const bool regular = state.return_column == kReturnAddress && state.how[kReturnAddress] == kAtOffset &&
                       state.offset[kReturnAddress] == -8 && state.how[kStackPointer] == kUnchanged &&
                       (state.cfa_register == kStackPointer || state.cfa_register == kFramePointer) &&
                       (state.how[kFramePointer] == kUnchanged || saved < 0) &&
                       saved >= std::numeric_limits<int16_t>::min() &&
                       state.cfa_offset <= std::numeric_limits<int32_t>::max();
  if (!regular) return {Kind::Irregular};
  return {state.cfa_register == kStackPointer ? Kind::FromStackPointer : Kind::FromFramePointer,
          static_cast<int16_t>(saved), static_cast<int32_t>(state.cfa_offset)};
}

}  // namespace vramtrace::interpose
