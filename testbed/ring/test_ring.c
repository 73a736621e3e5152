/* Runs the ring's tests at start, reports them in Unity's format, and then idles in silence. */
#include "board.h"
#include "print.h"
#include "ring.h"

#define RUN(test) run(test, #test, __LINE__)
#define EXPECT(expected, actual) \
    if (!expect(expected, actual, __LINE__)) return

static const char *test_name;
static uint32_t tests, failures;

static void print_result(uint32_t line, const char *result) {
    print(__FILE__ ":");
    print_number(line);
    print_char(':');
    print(test_name);
    print(result);
}

static bool expect(uint32_t expected, uint32_t actual, uint32_t line) {
    if (expected == actual) return true;
    failures++;
    print_result(line, ":FAIL: Expected ");
    print_number(expected);
    print_numbered(" Was ", actual);
    return false;
}

static void run(void (*test)(struct ring *), const char *name, uint32_t line) {
    uint32_t earlier_failures = failures;
    tests++;
    test_name = name;
    test(&(struct ring){0});
    if (failures == earlier_failures) print_result(line, ":PASS\n");
}

static void test_starts_empty(struct ring *ring) { EXPECT(0, ring_count(ring)); }

static void test_keeps_order(struct ring *ring) {
    ring_put(ring, 1);
    ring_put(ring, 2);
    EXPECT(1, ring_get(ring));
    EXPECT(2, ring_get(ring));
}

static void test_clears(struct ring *ring) {
    ring_put(ring, 1);
    ring_clear(ring);
    EXPECT(0, ring_count(ring));
}

static void test_fills_up(struct ring *ring) {
    for (uint8_t byte = 0; byte <= RING_CAPACITY; byte++) ring_put(ring, byte);
    EXPECT(RING_CAPACITY, ring_count(ring)); /* fails here */
}

void on_tick(void) {}

int main(void) {
    print("\nring firmware " BUILD_ID "\n");
    RUN(test_starts_empty);
    RUN(test_keeps_order);
    RUN(test_clears);
    RUN(test_fills_up);
    print("\n-----------------------\n");
    print_number(tests);
    print(" Tests ");
    print_number(failures);
    print(" Failures 0 Ignored \n");
    print(failures ? "FAIL\n" : "OK\n");
    halt();
}
