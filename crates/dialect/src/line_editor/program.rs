//! What is known of the program behind a prompt, from its source and from captures.

use std::sync::LazyLock;

use regex::RegexSet;

/// A tty in canonical mode drops what goes beyond 4095 bytes, and still echoes it.
const MAX_LINE: usize = 4000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Program {
    /// NuttX's shell. It runs its buffer as soon as that is full, with no Enter.
    Nsh,
    /// RT-Thread's shell. It echoes everything, but starts its buffer anew when that is full.
    Msh,
    /// It ignores what does not fit, and does not echo it.
    Zephyr,
    /// CPython, MicroPython or IPython.
    Python,
    Gdb,
    Sqlite,
    #[default]
    Other,
}

const PROMPTS: [(Program, &str); 6] = [
    (Program::Nsh, r"^nsh> ?$"),
    (Program::Msh, r"^msh \S*> ?$"),
    (Program::Zephyr, r"^(uart|rtt|shell):~\$ ?$"),
    (Program::Python, r"^(>>>|In \[\d+\]:) $"),
    (Program::Gdb, r"^\(gdb\) $"),
    (Program::Sqlite, r"^sqlite> $"),
];

impl Program {
    pub(crate) fn at(prompt: &str) -> Self {
        static MATCHER: LazyLock<RegexSet> =
            LazyLock::new(|| RegexSet::new(PROMPTS.map(|(_, regex)| regex)).expect("valid"));
        MATCHER.matches(prompt).iter().next().map_or(Self::Other, |index| PROMPTS[index].0)
    }

    /// The most bytes that a line may have in a default build. A smaller build has to show itself.
    pub(crate) fn longest_line(self, has_echo: bool) -> usize {
        match self {
            // 80 bytes hold the line, its newline and a NUL.
            Self::Nsh => 78,
            // The 80th character empties the buffer.
            Self::Msh => 79,
            // With no echo to show the limit, that of a minimal build has to be assumed.
            Self::Zephyr if !has_echo => 127,
            _ => MAX_LINE,
        }
    }

    /// Whether it drops other characters from its line.
    pub(crate) fn takes_only_ascii(self) -> bool {
        matches!(self, Self::Nsh | Self::Zephyr)
    }

    /// Whether its echo may hide that the line is full. Such a program may know no Ctrl-U or Ctrl-C either.
    pub(super) fn may_overflow(self) -> bool {
        matches!(self, Self::Nsh | Self::Msh | Self::Other)
    }

    pub(super) fn is_firmware(self) -> bool {
        matches!(self, Self::Nsh | Self::Msh | Self::Zephyr)
    }
}
