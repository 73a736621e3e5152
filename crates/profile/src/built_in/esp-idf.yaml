# ESP-IDF's console: components/console and components/log. The ROM's `rst:` line begins its boots.
prompt: '^esp(32\w*)?> ?$'
signs: '^I \(\d+\) (app_init|cpu_start|main_task): '
editorEcho: '^\x08 \x7f$'

# With no terminal it runs a full buffer with no Enter, and only Ctrl-H erases.
lineLimit: 254
wordLimit: 31
asciiOnly: true
basicEditor: true
eraseKey: "\b"
# With one, it takes keys that are less than 30 ms apart for pasted text.
keyPauseMs: 50
asksCursor: true

logLine: '[EWIDV] \((\d+|\d\d:\d\d:\d\d\.\d{3})\) [\w. /-]+:'

errors: '^(Unrecognized command$|Command returned non-zero error code: |Internal error: )'

rebootCommand: restart
resetCommands: '^\s*(restart|deep_sleep)\b'
