# SQLite's shell.
stage: program
prompt: '^sqlite> $'

overflows: false
continuationPrompt: '\.\.\.> $'

errors: '^(Parse error|Runtime error|Error)\b.*: '
