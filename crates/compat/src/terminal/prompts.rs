//! The set's prompts, under the names that its users know.

use boardhand_toolset::{Blank, Template};

pub const ALL: &[Template] = &[
    Template {
        name: "terminal-usage-guide",
        description: "How to work with the terminal tools.",
        blanks: &[],
        text: "\
Use the terminal tools like this.

1. create_terminal starts a shell, and gives the id that the other tools take. Its folder, variables and programs last \
between calls, until kill_terminal or until this server stops.
2. write_terminal types a command and presses Enter. It does not wait.
3. wait_for_output returns when the command has ended or asks for input. If it times out, the command goes on.
4. read_terminal gives the output, and under Status the exit code. Pass its Next Read Cursor as `since` to get only what \
is new. For a long log, see get_terminal_stats first, and read with the mode tail or head-tail.

Write one whole command at a time, since only such a command gets an exit code. Give a server a terminal of its own, and \
stop it with the input \\u0003, which is Ctrl-C. list_terminals finds an id again.",
    },
    Template {
        name: "terminal-troubleshooting",
        description: "Find out why a terminal does not behave.",
        blanks: &[Blank::required("issue", "What goes wrong.")],
        text: "\
A terminal gives me this trouble: {issue}

Call list_terminals, then read_terminal with the mode tail, and go by what they show before you type anything.

- It is not listed: it was killed, it was idle for too long, or this server has restarted. Create another.
- Terminated: its shell has exited. The last lines and the exit code say why.
- Running: the command has not ended. Use wait_for_output, or send \\u0003 to stop it.
- Waiting For Input: answer the prompt. A lone > is a shell that wants a closing quote; \\u0003 leaves it.
- The command stands after the prompt and nothing ran: send empty input, which presses Enter.
- A program is not found: an `env` given to create_terminal replaces all variables, PATH too.
- Output is missing: look for Truncated and Has More, and read again from the cursor named in the gap.

Tell me the cause and what you did about it.",
    },
    Template {
        name: "codex-tui-best-practices",
        description: "How to drive Codex, or any other interactive program that draws its screen.",
        blanks: &[Blank::optional("terminalId", "The terminal that it runs in.", "(see list_terminals)")],
        text: "\
Drive the interactive program in terminal {terminalId} like this.

1. Give it room with resize_terminal, such as 160 by 50.
2. Type a message with write_terminal and `appendNewline` false. Press Enter in a second call, with empty input: many \
such programs take an Enter that comes with the text for part of a paste.
3. Call wait_for_output with a `stableTime` of a second or two. The program itself keeps running, so a timeout is no fault.
4. Call read_terminal. A full-screen program's screen comes as a person would see it; for any other use the mode tail. \
Ask for `raw` without `cleanAnsi` only to study escape sequences.
5. Keys are control characters: \\u001b is Esc, \\u001b[A is up, \\u001b[B is down and \\u0003 is Ctrl-C.

Read before each answer, and leave any request for approval to me.",
    },
];
