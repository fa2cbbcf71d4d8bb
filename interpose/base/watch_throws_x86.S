// Calls its second argument with its first, in a frame that has the personality routine of watch_throws.cpp.
        .text
        .globl vramtrace_call_watched
        .hidden vramtrace_call_watched
        .type vramtrace_call_watched, @function
vramtrace_call_watched:
        .cfi_startproc
        .cfi_personality 0x1b, vramtrace_watch_personality      // A signed 32-bit offset.
        endbr64
        sub $8, %rsp
        .cfi_adjust_cfa_offset 8
        call *%rsi
        add $8, %rsp
        .cfi_adjust_cfa_offset -8
        ret
        .cfi_endproc
        .size vramtrace_call_watched, . - vramtrace_call_watched

        .section .note.GNU-stack, "", @progbits
