/* The gauge's keys are listed at `FirmwareKind::Gauge` in src/firmware.rs. Tests find lines by their comments. */
#include <stdint.h>

#define NOINLINE __attribute__((noipa))

#define UART ((volatile uint8_t *)0x10000000)
/* It is not fitted, so reading it is a load access fault. */
#define SENSOR ((volatile uint32_t *)0xdead0000)

enum { UART_DATA = 0, UART_LINE_STATUS = 5, DATA_READY = 1 << 0, TX_EMPTY = 1 << 5 };
enum { ILLEGAL_INSTRUCTION = 2, INSTRUCTION_SIZE = 4 };

static void print(const char *text) {
    while (*text) {
        while (!(UART[UART_LINE_STATUS] & TX_EMPTY)) {}
        UART[UART_DATA] = (uint8_t)*text++;
    }
}

NOINLINE static char read_key(void) {
    while (!(UART[UART_LINE_STATUS] & DATA_READY)) {} /* polls here */
    return (char)UART[UART_DATA];
}

NOINLINE static uint32_t read_sensor(uint32_t offset) {
    uint32_t reading = *SENSOR; /* faults here */
    return reading + offset;
}

NOINLINE static void measure(void) {
    read_sensor(5); /* calls the sensor */
}

/* The counter is read-only, and this instruction has no compressed form. */
NOINLINE static void clear_cycles(void) {
    __asm__ volatile("csrw cycle, zero"); /* traps here */
}

void handle_trap(uint32_t cause) {
    while (cause != ILLEGAL_INSTRUCTION) __asm__ volatile("wfi"); /* halts here */
    uint32_t pc;
    __asm__ volatile("csrr %0, mepc" : "=r"(pc));
    __asm__ volatile("csrw mepc, %0" : : "r"(pc + INSTRUCTION_SIZE));
}

int main(void) {
    print("gauge> ");
    for (;;) {
        char key = read_key();
        if (key == 'f') {
            measure(); /* calls measure */
        } else if (key == 'r') {
            clear_cycles();
            print("\r\nrecovered\r\ngauge> ");
        }
    }
}
