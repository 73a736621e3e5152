# GRUB 2's command line: grub-core/normal.
stage: bootloader
prompt: '^grub( rescue)?> $'
editorEcho: '^(\x1b\[\d+;\d+H ?)+$'

overflows: false
asciiOnly: true
basicEditor: true
continuationPrompt: '^> $'
cancelKey: "\e"
# Its lexer takes a line that never came for a failed allocation.
cancelAnswer: '^(> )?error: out of memory'

errors: '^error: '
exitCodeCommand: echo $? $? $?

banner:
  - '^Welcome to GRUB!'
  - '^\s*GNU GRUB +version \d'
# The second is the heading of each menu too.
bannerCommands: '^([\x03\x1b\rce]$|\s*(normal|configfile|source)\b)'
rebootCommand: reboot
resetCommands: '^\s*(reboot|exit|halt)\b'
