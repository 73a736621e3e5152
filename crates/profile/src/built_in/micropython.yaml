# MicroPython's REPL: shared/runtime/pyexec.c and shared/readline.
language: python
commands: micropython
sharedPrompt: '^>>> $'
signs: '^(MicroPython \S+ on |implementation: micropython$)'
question: print('implementation:', __import__('sys').implementation.name)
probe: "\x03"

overflows: false
asciiOnly: true
cancelKey: "\x03"

errors: 'Traceback \(most recent call last\):$'

# The Unix port's banner names no chip, and begins no boot.
banner:
  - '^MicroPython \S+ on [\d-]+; .+ with '
  - '^(MPY: )?soft reboot$'
# Ctrl-B prints it too.
bannerCommands: '\x02'
rebootCommand: import machine; machine.reset()
resetCommands: '\b(reset|soft_reset|deepsleep|bootloader|exit)\(|\braise SystemExit\b'
