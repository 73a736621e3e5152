# Zephyr: kernel/fatal.c, and each architecture's fault.c or fatal.c. MCUboot's main.c.
words: ['ASSERTION FAIL', 'FAULT **', 'ABORT **', 'r0/a1', 'FATAL EXCEPTION', 'ZEPHYR FATAL', 'bootable image',
  'slot is not valid']

crashes:
  - pattern: mcu_fault
    severity: fatal
    registers_first: true
    headings:
      - {kind: zephyr, unsure: true, line: '^ASSERTION FAIL (?:\[(?<message>.*)\] )?@ {place}'}
      - {kind: zephyr, step: 1, line: '\*{5} HARD FAULT \*{5}'}
      - {kind: zephyr, step: 2, line: '\*{5} (?:(?:MPU|BUS|USAGE|SECURE) FAULT|[A-Z ]+ ABORT) \*{5}'}
      - {kind: zephyr, step: 2, unsure: true, line: '^\*\* FATAL EXCEPTION$'}
      - {kind: zephyr, step: 3, unsure: true, preamble: true, line: 'r0/a1: +0x'}
      - {kind: zephyr, step: 4, line: '>>> ZEPHYR FATAL ERROR \d+'}
    facts:
      - 'Current thread: 0x{hex} \((?:unknown|(?<task>[^()]+))\)'
      - 'Faulting instruction address = 0x(?<pc>{hex})'
      - '(?:BFAR|MMFAR) Address: 0x(?<fault_address>{hex})'
      - '^mcause: (?<mcause>\d+), '
      - 'Exception cause .* \((?<mcause>\d+)\)'
      - 'EXCCAUSE (?<exccause>\d+) \('
      - '(?<message>(?:Precise|Imprecise) data bus error|(?:Data|Instruction) Access Violation|Division by zero|Unaligned memory access|Illegal use of the EPSR|Attempt to execute undefined instruction|Stack overflow \(.*)$'
    frames:
      - '0x(?<address>[0-9a-f]{8}):0x[0-9a-f]{8}'
      - '\b\d+: (?:[fs]p: \w+ (?:ra|lr): )?(?:0x)?(?<address>[0-9a-f]{8,16})(?: \[(?<function>\w+)\+0x(?<offset>{hex})\]| \(0x{hex}\))?$'
    end: '(?:Halting|Resetting) system'
    # ztest_error_hook.c
    on_purpose: '^(?:[Ff]atal|Assert) error expected as part of test case'

failures:
  - kind: no_image
    sure: '(?:Unable to find bootable image|found none of bootable images)'
    clues: 'Image in the primary slot is not valid'
