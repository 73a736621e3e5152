//! What is known of one piece of trouble.

use std::fmt;

use boardhand_console::Cursor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Severity, alerts::KERNEL_PANIC, text::Said};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The name of the pattern that matched.
    pub pattern: String,
    /// The line that matched.
    pub detail: String,
    pub severity: Severity,
    /// How often it was printed.
    pub count: u64,
    /// Where it is in the log.
    pub cursor: Cursor,
    #[serde(flatten)]
    pub crash: Option<Crash>,
}

/// What a report of many lines comes to.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Crash {
    /// The kind of crash report.
    pub kind: String,
    /// The process or thread that crashed.
    pub task: Option<String>,
    pub pid: Option<u32>,
    /// The function of the first frame.
    pub symbol: Option<String>,
    /// The innermost first, without those of the code that printed the report.
    pub frames: Vec<Frame>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    pub function: Option<String>,
    /// The offset into `function`.
    pub offset_bytes: Option<u64>,
    /// In hex, since JSON's numbers do not hold 64 bits everywhere.
    pub address: Option<String>,
    /// A kernel module, or a process's program or library.
    pub module: Option<String>,
    /// The function that `file` and `line` are in, where it was inlined into `function`.
    pub inlined: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    #[serde(skip)]
    pub(crate) clues: Clues,
}

/// What else a report says that helps to find a frame in an ELF file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Clues {
    pub(crate) address: Option<u64>,
    /// The place is where a call returns to, which may be the next line or even the next function.
    pub(crate) is_return: bool,
    pub(crate) function_bytes: Option<u64>,
    /// Where the process had the module's code.
    pub(crate) mapped_at: Option<u64>,
}

/// A finding as it stands after a line.
#[derive(Clone, Debug)]
pub struct Report {
    pub finding: Finding,
    /// It replaces an earlier report with the same cursor.
    pub is_update: bool,
    /// More of its lines may come.
    pub is_open: bool,
}

impl Finding {
    pub(crate) fn new(pattern: &str, severity: Severity, detail: String, cursor: Cursor) -> Self {
        Self { pattern: pattern.to_owned(), detail, severity, count: 1, cursor, crash: None }
    }

    /// Whether the board has stopped for it. A line that only mentions a kernel panic is no proof.
    pub fn is_deadly(&self) -> bool {
        self.severity == Severity::Fatal && (self.crash.is_some() || self.pattern != KERNEL_PANIC)
    }

    /// Whether a bootloader or a microcontroller has stopped for it.
    pub fn is_firmware_crash(&self) -> bool {
        self.severity == Severity::Fatal && self.crash.is_some() && self.pattern != KERNEL_PANIC
    }

    /// Whether the kernel has found a processor stuck.
    pub fn is_lockup(&self) -> bool {
        self.crash.as_ref().is_some_and(|it| ["soft_lockup", "hard_lockup", "rcu_stall"].contains(&it.kind.as_str()))
    }

    pub(crate) fn repeats(&self, other: &Self) -> bool {
        self.pattern == other.pattern
            && Said::of(&self.detail).text == Said::of(&other.detail).text
            && Crash::is_same(&self.crash, &other.crash)
    }

    /// Every field that holds the board's own text.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        self.crash.iter_mut().flat_map(Crash::texts).chain([&mut self.detail])
    }
}

impl Crash {
    /// Whether two reports lead to the same place.
    pub fn is_same(one: &Option<Self>, other: &Option<Self>) -> bool {
        one.as_ref().map(|it| (&it.task, &it.frames)) == other.as_ref().map(|it| (&it.task, &it.frames))
    }

    pub(crate) fn name_symbol(&mut self) {
        self.symbol = self.frames.first().and_then(|frame| frame.function.clone());
    }

    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let frames = self.frames.iter_mut().flat_map(|it| [&mut it.function, &mut it.module, &mut it.file]);
        frames.chain([&mut self.task, &mut self.symbol]).flatten()
    }
}

impl Frame {
    pub(crate) fn at(address: u64, is_return: bool) -> Self {
        let clues = Clues { address: Some(address), is_return, ..Clues::default() };
        Self { address: Some(format!("{address:#010x}")), clues, ..Self::default() }
    }
}

/// `0x400d1234 probe+0x1c [cam] at cam.c:31`, as far as that is known.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.offset_bytes.map(|offset| format!("+{offset:#x}")).unwrap_or_default();
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let parts = [
            self.address.clone(),
            self.function.as_ref().map(|function| format!("{function}{offset}")),
            self.module.as_ref().map(|module| format!("[{module}]")),
            self.file.as_ref().map(|file| format!("at {file}{line}")),
            self.inlined.as_ref().map(|inlined| format!("(in {inlined}, inlined)")),
        ];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(" "))
    }
}
