# RT-Thread's msh: components/finsh, rtdbg.h and components/utilities/ulog.
prompt: '^msh \S*?> ?$'

# It echoes everything, but the 80th character empties its buffer.
lineLimit: 79
overflows: true
wordLimit: 10
basicEditor: true

logLine:
  - '\[[DIWE]/[\w.-]+\] '
  - '(\[\d+\]|\d\d-\d\d \d\d:\d\d:\d\d(\.\d{3})?) [ADIWE]/[\w.-]+( [\w.-]+)?: '
  - '^[ADIWE]/[\w.-]+( [\w.-]+)?: '

errors:
  - '^\S+: command (not found\.|failed)'
  - '^Too many args ! '

banner: '^- RT - +Thread (Operating System|Nano|Smart)'
bannerCommands: '^\s*cat\b'
rebootCommand: reboot
resetCommands: '^\s*(reboot|reset)\b'
