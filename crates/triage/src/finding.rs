//! An alert, and the crash report behind it if there is one.

use std::fmt;

use boardhand_console::Cursor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Cause,
    text::{Message, is_same_message},
};

pub(crate) const KERNEL_PANIC: &str = "kernel_panic";
pub(crate) const SUSPECTED_CRASH: &str = "suspected_crash";
pub const BOOT_FAILED: &str = "boot_failed";
pub(crate) const SLOW_BOOT: &str = "slow_boot";
pub(crate) const BOOT_LOOP: &str = "boot_loop";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
    Error,
    Fatal,
}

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
    /// Why the boot has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

/// The summary of a crash report.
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
    /// What a panic or an assertion says.
    pub message: Option<String>,
    pub fault: Option<Fault>,
    /// The innermost first, without those of the code that printed the report.
    pub frames: Vec<Frame>,
    /// The text of a report in no known form.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<String>,
}

/// What the processor's fault registers say.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    /// In words.
    pub causes: Vec<String>,
    /// The address whose use has faulted, in hex.
    pub address: Option<String>,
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
    /// The calls through which it was inlined, the innermost first. The last is in `function`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inlined_at: Vec<InlinedCall>,
    /// It is only a value on the stack that looks like a return address.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guessed: bool,
    #[serde(skip)]
    pub(crate) hints: FrameHints,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InlinedCall {
    /// The function that makes the call.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// What else a report says that helps to find a frame in an ELF file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct FrameHints {
    pub(crate) address: Option<u64>,
    /// The place is where a call returns to, which may be the next line or even the next function.
    pub(crate) is_return: bool,
    pub(crate) function_bytes: Option<u64>,
    /// Where the process had the module's code.
    pub(crate) mapped_at: Option<u64>,
    /// The address in the module's own file.
    pub(crate) in_module: Option<u64>,
}

/// A finding as it stands after a line.
#[derive(Clone, Debug)]
pub struct Report {
    pub finding: Finding,
    /// Where the last line ends that is surely part of a crash's report.
    pub end: Cursor,
    /// It replaces an earlier report with the same cursor.
    pub is_update: bool,
    /// More of its lines may come.
    pub is_open: bool,
    /// It is about what came before the line, which shows that the board has restarted since.
    pub is_past: bool,
    /// It is an earlier conclusion, which has turned out to be wrong.
    pub is_withdrawn: bool,
}

impl Report {
    pub fn of(finding: Finding) -> Self {
        Self { end: finding.cursor, finding, is_update: false, is_open: false, is_past: false, is_withdrawn: false }
    }

    pub(crate) fn withdrawing(finding: Finding) -> Self {
        Self { is_withdrawn: true, ..Self::of(finding) }
    }
}

impl Finding {
    pub fn new(pattern: &str, severity: Severity, detail: String, cursor: Cursor) -> Self {
        Self { pattern: pattern.to_owned(), detail, severity, count: 1, cursor, crash: None, cause: None }
    }

    pub(crate) fn of_failure(cause: Cause) -> Self {
        let finding = Self::new(BOOT_FAILED, Severity::Fatal, cause.detail.clone(), cause.cursor);
        Self { cause: Some(cause), ..finding }
    }

    /// Whether it is a conclusion about a boot. That shares its cursor with any alert of the line itself.
    pub(crate) fn is_verdict(pattern: &str) -> bool {
        [BOOT_FAILED, SLOW_BOOT, BOOT_LOOP].contains(&pattern)
    }

    /// Whether an update of one is meant for the other.
    pub fn has_place_of(&self, other: &Self) -> bool {
        let is_verdict = Self::is_verdict(&self.pattern) || Self::is_verdict(&other.pattern);
        self.cursor == other.cursor && (!is_verdict || self.pattern == other.pattern)
    }

    /// Whether it has stopped the board. A line that only mentions a kernel panic is no proof.
    pub fn is_deadly(&self) -> bool {
        self.severity == Severity::Fatal && (self.crash.is_some() || self.pattern != KERNEL_PANIC)
    }

    /// Whether it has stopped a bootloader or a microcontroller.
    pub fn is_firmware_crash(&self) -> bool {
        self.severity == Severity::Fatal && self.crash.is_some() && self.pattern != KERNEL_PANIC
    }

    /// Whether it is from firmware that goes on running beneath a kernel, and takes that down with it.
    pub fn is_beneath_kernel(&self) -> bool {
        self.pattern == "firmware_panic" || self.pattern == SUSPECTED_CRASH
    }

    /// Whether the kernel has found a processor stuck.
    pub fn is_lockup(&self) -> bool {
        self.crash.as_ref().is_some_and(|it| ["soft_lockup", "hard_lockup", "rcu_stall"].contains(&it.kind.as_str()))
    }

    /// Whether it tells of the same trouble, which has happened again.
    pub fn repeats(&self, other: &Self) -> bool {
        self.pattern == other.pattern
            && is_same_message(&self.detail, &other.detail)
            && Crash::is_same(&self.crash, &other.crash)
    }

