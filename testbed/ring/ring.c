#include "ring.h"

uint32_t ring_count(const struct ring *ring) { return ring->written - ring->read; }

bool ring_put(struct ring *ring, uint8_t byte) {
    if (ring_count(ring) == RING_CAPACITY) return false;
    ring->bytes[ring->written++ % RING_CAPACITY] = byte;
    return true;
}

int ring_get(struct ring *ring) {
    if (ring_count(ring) == 0) return RING_EMPTY;
    return ring->bytes[ring->read++ % RING_CAPACITY];
}

void ring_clear(struct ring *ring) {
    ring->read = ring->written; /* clears here */
}
