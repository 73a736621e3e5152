/* Bugs that say little or nothing on the console, so that only a debugger can explain them. */
#pragma once

#include <stdint.h>

void hang(void);
void hang_deep(void);
void start_task(void);
void spill(void);
uint32_t sum_to(uint32_t last);
