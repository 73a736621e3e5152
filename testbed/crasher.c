/* A Linux program to debug. Its commands are listed at `crasher` in src/crasher.rs.
 * Tests find its lines by their comments, so keep those unique. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROUND_US = 20000, USAGE = 2 };

struct record {
    int length, checksum;
};

/* Only the main thread counts, so that there is no race. */
volatile unsigned long rounds;

static int parse_record(const char *name, int length) {
    struct record *record = NULL;
    int checksum = 42;
    record->checksum = checksum; /* crashes here */
    return name[0] + length;
}

static int crash(const char *word) {
    printf("starting %s\n", word);
    fflush(stdout);
    fputs("about to parse\n", stderr);
    return parse_record(word, (int)strlen(word)); /* calls the parser */
}

static void check_count(int count) {
    assert(count > 0); /* asserts here */
}

static void wait_a_round(void) {
    usleep(ROUND_US); /* waits here */
}

static void *work(void *unused) {
    for (;;) wait_a_round();
    return unused;
}

static void wait_for_trigger(void) {
    pthread_t worker;
    if (pthread_create(&worker, NULL, work, NULL) || pthread_setname_np(worker, "worker")) exit(EXIT_FAILURE);
    while (access("/tmp/crash-now", F_OK) != 0) {
        wait_a_round();
        rounds++; /* counts here */
    }
}

static int run_library(int argc, char **argv) {
    int (*its_main)(int, char **) = dlsym(dlopen(argv[0], RTLD_NOW), "main");
    return its_main(argc, argv);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "crash") == 0) return crash(argv[2]);
    if (argc == 3 && strcmp(argv[1], "exit") == 0) return atoi(argv[2]);
    if (argc > 3 && strcmp(argv[1], "load") == 0) return run_library(argc - 2, argv + 2);
    if (argc == 2 && strcmp(argv[1], "fork") == 0) return fork() == 0 ? crash("child") : EXIT_SUCCESS;
    if (argc == 2 && strcmp(argv[1], "abort") == 0) check_count(0);
    if (argc == 2 && strcmp(argv[1], "wait") == 0) {
        wait_for_trigger();
        return crash("now");
    }
    fputs("usage: crasher crash WORD | abort | wait | exit N | fork | load LIBRARY ARGUMENT...\n", stderr);
    return USAGE;
}
