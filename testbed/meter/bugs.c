/* Tests find these lines by their comments, so keep those unique. */
#include "bugs.h"

#include "adc.h"
#include "board.h"

/* A real call with real arguments, whatever the compiler knows of its callers. */
#define NOINLINE __attribute__((noipa))
/* Keeps a value alive up to here, so that a debugger does not find it optimised out. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

#define UART_DATA ((volatile char *)0x40004000)
#define DIGITS "01234567890123456789012345678901234567890123456789"

enum { SAMPLES = 8, FULL_SCALE = 255, TASK_STACK_WORDS = 256, DEPTH = 200, HISTORY = 1000 };
enum { CONTROL_PROCESS_STACK = 1 << 1 };

/* Only a debugger sets it. */
volatile bool ready;

struct settings {
    uint32_t samples[SAMPLES];
    uint32_t limit;
} settings = {.limit = 100};

static _Alignas(8) uint32_t task_stack[TASK_STACK_WORDS];

/* What could break a careless reader of gdb's output, and more of it than gdb prints by default. */
static const char awkward_text[] =
    "say \"hi\" to C:\\meter\\logs\n^done,value=\"25°C ✓\"\n" DIGITS DIGITS DIGITS DIGITS DIGITS;
_Static_assert(sizeof awkward_text == 300 + 1, "tests know its length");

NOINLINE static void wait_for_ready(uint32_t channel, const char *name) {
    volatile uint32_t attempts = 0;
    while (!ready) attempts++; /* hangs here */
    KEEP(channel);
    KEEP(name);
}

void hang(void) {
    wait_for_ready(3, "adc"); /* calls the wait */
}

NOINLINE static void watch_port(volatile char *port) {
    char text[sizeof awkward_text];
    uint32_t history[HISTORY];
    for (unsigned i = 0; i < sizeof text; i++) text[i] = awkward_text[i];
    for (unsigned i = 0; i < HISTORY; i++) history[i] = i;
    while (!ready) {} /* hangs at the bottom */
    KEEP(port);
    KEEP(text);
    KEEP(history);
}

NOINLINE static void descend(uint32_t depth) {
    if (depth < DEPTH) {
        descend(depth + 1); /* recurses here */
    } else {
        watch_port(UART_DATA); /* calls the watch */
    }
    KEEP(depth);
}

void hang_deep(void) { descend(1); }

NOINLINE static uint32_t task_step(uint32_t step) {
    uint32_t reading = ADC[0]; /* task faults here */
    return reading + step;
}

NOINLINE static void task_main(void) {
    task_step(7); /* calls the step */
    halt();
}

/* As under an RTOS, a task has no caller, so its backtrace ends here. The arguments are read from their registers. */
__attribute__((naked, noipa)) static void enter_task(__attribute__((unused)) uint32_t *stack,
                                                     __attribute__((unused)) uint32_t control,
                                                     __attribute__((unused)) void (*entry)(void)) {
    __asm__(".cfi_undefined lr\n msr psp, r0\n msr control, r1\n isb\n blx r2\n b .");
}

void start_task(void) { enter_task(task_stack + TASK_STACK_WORDS, CONTROL_PROCESS_STACK, task_main); }

/* The store ends its line, so a watchpoint, which stops after it, stops in another. */
NOINLINE static void fill_samples(uint32_t *samples, uint32_t count) {
    for (uint32_t i = 0; i <= count; i++) {
        samples[i] = FULL_SCALE; /* overwrites here */
    }
}

void spill(void) {
    fill_samples(settings.samples, SAMPLES); /* calls the fill */
}

NOINLINE static uint32_t add(uint32_t a, uint32_t b) {
    return a + b; /* adds here */
}

NOINLINE uint32_t sum_to(uint32_t last) {
    uint32_t total = 0;
    for (uint32_t number = 1; number <= last; number++) {
        total = add(total, number); /* calls add */
    }
    return total;
}
