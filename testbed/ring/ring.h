/* A queue of bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { RING_CAPACITY = 4, RING_EMPTY = -1 };

struct ring {
    uint8_t bytes[RING_CAPACITY];
    uint32_t written, read;
};

uint32_t ring_count(const struct ring *ring);
/* False if it is full. */
bool ring_put(struct ring *ring, uint8_t byte);
/* The oldest byte, or RING_EMPTY. */
int ring_get(struct ring *ring);
void ring_clear(struct ring *ring);
