//! Our own prompts.

use boardhand_toolset::{Blank, Template};

/// For the native tools.
pub const WORKFLOWS: &[Template] = &[
    Template {
        name: "telnet-login",
        description: "Log in to a device over telnet, and confirm that its shell answers.",
        blanks: &[
            Blank::required("host", "A name or address, with :port unless that is 23."),
            Blank::optional("user", "The account.", "the account that I name when you ask"),
        ],
        text: "\
Log in to {host} over telnet, as {user}.

1. If board_list shows a board with this telnet link, call board_enter on that link: it logs in by itself. Go on at step 5.
2. Otherwise call console_open with the target telnet://{host}, and console_wait with the pattern (?i)(login|username):
3. Give console_send the account as `text`, with `enter`, and with `wait_for` set to (?i)password:|[#$>] ?$
4. If it asks for a password, ask me for it, and send it as `secret` so that it stays out of the log. Try once: if the \
login is refused, stop and tell me, since accounts get locked.
5. Run `uname -a` with console_run, or `show version` if the prompt is a vendor's CLI.

Tell me the session's name, who is logged in, and what the device is. Leave the session open.",
    },
    Template {
        name: "serial-version-check",
        description: "Read a router's or switch's model and firmware version over its serial console.",
        blanks: &[
            Blank::optional("port", "A board's name, or a port such as COM3.", "the port that I choose from board_list"),
            Blank::optional("baud", "The console's rate. Default 9600.", "9600"),
        ],
        text: "\
Find the model and firmware version of the network device on {port}. Change nothing on it.

1. Call console_open. A board's name is enough; for a port the target is serial://PORT?baud={baud}
2. Press Enter once with console_send, and look at the answer. If it is not text, console_control can set another `baud`.
3. At a login, use board_enter if the board is configured. Otherwise ask me, and send the password as `secret`, once.
4. Run `show version` with console_run. Some vendors call it `display version`, and a Linux shell has \
`cat /etc/os-release`. If the prompt is not recognised, close the session and open it again with `prompt`.
5. Log out if you logged in, and free the port with console_close.

Report the model, version, serial number and uptime, and quote the lines that they come from.",
    },
    Template {
        name: "try-web-service",
        description: "Build a web service in a shell, start it, send it requests and stop it.",
        blanks: &[
            Blank::optional("folder", "Where its source is.", "the working directory"),
            Blank::optional("url", "What to request.", "the address that it prints"),
        ],
        text: "\
Build the web service in {folder}, and try it at {url}.

1. Call console_open with the target shell and that folder as `cwd`. If that is refused, tell me the setting that the \
refusal names.
2. Learn from the project's files how it is built and started. Build it with console_run; while the status is running, \
follow it with console_wait. Stop here if the exit code is not 0, and show me the first error.
3. Start it in the foreground with console_run and a short `timeout_ms`. Unless it has already said that it listens, \
give console_wait a `pattern` for that line.
4. Open a second shell, and make requests there with `curl -sS -i`: one that should work, and one that should fail.
5. See what the service logged meanwhile, with console_read on the first session.
6. Stop it with console_control interrupt, and close both sessions.

Report each request with its status, and anything in the log that looks wrong.",
    },
    Template {
        name: "repl-debug",
        description: "Track a fault down in a REPL or debugger, such as GHCi, pdb or gdb.",
        blanks: &[
            Blank::required("problem", "What goes wrong, and where."),
            Blank::optional("command", "What starts the REPL. Default ghci.", "ghci"),
        ],
        text: "\
Use `{command}` to find the cause of this: {problem}

1. Call console_open with the target pty, and the program and its arguments as the list `command`. The prompts of GHCi, \
Python, pdb and gdb are recognised; give any other as `prompt`. GHCi's changes at a breakpoint, so for it give `ghci> $`.
2. Evaluate with console_run: a whole script at Python, and one line at a time elsewhere. A REPL has no exit codes, so read each answer for errors.
3. Load the code, and reproduce the fault with the smallest input that shows it.
4. Stop where you suspect it, and compare the values there with what they should be. In GHCi that takes :break, :trace, \
:show bindings, :step and :history; :force shows a value that has not been evaluated.
5. End an evaluation that hangs with console_control interrupt.
6. After an edit, load the code again (:reload in GHCi), and repeat the input that failed. Then call console_close.

Report the cause, the evidence for it, and the fix.",
    },
    Template {
        name: "triage-crash",
        description: "Find out why a board crashed, hung or reset, before the evidence is lost.",
        blanks: &[Blank::optional("board", "A board or session.", "the default board")],
        text: "\
Find out why {board} crashed. Don't reset it or cut its power until I agree, as that destroys evidence.

1. Take the alerts with board_events. The first fault matters most; later ones often follow from it.
2. Call board_boots for the stages, faults and cause of the boot that failed. If an earlier one went well, compare them with \
`against`.
3. Read what led up to the fault: console_read from a little before the alert's cursor, with `timestamps`. Keep the \
whole log with `save_to`.
4. If a shell still answers, run `dmesg` and `cat /proc/meminfo`; after a reboot, look in /sys/fs/pstore. If the board \
is silent, console_control sysrq with w lists its blocked tasks, and a debugger, if it has one, says where it is.
5. Find the innermost frames that are this project's code, and read that code. If they are bare addresses, tell me that \
the board's `elf` setting would resolve them.

Report the kind of fault, the task and function, what came just before, the likely cause and how to confirm it. Keep \
what the log shows apart from what you infer. Then offer to recover the board, with board_power or board_enter.",
    },
];
