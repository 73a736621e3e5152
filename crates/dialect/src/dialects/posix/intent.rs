//! What a command's text says about how it will end, and about what it will print.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intent {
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

/// It would not do what it is meant to, were its output sent through a pipe and into an open file.
pub(super) fn resists_keeping(command: &str) -> bool {
    static INTERACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        let bare = r"(python[\d.]*|micropython|h?top)[ ;\n]*$";
        let any = r"(vim?|nano|less|more|gdb|ssh|telnet|screen|tmux|picocom|minicom|microcom|login|u?mount)([ ;\n]|$)";
        Regex::new(&format!(r"(?-u)(^|[;&|\n])[ \t]*((sudo +)?([\w./-]*/)?({bare}|{any})|exec +\d*[<>])"))
            .expect("valid")
    });
    INTERACTIVE.is_match(command)
}

/// `command` with each `exec PROGRAM` as a call of `_bl`, which outlives the program to tell its code.
/// It is left alone if one may be in a subshell, where the program's process id matters, or in a here-document.
pub(super) fn with_visible_exec(command: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let inert = r#"\\(?s:.)|'[^']*'|"(?:[^"\\]|\\(?s:.))*"|(?:^|[ \t])#.*|[<>]&"#;
        let exec = r"(?<before>(?:^|[;\n]|&&|\|\|)[ \t]*(?:(?:then|else|do|\{)[ \t]+)*)exec(?<after> +[A-Za-z_./~])";
        Regex::new(&format!(r"{exec}|{inert}|&&|\|\||(?<forks>[(`&|]|<<)")).expect("valid")
    });
    if !command.contains("exec ") || TOKEN.captures_iter(command).any(|token| token.name("forks").is_some()) {
        return command.into();
    }
    TOKEN.replace_all(command, |token: &Captures| match token.name("before") {
        Some(before) => format!("{}_bl{}", before.as_str(), &token["after"]),
        None => token[0].to_owned(),
    })
}

/// It leaves something in the shell that later commands may rely on.
pub(super) fn sets_state(command: &str) -> bool {
    static SETS: LazyLock<Regex> = LazyLock::new(|| {
        let setting = r"(cd|pushd|export|source|\.) |\w+=\S* *([;&\n]|$)";
        Regex::new(&format!(r"(?-u:^|[;&|\n])[ \t]*({setting})")).expect("valid")
    });
    SETS.is_match(command)
}

/// It runs a script, which may read the kernel's log under its own name.
pub(super) fn runs_script(command: &str) -> bool {
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(^|[;&|\n])[ \t]*((ba|a)?sh +[\w./]|\.?\.?/|(\.|source) )|\.sh\b").expect("valid")
    });
    SCRIPT.is_match(command)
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
    fn only_the_shells_own_exec_outside_quotes_is_replaced() {
        assert_eq!(with_visible_exec("cd /x && exec ./run 'a;b' $c"), "cd /x && _bl ./run 'a;b' $c");
        assert_eq!(with_visible_exec("if :; then exec ls 2>&1; fi # it's"), "if :; then _bl ls 2>&1; fi # it's");
        for command in ["sh -c 'true; exec ls'", "exec 3<file", "exec ls &", "echo a\\; exec ls", "(:; exec ls)"] {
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
