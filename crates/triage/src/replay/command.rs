//! What a command's text says about whether it prints a log.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::ascii_regex;

const LOG_PROGRAMS: [&str; 3] = ["dmesg", "journalctl", "logread"];
const FILE_PROGRAMS: [&str; 14] =
    ["cat", "zcat", "tac", "head", "tail", "grep", "egrep", "zgrep", "less", "more", "strings", "sed", "awk", "cut"];
/// These make no kernel fail either.
const IDLE_PROGRAMS: [&str; 6] = ["cd", "clear", "echo", "ls", "sleep", "true"];

static NAMES_LOG: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r"\b(dmesg|journalctl|logread)\b|kmsg\b|pstore"));
static FOLLOWS: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(r"\b(dmesg[^|;&]* -\w*[wW]|(journalctl|logread|tail)[^|;&]* -\w*[fF])|--follow|/(dev|proc)/kmsg")
});
/// Quoted text, and redirections that write nothing or that only feed the kernel's log.
static INERT: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r#"'[^']*'|"[^"]*"|\d?>&[\d-]|\d?> */dev/null"#));

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Command {
    /// Some part of it prints a log or a file.
    pub(super) reads_log: bool,
    /// It does nothing else, so it causes no fault.
    pub(super) only_reads: bool,
    /// All that it prints is the kernel's log.
    pub(super) is_dmesg: bool,
    /// It goes on to print the log's new lines.
    pub(super) follows: bool,
}

impl Command {
    pub(super) fn of(text: &str) -> Self {
        let plain = INERT.replace_all(text, " ").replace("||", ";");
        let pipelines = Vec::from_iter(plain.split([';', '&', '\n', '(', ')', '`']).filter(|it| !it.trim().is_empty()));
        let is_idle = |pipeline: &&str| IDLE_PROGRAMS.contains(&program(pipeline));
        // Such a program may be behind another, as in `adb shell dmesg`.
        let reads_log = pipelines.iter().any(reads) || LOG_PROGRAMS.iter().any(|name| text.contains(name));
        let only_reads = reads_log && !plain.contains('>') && pipelines.iter().all(|it| reads(it) || is_idle(it));
        let is_dmesg = only_reads && pipelines.iter().all(|pipeline| program(pipeline) == "dmesg");
        Self { reads_log, only_reads, is_dmesg, follows: FOLLOWS.is_match(text) }
    }
}

fn reads(pipeline: &&str) -> bool {
    let source = pipeline.split('|').next().unwrap_or_default();
    // To read a driver's file is to run that driver, and a serial port leads to another board.
    let is_live = ["/dev/", "/proc/", "/sys/"].iter().any(|it| source.contains(it)) && !NAMES_LOG.is_match(source);
    LOG_PROGRAMS.contains(&program(source)) || (FILE_PROGRAMS.contains(&program(source)) && !is_live)
}

fn program(pipeline: &str) -> &str {
    let is_prefix = |word: &&str| ["sudo", "busybox", "toybox", "do", "then"].contains(word) || word.contains('=');
    let word = pipeline.split([' ', '\t', '|']).find(|word| !word.is_empty() && !is_prefix(word));
    word.and_then(|word| word.rsplit('/').next()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_is_what_starts_a_pipeline() {
        for (text, expected) in [
            ("sudo dmesg -t 2>&1 | grep -E 'a|(b)'", (true, true, true, false)),
            ("cd /sys/fs/pstore && cat /sys/fs/pstore/*; echo end", (true, true, false, false)),
            ("tail -n9 -f /var/log/messages", (true, true, false, true)),
            ("insmod cam.ko; dmesg|tail", (true, false, false, false)),
            ("dmesg; echo c >/proc/sysrq-trigger", (true, false, false, false)),
            ("./run-qemu | grep -v noise", (false, false, false, false)),
            ("cat /dev/ttyUSB0", (false, false, false, false)),
        ] {
            let Command { reads_log, only_reads, is_dmesg, follows } = Command::of(text);
            assert_eq!((reads_log, only_reads, is_dmesg, follows), expected, "{text}");
        }
    }
}