    /// Whether it is a kernel's `earlier` line, as `dmesg` prints that again. A kernel that stamps its lines prints
    /// none twice with one stamp, and none without.
    pub(crate) fn is_replay_of(&self, earlier: &Self) -> bool {
        let is_candidate = self.pattern == earlier.pattern && self.cursor > earlier.cursor;
        let is_same_line = || {
            let [own, other] = [self, earlier].map(|it| Message::of(it.detail.split("; ").next().unwrap_or_default()));
            other.stamp.is_some()
                && own.stamp.is_none_or(|_| own.stamp == other.stamp)
                && own.text.ends_with(other.text)
        };
        // `dmesg` may leave out the levels that have the frames.
        let [own, other] = [self, earlier].map(|it| it.crash.as_ref().and_then(|crash| crash.frames.first()));
        is_candidate && (own.is_none() || own == other) && is_same_line()
    }

    /// Every field that holds the board's own text.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let Self { detail, crash, cause, pattern: _, severity: _, count: _, cursor: _ } = self;
        crash.iter_mut().flat_map(Crash::texts).chain(cause.iter_mut().map(Cause::text)).chain([detail])
    }
}

impl Crash {
    /// Whether two reports lead to the same place.
    fn is_same(one: &Option<Self>, other: &Option<Self>) -> bool {
        one.as_ref().map(|it| (&it.task, &it.message, &it.frames))
            == other.as_ref().map(|it| (&it.task, &it.message, &it.frames))
    }

    pub(crate) fn name_symbol(&mut self) {
        self.symbol = self.frames.first().and_then(|frame| frame.function.clone());
    }

    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let Self { task, symbol, message, frames, lines, kind: _, pid: _, fault: _ } = self;
        frames.iter_mut().flat_map(Frame::texts).chain([task, symbol, message].into_iter().flatten()).chain(lines)
    }
}

impl Frame {
    /// Its other texts come from the user's ELF file.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.function, &mut self.module, &mut self.file].into_iter().flatten()
    }

    pub(crate) fn at(address: u64, is_return: bool) -> Self {
        let hints = FrameHints { address: Some(address), is_return, ..FrameHints::default() };
        Self { address: Some(hex_address(address)), hints, ..Self::default() }
    }

    /// Whether it is only a place in the source, as an assertion gives it.
    pub(crate) fn is_place(&self) -> bool {
        self.line.is_some() && self.address.is_none() && self.offset_bytes.is_none()
    }

    /// Whether its code is at `place`, whose file may be named by the end of its path.
    pub(crate) fn is_at(&self, place: &Self) -> bool {
        let calls = self.inlined_at.iter().map(|call| (&call.file, call.line));
        calls.chain([(&self.file, self.line)]).any(|(file, line)| {
            line == place.line && file.as_ref().zip(place.file.as_ref()).is_some_and(|(a, b)| is_same_file(a, b))
        })
    }
}

pub(crate) fn hex_address(address: u64) -> String {
    format!("{address:#010x}")
}

/// Whether one path ends with the other. A build may have been made on Windows, or from another folder.
pub(crate) fn is_same_file(one: &str, other: &str) -> bool {
    let mut names = one.rsplit(['/', '\\']).zip(other.rsplit(['/', '\\']));
    let is_name = |name: &str| !name.trim_matches('.').is_empty();
    names.by_ref().take_while(|(one, other)| is_name(one) && is_name(other)).all(|(one, other)| one == other)
}

fn place(file: &Option<String>, line: Option<u32>) -> Option<String> {
    Some(format!("at {}{}", file.as_ref()?, line.map(|line| format!(":{line}")).unwrap_or_default()))
}

/// `fault at 0x00000004: CAUSE; CAUSE`
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.address.as_ref().map(|address| format!(" at {address}")).unwrap_or_default();
        write!(f, "fault{address}{}{}", if self.causes.is_empty() { "" } else { ": " }, self.causes.join("; "))
    }
}

/// `0x400d1234 probe+0x1c [cam] at cam.c:31`, as far as that is known.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.offset_bytes.map(|offset| format!("+{offset:#x}")).unwrap_or_default();
        let calls = String::from_iter(self.inlined_at.iter().map(|InlinedCall { function, file, line }| {
            let function = function.as_ref().map(|function| format!(" into {function}")).unwrap_or_default();
            function + &place(file, *line).map(|place| format!(" {place}")).unwrap_or_default()
        }));
        let parts = [
            self.address.clone(),
            self.function.as_ref().map(|function| format!("{function}{offset}")),
            self.module.as_ref().map(|module| format!("[{module}]")),
            place(&self.file, self.line).or(self.line.map(|line| format!("at line {line}"))),
            self.inlined.as_ref().map(|inlined| format!("(in {inlined}, inlined{calls})")),
            self.guessed.then(|| "(a guess)".into()),
        ];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(" "))
    }
}
