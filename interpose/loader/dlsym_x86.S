// glibc takes a lookup's scope from the return address, so a lookup that is not ours must reach the real
// dlsym by a jump, with the caller's stack as it was.
        .text
        .globl dlsym
        .type dlsym, @function
dlsym:
        .cfi_startproc
        endbr64
        push %rdi
        .cfi_adjust_cfa_offset 8
        push %rsi
        .cfi_adjust_cfa_offset 8
        mov 16(%rsp), %rdx
        sub $8, %rsp
        .cfi_adjust_cfa_offset 8
        call vramtrace_route_lookup     // The answer in rax, or the function to ask in rdx.
        add $8, %rsp
        .cfi_adjust_cfa_offset -8
        pop %rsi
        .cfi_adjust_cfa_offset -8
        pop %rdi
        .cfi_adjust_cfa_offset -8
        test %rdx, %rdx
        jz 1f
        jmp *%rdx
1:      ret
        .cfi_endproc
        .size dlsym, . - dlsym

        .section .note.GNU-stack, "", @progbits
