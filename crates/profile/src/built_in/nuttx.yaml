# NuttX's NSH: apps/nshlib and apps/system/readline.
prompt: '^nsh> ?$'
editorEcho: '^\x08\x1b\[K$'

# It runs a full buffer with no Enter. The usual 80 bytes hold the line, its newline and a NUL.
lineLimit: 78
overflows: true
basicEditor: true

# A build without CONFIG_SYSLOG_TIMESTAMP gives its log lines no form.
logLine:
  - '\[ *\d+\.\d{3}(\d{3})?\] '
  - '\[\d\d/\d\d/\d\d \d\d:\d\d:\d\d(\.\d+)?\] '
  - '^\[ *(EMERG|ALERT|CRIT|ERROR|WARN|NOTICE|INFO|DEBUG)\] '
logCommands: '^\s*dmesg\b|/dev/kmsg'

errors: '^nsh: '
exitCodeCommand: echo $? $? $?
# Any command before `then` or `do` ends the block, and what it guards then runs.
openCommands: '(^|;|\b(then|else|do))\s*(if|while|until)\s[^;]*;?\s*$'

banner: '^NuttShell \(NSH\)'
bannerCommands: '^\s*(nsh|sh|cat|dmesg)\b'
rebootCommand: reboot
resetCommands: '^\s*(reboot|poweroff|boot)\b'
