/* A Modbus RTU server at address 1, with functions 3 (read registers) and 6 (write one). */
#pragma once

/* Returns when register 0x00ff is written. */
void modbus_serve(void);
