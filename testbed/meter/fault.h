/* The exception handlers that report registers. */
#pragma once

#include <stdbool.h>

/* Otherwise a trap halts. */
extern volatile bool trap_resets;
/* A hard fault then halts without a word. */
extern volatile bool faults_are_mute;
/* The same, but in a busy loop and not asleep. */
extern volatile bool faults_spin;

void hard_fault_handler(void);
void usage_fault_handler(void);
/* Prints the registers as a trap does, and returns. */
void svc_handler(void);
