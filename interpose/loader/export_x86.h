#pragma once

// Exports `name` as a jump to `function`, so that nobody has to spell out its parameters.
// clang-format off
#define VRAMTRACE_EXPORT(name, function)                                                       \
  [[gnu::used]] constinit auto* target_##name asm("vramtrace_target_" #name) = &(function);    \
  asm(".pushsection .text\n"                                                                   \
      ".globl " #name "\n"                                                                     \
      ".type " #name ", @function\n"                                                           \
      #name ":\n"                                                                              \
      ".cfi_startproc\n"                                                                       \
      "endbr64\n"                                                                              \
      "jmp *vramtrace_target_" #name "(%rip)\n"                                                \
      ".cfi_endproc\n"                                                                         \
      ".size " #name ", . - " #name "\n"                                                       \
      ".popsection")
// clang-format on
