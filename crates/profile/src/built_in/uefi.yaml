# The UEFI shell: EDK II's ShellPkg.
stage: preboot
prompt: '^(Shell|(?i:fs|blk)\d+:\\[^<>|]*)> $'
editorEcho: '^(\x1b\[\d\d+;\d\d+H)+$'

overflows: false
asciiOnly: true
basicEditor: true
# DEL deletes forwards.
eraseKey: "\b"

errors:
  - '^''.*'' is not recognized as an internal or external command'
  - '^(Command Error Status: |\w+: (Unknown flag|Too (few|many) arguments|Invalid argument))'
exitCodeCommand: echo %lasterror% %lasterror% %lasterror%
# `echo`, `stall` and the commands of scripts leave it as it was.
exitCodeReset: ver -s

banner:
  - '^UEFI firmware \(version'
  - '^UEFI Interactive Shell v\d'
bannerCommands: '(?i)^\s*(shell|type)\b'
rebootCommand: reset
resetCommands: '(?i)^\s*reset\b'
