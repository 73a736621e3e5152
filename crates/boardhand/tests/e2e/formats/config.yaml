default: cam
logBytes: 1048576
record: true
recordBytes: 16777216
allow: {local: [gdb], hosts: [lab.invalid, 192.0.2.0/24], listen: [192.0.2.1], buses: read}
labgrid: {coordinator: 'farm.invalid:20408'}
tools: {board_flash: {enabled: false}}
devices:
  cam:
    autoOpen: false
    record: false
    promptPattern: 'cam> $'
    vendorCli: {prompt: 'cli> $', shellCommand: sh}
    rebootCommand: reboot -f
    serial:
      port: 'usb://0403:6001/A1'
      baudRate: 1500000
      dataBits: 7
      stopBits: 2
      parity: even
      flowControl: hardware
      dtr: false
      rts: true
      echo: false
      probe: false
      kernelLines: inline
      encoding: gbk
      lineEnding: crlf
      dialect: posix
      loginUsername: root
      loginPassword: {env: CAM_PASSWORD}
      keyProvider: {mode: command, command: [fetch-key, --site, lab]}
      uboot: {prompt: 'cam# $', autobootPrompts: [Booting in], stopKey: esc, verifyEnvKeys: [ethaddr], bootCommand: run net}
    ssh: {host: cam.invalid, port: 2222, username: admin, password: secret, acceptChangedHostKey: true, jump: 'me@gate.invalid:22'}
    telnet: {host: cam.invalid, port: 2323}
    adb: {serialNo: sn_1234}
    psh: {profile: custom, lockedPrompt: '^restricted> *$', unlockSequence: 'service=>Response:||=>Service mode'}
    power: {off: [relay, 'off'], on: [relay, 'on'], reset: {lines: 'rts=1, 100ms, rts=0'}, offMs: 500, timeoutMs: 9000}
    flash:
      app: {command: [esptool, --port, '{port}', '{image}'], timeoutMs: 90000, releasePort: false, reset: true}
  mcu:
    serial: {port: 'rfc2217://rack.invalid:7001', dialect: prompt, prompt: 'uart:~\$ $'}
