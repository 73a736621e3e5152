# barebox: common/hush.c and lib/readline.c.
dialect: uboot
commands: barebox
prompt: '^barebox(@.*)?:/\S* $'
signs: '^barebox 20\d\d\.\d\d'

errors: '^\S+: (Command not found|No such file or directory)$'

rebootCommand: reset
