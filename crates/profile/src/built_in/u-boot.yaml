# U-Boot: common/cli*.c. A vendor's prompt is known by the banner, or by the answer to `version`.
dialect: uboot
commands: uboot
prompt: '^(=>|(?i:u-?boot)( ?[>#]|=>)|Marvell>>|STM32MP>|Zynq(MP)?>|hisilicon #) ?$'
signs: '^U-Boot (20\d\d\.\d\d|1\.\d\.\d)'

# These count only in a build without `$?`.
errors: '^(Unknown command ''|Usage:$|## Error|ERROR: |\*\* .* \*\*$)'

rebootCommand: reset
