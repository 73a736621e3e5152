# Routers' and switches' command lines, in the styles of Cisco, Juniper, Huawei and MikroTik.
stage: cli
prompt:
  - '^[A-Za-z][\w.-]*\(config[\w-]*\)# ?$'
  - '^\[[\w.-]+@[\w .-]+\] (/[\w /-]*)?> $'
sharedPrompt:
  - '^<[A-Za-z][\w.-]*>$'
  - '^[A-Za-z][\w.-]*(\([\w-]+\))?[#>] ?$'
  - '^[\w.-]+@[\w.-]+[#>] $'
  - '^\[[~*]?[A-Za-z][\w./-]*\]$'
signs:
  - '^% ?(Invalid|Unknown|Unrecognized|Incomplete|Ambiguous) (input|command)'
  - '^(Cisco IOS|Hello, this is FRRouting|--- JUNOS |unknown command\.$|Error: Unrecognized command found)'
activate: '^Press RETURN to get started'
probe: "!\r"

# It asks for help at once.
hotKeys: '?'
basicEditor: true
overflows: false
# Cisco's log lines have their newline in front, so what is typed next follows on their row.
redrawKey: "\f"

logLine:
  - '^(\d+: )?[*.]?[JFMASOND][a-z]{2} +\d+ \d\d:\d\d:[\d.]+( \w+)?: '
  - '^(\d+: )?([\d:.]{8,}: )?%[A-Z\d_]+-\d-[A-Z\d_]+: '
logCommands: '^\s*(do )?(sh\w*|dis\w*) +log'

errors:
  - '^% ?(Invalid|Unknown|Unrecognized|Incomplete|Ambiguous|Bad|Error|Command incomplete|Parse error|There is no matched)\b'
  - '^(syntax error|unknown command|error: |Error: |bad command name|expected end of command|failure: )'
  - '^(Command authorization failed|Invalid input: |Invalid command: )'

banner: '^(System Bootstrap, Version|RouterBOOT booter)'
bannerCommands: '^\s*(do )?(sh|more)'
rebootCommand: reload
rebootQuestion: '^Proceed with reload\? \[confirm\] ?$'
resetCommands: '^\s*(reload|reboot|request system reboot|/system reboot)\b'
