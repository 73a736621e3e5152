#include "modbus.h"

#include "board.h"

enum { ADDRESS = 1, REQUEST_SIZE = 8, REGISTERS = 8, EXIT_REGISTER = 0xff };
enum { READ_REGISTERS = 3, WRITE_REGISTER = 6, EXCEPTION = 0x80, ILLEGAL_FUNCTION = 1, ILLEGAL_ADDRESS = 2 };
/* The standard's 3.5 characters would cut frames apart on a busy host. */
enum { FRAME_GAP_MS = 250 };

/* The later values hold the bytes that a text console would mangle. */
static uint16_t registers[REGISTERS] = {230, 50, 0x0d0a, 0x1b5b, 0x00ff, 0x1113};

static uint16_t crc16(const uint8_t *bytes, unsigned size) {
    uint16_t crc = 0xffff;
    while (size--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xa001 : crc >> 1;
    }
    return crc;
}

static void send(const uint8_t *frame, unsigned size) {
    uint16_t crc = crc16(frame, size);
    for (unsigned i = 0; i < size; i++) uart_write(frame[i]);
    uart_write((uint8_t)crc);
    uart_write((uint8_t)(crc >> 8));
}

static void receive(uint8_t *request) {
    uint32_t last = uptime_ms();
    for (unsigned size = 0; size < REQUEST_SIZE;) {
        int byte = uart_read();
        if (byte == NO_BYTE) continue;
        if (uptime_ms() - last > FRAME_GAP_MS) size = 0;
        last = uptime_ms();
        request[size++] = (uint8_t)byte;
    }
}

static void send_registers(unsigned first, unsigned count) {
    uint8_t reply[3 + 2 * REGISTERS];
    unsigned size = 0;
    reply[size++] = ADDRESS;
    reply[size++] = READ_REGISTERS;
    reply[size++] = (uint8_t)(2 * count);
    for (unsigned i = first; i < first + count; i++) {
        reply[size++] = (uint8_t)(registers[i] >> 8);
        reply[size++] = (uint8_t)registers[i];
    }
    send(reply, size);
}

void modbus_serve(void) {
    for (;;) {
        uint8_t request[REQUEST_SIZE];
        receive(request);
        /* The CRC of a frame that ends in its own CRC is zero. */
        if (request[0] != ADDRESS || crc16(request, REQUEST_SIZE) != 0) continue;

        uint8_t function = request[1];
        unsigned index = request[2] << 8 | request[3], value = request[4] << 8 | request[5];
        if (function == READ_REGISTERS && value > 0 && index + value <= REGISTERS) {
            send_registers(index, value);
        } else if (function == WRITE_REGISTER && (index < REGISTERS || index == EXIT_REGISTER)) {
            send(request, REQUEST_SIZE - 2);
            if (index == EXIT_REGISTER) return;
            registers[index] = (uint16_t)value;
        } else {
            bool is_known = function == READ_REGISTERS || function == WRITE_REGISTER;
            uint8_t reply[] = {ADDRESS, function | EXCEPTION, is_known ? ILLEGAL_ADDRESS : ILLEGAL_FUNCTION};
            send(reply, sizeof reply);
        }
    }
}
