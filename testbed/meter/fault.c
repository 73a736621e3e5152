#include "fault.h"

#include "board.h"
#include "print.h"

/* What the core pushes as it takes an exception. */
struct frame {
    uint32_t r0, r1, r2, r3, r12, lr, pc, xpsr;
};

#define CFSR (*(volatile uint32_t *)0xe000ed28)
#define HFSR (*(volatile uint32_t *)0xe000ed2c)
#define BFAR (*(volatile uint32_t *)0xe000ed38)

enum { XPSR_STACK_PADDED = 1 << 9 };

volatile bool trap_resets, faults_are_mute, faults_spin;

static void print_register(const char *name, uint32_t value) {
    print(name);
    print_hex(" = 0x", value);
    print_char('\n');
}

__attribute__((used)) static void report_hard_fault(const struct frame *frame) {
    while (faults_spin) {}
    if (faults_are_mute) halt();
    print("\nHardFault\n");
    print_register("R0", frame->r0);
    print_register("R1", frame->r1);
    print_register("R2", frame->r2);
    print_register("R3", frame->r3);
    print_register("R12", frame->r12);
    print_register("LR", frame->lr);
    print_register("PC", frame->pc);
    print_register("xPSR", frame->xpsr);
    print_register("CFSR", CFSR);
    print_register("HFSR", HFSR);
    print_register("BFAR", BFAR);
    halt();
}

__attribute__((used)) static void report_registers(const struct frame *frame) {
    print_hex("pc=", frame->pc);
    print_hex(" lr=", frame->lr);
    print_hex(" sp=", (uint32_t)(frame + 1) + (frame->xpsr & XPSR_STACK_PADDED ? 4 : 0));
    print_char('\n');
}

/* Its wording is meant to be one that no built-in pattern knows. */
__attribute__((used)) static void report_trap(const struct frame *frame) {
    print("!! unexpected trap !!\n");
    report_registers(frame);
    if (trap_resets) reset();
    halt();
}

/* Naked, since a prologue would move the stack pointer off the frame. Only a hard fault can come from a task. */
__attribute__((naked)) void hard_fault_handler(void) {
    __asm__("mrs r0, msp\n tst lr, #4\n beq 1f\n mrs r0, psp\n 1: b report_hard_fault");
}
__attribute__((naked)) void usage_fault_handler(void) { __asm__("mrs r0, msp\n b report_trap"); }
__attribute__((naked)) void svc_handler(void) { __asm__("mrs r0, msp\n b report_registers"); }
