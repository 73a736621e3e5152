/* The meter's shell. Its commands are listed at `FirmwareKind::Meter` in src/firmware.rs. */
#include "board.h"
#include "bugs.h"
#include "fault.h"
#include "modbus.h"
#include "print.h"
#include "sensor.h"

#ifndef VERSION
#define VERSION "1.0"
#endif

enum { LINE_LIMIT = 64, CTRL_C = 0x03, DELETE = 0x7f };
enum { NO_SUCH_CHANNEL = 9, NO_SUCH_RANGE = 7 };

static char line[LINE_LIMIT + 1];
/* Points into `line`, so it is printed before the next key is read. */
static const char *pending_log;
static volatile uint32_t log_interval_ms, last_log_ms;

void on_tick(void) {
    static uint32_t samples;
    if (log_interval_ms == 0 || uptime_ms() - last_log_ms < log_interval_ms) return;
    last_log_ms = uptime_ms();
    print_numbered("[I/adc] sample ", ++samples);
}

static void print_pending_log(void) {
    if (!pending_log) return;
    uint32_t mask = mask_interrupts();
    print("[I/adc] ");
    print(pending_log);
    print_char('\n');
    restore_interrupts(mask);
    pending_log = 0;
}

/* What does not fit is neither echoed nor kept, and the cut line still runs. */
static void read_line(void) {
    unsigned length = 0;
    for (int key; (key = uart_read()) != '\r';) {
        if (key == CTRL_C) {
            print("^C");
            length = 0;
            break;
        } else if ((key == '\b' || key == DELETE) && length > 0) {
            length--;
            print("\b \b");
        } else if (key >= ' ' && key < DELETE && length < LINE_LIMIT) {
            line[length++] = (char)key;
            print_char((char)key);
        }
    }
    line[length] = '\0';
    print_char('\n');
}

/* Tells whether `text` begins with this word, and if so moves it on to the next. */
static bool take_word(const char **text, const char *word) {
    const char *rest = *text;
    while (*word && *rest == *word) rest++, word++;
    if (*word || (*rest && *rest != ' ')) return false;
    while (*rest == ' ') rest++;
    *text = rest;
    return true;
}

static uint32_t parse_number(const char *text) {
    uint32_t number = 0;
    while (*text >= '0' && *text <= '9') number = number * 10 + (uint32_t)(*text++ - '0');
    return number;
}

static void run(const char *text) {
    static uint32_t count;
    while (*text == ' ') text++;
    if (take_word(&text, "echo")) {
        print(text);
        print_char('\n');
    } else if (take_word(&text, "count")) {
        print_numbered("count ", ++count);
    } else if (take_word(&text, "lines")) {
        for (uint32_t number = 1, last = parse_number(text); number <= last; number++) print_numbered("line ", number);
    } else if (take_word(&text, "sleep")) {
        sleep_ms(parse_number(text) * 1000);
    } else if (take_word(&text, "fail")) {
        print("ERR 5 sensor does not answer\n");
    } else if (take_word(&text, "log")) {
        pending_log = text;
    } else if (take_word(&text, "logs")) {
        last_log_ms = uptime_ms();
        log_interval_ms = parse_number(text);
    } else if (take_word(&text, "modbus")) {
        log_interval_ms = 0;
        print("modbus mode\n");
        modbus_serve();
    } else if (take_word(&text, "crash")) {
        print("working\n");
        sleep_ms(50);
        reset();
    } else if (take_word(&text, "reset")) {
        reset();
    } else if (take_word(&text, "fault")) {
        sensor_read(0); /* calls the driver */
    } else if (take_word(&text, "assert")) {
        sensor_select(NO_SUCH_CHANNEL);
    } else if (take_word(&text, "panic")) {
        gain_of(NO_SUCH_RANGE);
    } else if (take_word(&text, "trap")) {
        trap_resets = take_word(&text, "reset");
        calibrate(); /* calls calibrate */
    } else if (take_word(&text, "regs")) {
        __asm__ volatile("svc 0");
    } else if (take_word(&text, "hang")) {
        hang();
    } else if (take_word(&text, "deep")) {
        hang_deep();
    } else if (take_word(&text, "mute")) {
        faults_are_mute = true;
        sensor_read(0); /* calls the mute driver */
    } else if (take_word(&text, "task")) {
        faults_are_mute = true;
        faults_spin = take_word(&text, "spin");
        start_task();
    } else if (take_word(&text, "spill")) {
        spill();
        print("filled\n");
    } else if (take_word(&text, "sum")) {
        print_numbered("sum ", sum_to(parse_number(text))); /* calls the sum */
    } else if (*text) {
        print("ERR 1 unknown command\n");
    }
}

int main(void) {
    print("\nmeter firmware v" VERSION "\n");
    for (;;) {
        print("meter> ");
        print_pending_log();
        read_line();
        run(line);
    }
}
