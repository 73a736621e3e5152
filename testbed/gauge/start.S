/* The entries from reset and from a trap. As in most firmware, they have no CFI for a debugger to unwind by. */

#define CALLER_SAVED ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
#define FRAME_SIZE (16 * 4)

.macro each_saved instruction
    .set .Lslot, 0
    .irp register, CALLER_SAVED
    \instruction \register, .Lslot(sp)
    .set .Lslot, .Lslot + 4
    .endr
.endm

    .section .text.start, "ax"
    .globl start
    .type start, @function
start:
    la sp, stack_top
    la t0, trap_entry
    csrw mtvec, t0
    call main
    .size start, . - start

    .balign 4
    .type trap_entry, @function
trap_entry:
    addi sp, sp, -FRAME_SIZE
    each_saved sw
    csrr a0, mcause
    call handle_trap
    each_saved lw
    addi sp, sp, FRAME_SIZE
    mret
    .size trap_entry, . - trap_entry
