# In the manner of a config for embedded-mcp-toolkit, with the keys of both its versions.
default: board-b
execTimeout:
  residentCommands: [logread]
  samplingTimeoutMs: 8000
  fallbackTimeoutMs: 200000
devices:
  board-b:
    promptPattern: '\]# $'
    residentCommands: []
    samplingTimeoutMs: 5000
    fallbackTimeoutMs: 60000
    adb:
      serialNo: "sn_none"
    ssh:
      host: "board-b.invalid"
      port: 2222
      username: "admin"
      password: 012345
      keyProvider:
        keyProvider:
        mode: file
        challengeFilePath: ./exchange/challenge.txt
        keyFilePath: ./exchange/password_input.txt
        pollInterval: 250
        timeout: 60000
    serial:
      port: "COM3" # 调试串口
      baudRate: 1500000
      dataBits: 7
      stopBits: 1.5
      parity: even
      lineEnding: "\r\n"
      loginUsername: root
      loginPassword: 1e3
      uboot:
        autobootPrompts:
          - 'Press\s+SPACE'
        prompt: 'soc> $'
        verifyEnvKeys: [baudrate, bootdelay]
  board-a:
    execTimeout:
    ssh:
      host: none
      port: 22
    serial:
      port: none
  spare:
