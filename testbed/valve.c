/* Firmware that is built as a vendor's project is: weak handlers, discarded functions and macros in its debug
 * information. Its keys are listed at `FirmwareKind::Valve` in src/firmware.rs. Tests find lines by their comments. */
#include <stdint.h>

#define NOINLINE __attribute__((noipa))
#define UART ((volatile uint32_t *)0x40004000)
#define NVIC_ENABLE (*(volatile uint32_t *)0xe000e100)
#define NVIC_PEND (*(volatile uint32_t *)0xe000e200)
#define VTOR (*(volatile uint32_t *)0xe000ed08)

#ifndef LIMIT
#define LIMIT 100
#endif
/* For a debugger's expressions. */
#define RAISE_LIMIT (limit = 77)
#define COUNT_UP (limit++)
#define SPOIL_REGISTER ($r4 = 77)

enum { DATA, STATE, CONTROL, BAUD_DIVIDER = 4 };
enum { TX_FULL = 1 << 0, RX_FULL = 1 << 1, TX_AND_RX = 3, SLOWEST_DIVIDER = 16 };
enum { HARD_FAULT = 3, SV_CALL = 11, STRAY_IRQ = 7, VECTORS = 32, HISTORY = 300 };

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

volatile uint32_t limit = LIMIT, history[HISTORY];
void (*volatile on_open)(void);
const char prompt[] = "valve> ";

void reset_handler(void), Default_Handler(void), HardFault_Handler(void), SVC_Handler(void);

__asm__(".pushsection .text.Default_Handler, \"ax\"\n"
        ".global Default_Handler\n .thumb_func\n Default_Handler: b .\n .size Default_Handler, 2\n"
        ".weak HardFault_Handler\n .thumb_set HardFault_Handler, Default_Handler\n"
        ".weak SVC_Handler\n .thumb_set SVC_Handler, Default_Handler\n"
        ".popsection");

__attribute__((section(".vectors"), used)) static const union {
    uint32_t *stack;
    void (*handler)(void);
} vectors[VECTORS] = {
    [0] = {.stack = stack_top},
    [1] = {.handler = reset_handler},
    [HARD_FAULT] = {.handler = HardFault_Handler},
    [SV_CALL] = {.handler = SVC_Handler},
    [16 + STRAY_IRQ] = {.handler = Default_Handler},
};

/* Stands for a bootloader's. */
static _Alignas(128) void (*other_vectors[VECTORS])(void);

/* Nothing calls it, so its debug information is left at address 0, and reaches over the real code. */
void discarded(void) { __asm__ volatile(".space 600"); }

static void print(const char *text) {
    while (*text) {
        while (UART[STATE] & TX_FULL) {}
        UART[DATA] = (uint8_t)*text++;
    }
}

NOINLINE static char read_key(void) {
    while (!(UART[STATE] & RX_FULL)) {} /* polls here */
    return (char)UART[DATA];
}

NOINLINE static void open_valve(void) {
    on_open(); /* calls through null */
    limit++;
}

NOINLINE static void record(void) {
    history[200]++; /* records here */
}

NOINLINE static void measure(void) {
    volatile uint32_t level = 5;
    record(); /* calls record */
    (void)level;
}

/* Its variable has the place that `level` had. */
NOINLINE static void adjust(void) {
    volatile uint32_t steps[2] = {6, 6};
    record();
    (void)steps;
}

void reset_handler(void) {
    for (volatile uint32_t *from = data_image, *to = data_start; to < data_end;) *to++ = *from++;
    for (volatile uint32_t *to = bss_start; to < bss_end;) *to++ = 0;
    UART[BAUD_DIVIDER] = SLOWEST_DIVIDER;
    UART[CONTROL] = TX_AND_RX;
    for (;;) {
        print(prompt);
        char key = read_key();
        if (key == 'b') {
            other_vectors[HARD_FAULT] = reset_handler;
            VTOR = (uint32_t)other_vectors;
        } else if (key == 'n') {
            VTOR = (uint32_t)vectors;
            open_valve();
        } else if (key == 'i') {
            NVIC_ENABLE = NVIC_PEND = 1 << STRAY_IRQ;
        } else if (key == 'm') {
            measure();
            adjust();
        }
        print("\r\n");
    }
}
