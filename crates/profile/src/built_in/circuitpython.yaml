# CircuitPython's REPL, which is MicroPython's behind a supervisor: main.c.
language: python
commands: micropython
sharedPrompt: '^>>> $'
# It prints its version whenever the REPL is entered, so that line begins no boot.
signs: '^(Adafruit CircuitPython \S+ on |implementation: circuitpython$)'
question: print('implementation:', __import__('sys').implementation.name)
probe: "\x03"
activate: '^Press any key to enter the REPL\.'

overflows: false
cancelKey: "\x03"

errors: 'Traceback \(most recent call last\):$'

banner:
  - '^soft reboot$'
  - '^Auto-reload is (on|off)\.'
rebootCommand: import microcontroller; microcontroller.reset()
resetCommands: '\b(reset|reload|exit)\(|\braise SystemExit\b'
