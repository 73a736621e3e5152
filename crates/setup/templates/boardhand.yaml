# The boards that boardhand drives. Edits apply from the next call.
# `boardhand config` shows what is in force, and `boardhand list` this machine's ports.
# After changing `allow`, a command, or an {env:} or {file:} secret, run `boardhand trust` here.

default: board-example

devices:
  board-example:
    serial:
      port: none # /dev/ttyUSB0, COM3, usb://0403:6001 or rfc2217://server.invalid:2217
      baudRate: 115200
      # loginUsername: root
      # loginPassword: {env: BOARD_LOGIN_PASSWORD} # or {file: PATH}, or the password itself

      # For a locked shell: its challenge goes to the first file, and you put the key in the second.
      # keyProvider: {mode: file, challengeFilePath: challenge.txt, keyFilePath: password_input.txt}

    # ssh: {host: board.invalid, username: root, password: {env: BOARD_LOGIN_PASSWORD}}
    # adb: {serialNo: auto}

    # Capture from the moment that the server starts, so that no boot or crash is missed.
    # autoOpen: true

    # Commands for board_power and board_flash. No shell runs them.
    # power: {cycle: [uhubctl, -l, '1-1', -a, cycle]}
    # flash: {app: {command: [esptool, --port, '{port}', write_flash, '0x10000', '{image}']}}

    # Files with symbols, which turn a crash's addresses into source lines.
    # elf: [build/vmlinux]

    # A GDB server, for debug_inspect and debug_run. Linux programs need only `debug: {}`.
    # debug: {server: [openocd, -f, board/st_nucleo_f4.cfg], connect: 'tcp://127.0.0.1:3333'}

# An agent may use serial ports, these boards, private addresses and files below this folder.
# To let it run programs on this machine too, give `local` a list of them, or true.
# allow: {local: [gdb], paths: [../images]}
