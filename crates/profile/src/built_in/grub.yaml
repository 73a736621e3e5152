# GRUB 2's command line: grub-core/normal.
stage: bootloader
prompt: '^grub( rescue)?> $'
editorEcho: '^(\x1b\[\d+;\d+H ?)+$'

overflows: false
asciiOnly: true
basicEditor: true
continuationPrompt: '^> $'
cancelKey: "\e"

errors: '^error: '
exitCodeCommand: echo $? $? $?

# Its heading is no banner, since it is drawn again for each menu and command line.
signs: '^\s*GNU GRUB +version \d'
banner: '^Welcome to GRUB!'
rebootCommand: reboot
resetCommands: '^\s*(reboot|exit|halt)\b'
