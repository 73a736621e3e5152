# Modems and radio modules: ITU-T V.250, 3GPP TS 27.007 and 27.005.
commandForm: '^(AT($|[+&#$%^*!\\]|[A-Z]+\d*($|[\s?=&+;])|D[TP]?[\d*+])|at($|[+&#$%^*!]|[ei]\d?$))'
probe: AT
results: '^((SEND |SET |SHUT |CLOSE )?OK|ERROR|(SEND )?FAIL|busy [ps]\.\.\.|(NORMAL )?POWER(ED)? DOWN|CONNECT( .*)?|NO (CARRIER|DIALTONE|ANSWER)|BUSY|ABORTED|\+CM[ES] ERROR:.*)$'
errors: '^(ERROR|(SEND )?FAIL|busy [ps]\.\.\.|NO (CARRIER|DIALTONE|ANSWER)|BUSY|ABORTED|\+CM[ES] ERROR:.*)$'
# A message's text, or a socket's data.
continuationPrompt: '^> ?$'

# Unsolicited result codes.
logLine:
  - '^(NO (CARRIER|DIALTONE|ANSWER)|BUSY)$'
  - '^(RING|(SMS|Call) Ready|WIFI (CONNECTED|GOT IP|DISCONNECT))$'
  - '^\+(CRING|CMTI|CMT|CDSI|CBM|CGEV|CIEV|CTZ[EV]|QIURC|QIND|UUSO\w+|C(G|E|5G)?REG): '
logCommands:
  - '(?i)\+(C(G|E|5G)?REG|CW[JQ]AP|CMG[RL])'
  # The end of a call is the result only of a command that dials, answers or goes online.
  - '(?i)^AT[^+#$%^*!]*[ADO]|\+CGDATA|\+\w*(OPEN|START)'

banner: '^((APP )?RDY|ready|\^SYSSTART)$'
bannerCommands: '(?i)\+(CMG[RL]|\w*(RD|READ|RECV\w*|RXGET))\b'
rebootCommand: AT+CFUN=1,1
resetCommands: '(?i)^AT\+(CFUN=\d+,1|RST|CRESET)'
