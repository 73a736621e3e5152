# Modems and radio modules: ITU-T V.250, 3GPP TS 27.007 and 27.005.
commandForm: '^(AT($|[+&#$%^*!\\]|[A-Z]+\d*($|[\s?=&+;])|D[TP]?[\d*+])|at($|[+&#$%^*!]|[ei]\d?$))'
probe: AT
results: '^((SEND |SET )?OK|ERROR|(SEND )?FAIL|busy [ps]\.\.\.|(NORMAL )?POWER(ED)? DOWN|CONNECT( .*)?|NO (CARRIER|DIALTONE|ANSWER)|BUSY|ABORTED|\+CM[ES] ERROR:.*)$'
errors: '^(ERROR|(SEND )?FAIL|busy [ps]\.\.\.|NO (CARRIER|DIALTONE|ANSWER)|BUSY|ABORTED|\+CM[ES] ERROR:.*)$'
# A message's text, or a socket's data.
continuationPrompt: '^> ?$'

# Unsolicited result codes.
logLine:
  - '^(RING|(SMS|Call) Ready|WIFI (CONNECTED|GOT IP|DISCONNECT))$'
  - '^\+(CRING|CMTI|CMT|CDSI|CBM|CGEV|CIEV|CTZ[EV]|QIURC|QIND|UUSO\w+|C(G|E|5G)?REG): '
logCommands: '(?i)\+(C(G|E|5G)?REG|CW[JQ]AP)'

banner: '^((APP )?RDY|ready|\^SYSSTART)$'
rebootCommand: AT+CFUN=1,1
resetCommands: '(?i)^AT\+(CFUN=\d+,1|RST|CRESET)'
