//! What a command's text says about how it will end, and about what it will print.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    Ordinary,
    /// Somewhere in it the shell may end.
    MayExit,
    /// It ends by leaving this shell.
    Exits,
    /// It starts another shell, so a prompt is its end.
    StartsShell,
    Reboots,
}

/// Matches a last simple command, after any `sudo` or `exec` and without its folder.
fn last_command(command: &str) -> Regex {
    let regex = format!(r"(?-u)(^|[;&\n])[ \t]*((exec|sudo|busybox) +)*([\w./-]*/)?({command})[ ;]*\n?$");
    Regex::new(&regex).expect("valid")
}

static REBOOTS: LazyLock<Regex> =
    LazyLock::new(|| last_command(r"(systemctl )?(reboot|poweroff|halt)( +-[fn])*|shutdown +-[rhP] +now"));

static EXITS: LazyLock<Regex> = LazyLock::new(|| last_command(r"exit( +\d+)?|logout"));

static STARTS_SHELL: LazyLock<Regex> = LazyLock::new(|| {
    let shell = r"(a|ba|da|hu|k|mk|z)?sh( +(-[ilf]+|--[a-z]+))*";
    last_command(&format!(
        r"{shell}|(pwsh|powershell|cmd)(\.exe)?( +-[Nn]o[A-Za-z]+)*|su( +(-l?|--login))?( +\w[\w-]*)?( +-s +[\w/]+)?|sudo +(-u +\w+ +)?-[is]|chroot +[\w./-]+( +([\w./-]*/)?{shell})?"
    ))
});

static MAY_EXIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\b(exit|logout|return|exec)\b").expect("valid"));

/// It prints lines that the kernel has stamped, or may have.
pub(super) fn reads_log(command: &str) -> bool {
    static LOG: LazyLock<Regex> = LazyLock::new(|| {
        let names = r"\b(dmesg|logread|journalctl|pstore|ramoops|last_kmsg|kern\.log|syslog|log/messages)\b";
        Regex::new(&format!(r"(?-u){names}|(\bcat +|< *)/(dev|proc)/kmsg")).expect("valid")
    });
    LOG.is_match(command)
}

/// It goes on printing a log until it is stopped.
pub(super) fn follows_log(command: &str) -> bool {
    static FOLLOWS: LazyLock<Regex> = LazyLock::new(|| {
        let follower = r"\b(dmesg( +-[-\w]+)* +-\w*[wW]|(tail|logread|journalctl)( +[-\w./=]+)* +-\w*[fF])|--follow";
        Regex::new(&format!(r"(?-u){follower}|(\bcat +|< *)/(dev|proc)/kmsg")).expect("valid")
    });
    FOLLOWS.is_match(command)
}

/// It would not do what it is meant to, were its output sent through a pipe.
pub(super) fn needs_terminal(command: &str) -> bool {
    static INTERACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        let bare = r"(python[\d.]*|micropython|h?top)[ ;\n]*$";
        let any = r"(vim?|nano|less|more|gdb|ssh|telnet|screen|tmux|picocom|minicom|microcom|login)([ ;\n]|$)";
        Regex::new(&format!(r"(?-u)(^|[;&|\n])[ \t]*((sudo +)?([\w./-]*/)?({bare}|{any})|exec +\d*[<>])"))
            .expect("valid")
    });
    INTERACTIVE.is_match(command)
}

/// `command` with its last `exec PROGRAM` as a call of `_bl`, which outlives the program to tell its code.
pub(super) fn with_visible_exec(command: &str) -> Cow<'_, str> {
    static LAST_EXEC: LazyLock<Regex> = LazyLock::new(|| {
        let quoted = r#"\\.|'[^']*'|"(?:[^"\\]|\\.)*""#;
        let (before, word) = (format!(r#"(?:[^'"\\`]|{quoted})*"#), format!(r#"(?:[^'"\\`;&|()\n]|{quoted})"#));
        Regex::new(&format!(r#"^((?:{before}[;&|\n])?[ \t]*)exec( +[^-<>0-9 ;&|()\n'"\\`]{word}*[ ;\n]*)$"#))
            .expect("valid")
    });
    if command.contains("exec ") { LAST_EXEC.replace(command, "${1}_bl${2}") } else { command.into() }
}

impl Intent {
    /// Whether this shell is expected to go on afterwards.
    pub(super) fn comes_back(self) -> bool {
        matches!(self, Self::Ordinary | Self::MayExit)
    }

    pub(crate) fn of(command: &str) -> Self {
        match command {
            _ if REBOOTS.is_match(command) => Self::Reboots,
            _ if EXITS.is_match(command) => Self::Exits,
            _ if STARTS_SHELL.is_match(command) => Self::StartsShell,
            _ if MAY_EXIT.is_match(command) => Self::MayExit,
            _ => Self::Ordinary,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_last_exec_outside_quotes_is_replaced() {
        assert_eq!(with_visible_exec("cd /x && exec ./run 'a;b' $c"), "cd /x && _bl ./run 'a;b' $c");
        for command in ["sh -c 'true; exec ls'", "exec 3<file", "exec ls; id", "echo a\\; exec ls", "(:; exec ls)"] {
            assert_eq!(with_visible_exec(command), command);
        }
    }

    #[test]
    fn only_the_last_command_counts() {
        let cases: [(Intent, &[&str]); 5] = [
            (Intent::Reboots, &["reboot", "sync; /sbin/reboot -f", "sudo systemctl reboot"]),
            (Intent::Exits, &["exit 3", "sync; logout"]),
            (Intent::StartsShell, &["exec sh", "cd /; /bin/bash -l", "su - pi", "sudo -i", "chroot /mnt /bin/sh"]),
            (Intent::MayExit, &["sh -c 'exit 3'", "(exit 3)", "make || exit 1; ls"]),
            (Intent::Ordinary, &["echo reboot", "sh run.sh", "cat x | sh", "su -c id", "ls /bin/sh", "telnet hub"]),
        ];
        for (intent, commands) in cases {
            commands.iter().for_each(|command| assert_eq!(Intent::of(command), intent, "{command}"));
        }
    }
}
