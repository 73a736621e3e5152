# gdb marks no error as one, so these are its most common.
stage: program
prompt: '^\(gdb\) $'

overflows: false
continuationPrompt: '^ *> *$'
cancelKey: "\x03"

errors:
  - '^(Undefined|Ambiguous) ([\w ]+ )?(command|item)\b'
  - '^(A syntax error in expression|Argument required|Invalid (number|character|cast|register)|Division by zero)'
  - '^No (symbol|source file named|struct type named|line \d+ in|breakpoint number|executable file specified)\b'
  - '^No (stack|registers|frame selected)\.$'
  - '^The program (is not being run|has no registers now)\.$'
  - '^(\S.*)?Cannot access memory at address \w+$'
  - '^(Function ".*" not defined\.|There is no member named |Attempt to take |Left operand of assignment )'
  - '^(Remote (connection closed|communication error)|You can.t do that |"monitor" command not supported)'
  - '^\S+: (No such file or directory|Connection (refused|timed out))\.$'
