# Zephyr's shell: subsys/shell and subsys/logging.
prompt: '^(uart|rtt|ipc|shell):~\$ ?$'
sharedPrompt: '^[\w.-]+:~\$ $'
signs: '^\[\d\d:\d\d:\d\d\.\d{3},\d{3}\] <(err|wrn|inf|dbg)> '

# It ignores what does not fit, and does not echo it. A minimal build holds 127 characters.
overflows: false
lineLimitWithoutEcho: 127
asciiOnly: true
basicEditor: true

logLine:
  - '\[[\d:.,TZ -]{8,28}\] <(err|wrn|inf|dbg)> '
  - '^<(err|wrn|inf|dbg)> '
  - '^--- \d+ messages dropped ---'
redrawsPrompt: true

errors:
  # The colour of `shell_error`.
  - '\x1b\[1;31m'
  - '^\S+: (command not found|wrong parameter count|unknown parameter: .*)$'
  - '^(Please specify a subcommand\.|not terminated: .|Too many arguments in the command\.)'
exitCodeCommand: retval

banner: '\*{3,5} Booting (Zephyr|nRF)'
# The banner goes through the log, which is printed only once the shell has prompted.
beforeFirstPrompt: '\x1b\[m(\r\n)+$'
bannerCommands: '^\s*fs\s+(cat|read)\b'
rebootCommand: kernel reboot cold
resetCommands: '^\s*kernel\s+reboot\b'
