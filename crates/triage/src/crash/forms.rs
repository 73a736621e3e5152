//! How each system's crash reports begin and end.

use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex, RegexSet};

use crate::{
    Severity::{self, Error, Fatal, Warning},
    alerts::KERNEL_PANIC,
    text::{ascii, ascii_regex},
};

/// One of these plain words is in every heading, in some case.
pub(crate) const KEYWORDS: &str = "panic|bug|unable to handle|unhandled|warning: |san:|sanitizer|runtime error|[#|oom|killed process|out of memory|fault|sigsegv|signal 11|blocked|lockup|stall|watchdog|abort|handler, esr|undefined instruction|software interrupt|assert|stack overflow|smashing|corrupt heap|error_check|fatal error|r0/a1";

/// The reports that share a pattern's name and a last line.
pub(crate) struct Family {
    pub(crate) pattern: &'static str,
    pub(crate) severity: Severity,
    pub(super) style: Style,
    pub(super) end: LazyLock<Regex>,
}

impl Family {
    /// Whether it is a Linux kernel that prints these.
    pub(crate) fn is_kernels(&self) -> bool {
        matches!(self.style, Style::Kernel | Style::Process)
    }
}

/// How a report tells where the trouble was.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// By the kernel's own symbols.
    Kernel,
    /// By addresses in a Linux process.
    Process,
    /// By numbered frames.
    Sanitizer,
    /// By registers, and perhaps a list of addresses.
    Firmware,
}

macro_rules! families {
    ($($name:ident: $pattern:expr, $severity:ident, $style:ident, $end:expr;)+) => {
        $(pub(super) static $name: Family = Family {
            pattern: $pattern,
            severity: $severity,
            style: Style::$style,
            end: LazyLock::new(|| ascii_regex($end)),
        };)+
        pub(crate) static FAMILIES: &[&Family] = &[$(&$name),+];
    };
}

const END_OF_TRACE: &str = r"^---\[ end trace|^={20,}$";
/// For reports with no last line of their own. A trace on x86 has one.
const END_OF_STACK: &str = "^</TASK>";

families! {
    PANIC: KERNEL_PANIC, Fatal, Kernel, r"^---\[ end Kernel panic|^Rebooting in \d+ seconds";
    OOPS: "kernel_oops", Error, Kernel, END_OF_TRACE;
    WARNING: "kernel_warning", Warning, Kernel, END_OF_TRACE;
    KERNEL_SANITIZER: "sanitizer", Error, Kernel, END_OF_TRACE;
    SANITIZER: "sanitizer", Error, Sanitizer, r"^SUMMARY: \w+Sanitizer";
    OOM: "oom", Error, Kernel, r"Killed process \d+|no killable processes";
    HUNG_TASK: "hung_task", Error, Kernel, END_OF_STACK;
    LOCKUP: "watchdog_timeout", Error, Kernel, END_OF_STACK;
    SEGFAULT: "segfault", Error, Process, "Segmentation fault";
    UBOOT: "uboot_abort", Fatal, Firmware, r"^Resetting CPU|^resetting \.\.\.|^### ERROR ###";
    ESP: "esp_panic", Fatal, Firmware, r"^Rebooting\.\.\.|^CPU halted|^Entering gdb stub";
    ESP_WATCHDOG: "watchdog_timeout", Error, Firmware, "^Backtrace:";
    ZEPHYR: "mcu_fault", Fatal, Firmware, "(Halting|Resetting) system";
    CORTEX_M: "mcu_fault", Fatal, Firmware, "^-- MbedOS Error Info --";
}

/// A line that begins a report, or goes on with one of its family that began with a lower `step`.
pub(crate) struct Heading {
    pub(crate) family: &'static Family,
    pub(super) kind: &'static str,
    pub(super) step: u8,
    /// Other programs print these words too, so it counts only once an address follows.
    pub(super) needs_address: bool,
    /// A later heading says all that it does.
    pub(super) is_preamble: bool,
    /// It may name `task`, `pid`, `pc`, `file` and `line`.
    regex: &'static str,
}

const fn heading(family: &'static Family, step: u8, kind: &'static str, regex: &'static str) -> Heading {
    Heading { family, kind, step, needs_address: false, is_preamble: false, regex }
}

impl Heading {
    const fn needing_address(self) -> Self {
        Self { needs_address: true, ..self }
    }

    const fn preamble(self) -> Self {
        Self { is_preamble: true, ..self }
    }
}

/// The first that matches counts.
#[rustfmt::skip]
static HEADINGS: &[Heading] = &[
    heading(&PANIC, 0, "panic", r"(?:^|[^ ]|[^d] )Kernel panic - not syncing"),
    heading(&KERNEL_SANITIZER, 0, "kasan", r"^BUG: KASAN: "),
    heading(&KERNEL_SANITIZER, 0, "kfence", r"^BUG: KFENCE: "),
    heading(&KERNEL_SANITIZER, 0, "kcsan", r"^BUG: KCSAN: "),
    heading(&KERNEL_SANITIZER, 0, "kmsan", r"^BUG: KMSAN: "),
    heading(&KERNEL_SANITIZER, 0, "ubsan", r"^UBSAN: .* in \S+:\d+"),
    heading(&LOCKUP, 0, "soft_lockup", r"BUG: soft lockup - CPU#\d+ stuck(?:.* \[(?<task>.+):(?<pid>\d+)\])?"),
    heading(&LOCKUP, 0, "hard_lockup", r"Watchdog detected hard LOCKUP"),
    heading(&LOCKUP, 0, "rcu_stall", r"INFO: rcu_\w+ (?:self-detected stall|detected (?:expedited )?stalls)"),
    heading(&HUNG_TASK, 0, "hung_task", r"^INFO: task (?<task>.+):(?<pid>\d+) blocked .*for more than \d+ seconds"),
    heading(&OOPS, 0, "oops", r"^Unable to handle kernel |^Unhandled fault: |^CPU \d+ Unable to handle kernel "),
    heading(&OOPS, 0, "oops", r"^BUG: (?:kernel NULL pointer|[Uu]nable to handle |stack guard page)"),
    heading(&OOPS, 0, "bug", r"^[Kk]ernel BUG at (?<file>\S+):(?<line>\d+)!"),
    heading(&OOPS, 0, "bug", r"^BUG: (?:scheduling while atomic|sleeping function|spinlock |[Bb]ad page|using \w+\(\) in)"),
    heading(&OOPS, 1, "oops", r"^(?:Internal error: |Oops|Kernel BUG|[a-z][a-z -]+(?:: [0-9a-f]{4}|, .*: [0-9a-f]{4})).*\[#\d+\]"),
    heading(&WARNING, 0, "warning", r"^WARNING: CPU: \d+ PID: (?<pid>\d+) at (?:(?<file>\S+):(?<line>\d+))?"),
    heading(&WARNING, 0, "warning", r"^WARNING: (?:(?<file>\S+):(?<line>\d+) )?at .*, CPU#\d+: (?<task>.+)/(?<pid>\d+)"),
    heading(&WARNING, 0, "warning", r"^WARNING: at (?<file>\S+):(?<line>\d+) \S+\+0x"),
    heading(&WARNING, 0, "lockdep", r"^WARNING: (?:possible .* detected|inconsistent lock state|suspicious RCU usage)"),
    heading(&OOM, 0, "oom_kill", r"^(?<task>.+) invoked oom-killer: ").preamble(),
    heading(&OOM, 1, "oom_kill", r"[Oo]ut of memory.*: Kill process (?<pid>\d+) \((?<task>.+?)\)").preamble(),
    heading(&OOM, 2, "oom_kill", r"(?:^|[Oo]ut of memory.*: )Killed process (?<pid>\d+) \((?<task>.+?)\)(?: |,|$)"),
    heading(&SEGFAULT, 0, "segfault", r"^(?<task>.+)\[(?<pid>\d+)\]: segfault at [0-9a-f]+(?: ip (?<pc>[0-9a-f]+))?"),
    heading(&SEGFAULT, 0, "segfault", r"^(?<task>.+)\[(?<pid>\d+)\]: unhandled (?:exception: [DI]ABT|signal 11 |.* fault \(11\))"),
    heading(&SEGFAULT, 0, "segfault", r"^(?<task>[^:]+): unhandled page fault \(11\)"),
    heading(&SEGFAULT, 0, "segfault", r"^do_page_fault\(\): sending SIGSEGV to (?<task>.+) for invalid"),
    heading(&SEGFAULT, 1, "segfault", r"potentially unexpected fatal signal 11\."),
    heading(&SANITIZER, 0, "asan", r"^==(?<pid>\d+)==ERROR: (?:HW)?AddressSanitizer"),
    heading(&SANITIZER, 0, "lsan", r"^==(?<pid>\d+)==ERROR: LeakSanitizer"),
    heading(&SANITIZER, 0, "msan", r"^==(?<pid>\d+)==WARNING: MemorySanitizer"),
    heading(&SANITIZER, 0, "tsan", r"^WARNING: ThreadSanitizer: .*\(pid=(?<pid>\d+)\)"),
    heading(&SANITIZER, 0, "ubsan", r"^(?<file>\S+):(?<line>\d+):\d+: runtime error: "),
    heading(&UBOOT, 0, "abort", r#""(?:Synchronous Abort|Error|Irq|Fiq)" handler, esr 0x"#),
    heading(&UBOOT, 0, "abort", r"(?:data abort|prefetch abort|undefined instruction|software interrupt)$").needing_address(),
    heading(&UBOOT, 0, "abort", r"^Unhandled exception(?: code)?: (?:\d+$|Instruction|Illegal|Breakpoint|Load|Store|Env)").needing_address(),
    heading(&ESP, 0, "stack_overflow", r"\*\*\*ERROR\*\*\* A stack overflow in task (?<task>.+) has been detected"),
    heading(&ESP, 0, "assert", r#"^assert failed: |^assertion ".*" failed: file|^ESP_ERROR_CHECK failed: "#).needing_address(),
    heading(&ESP, 0, "corruption", r"^CORRUPT HEAP: |^Stack smashing protect failure!").needing_address(),
    heading(&ESP, 1, "assert", r"^assert failed: ").needing_address(),
    heading(&ESP, 2, "abort", r"abort\(\) was called at PC 0x(?<pc>[0-9a-f]{8})"),
    heading(&ESP, 3, "exception", r"Guru Meditation Error: Core +\d+ panic'ed"),
    heading(&ESP_WATCHDOG, 0, "task_watchdog", r"task_wdt: Task watchdog got triggered"),
    heading(&ZEPHYR, 0, "zephyr", r"^ASSERTION FAIL (?:\[.*\] )?@ \S+:\d+").needing_address(),
    heading(&ZEPHYR, 1, "zephyr", r"\*{5} HARD FAULT \*{5}"),
    heading(&ZEPHYR, 2, "zephyr", r"\*{5} (?:MPU|BUS|USAGE|SECURE) FAULT \*{5}"),
    heading(&ZEPHYR, 3, "zephyr", r"r0/a1: +0x").needing_address().preamble(),
    heading(&ZEPHYR, 4, "zephyr", r">>> ZEPHYR FATAL ERROR \d+"),
    heading(&CORTEX_M, 0, "cortex_m", r"^\+\+ MbedOS Fault Handler \+\+").preamble(),
    heading(&CORTEX_M, 1, "cortex_m", r"^FaultType: \w+Fault"),
    heading(&CORTEX_M, 0, "cortex_m", r"(?i)\b(?:hard|bus|usage|mem ?manage) ?fault(?:_handler)?\b").needing_address(),
];

static MATCHER: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(HEADINGS.iter().map(|heading| ascii(heading.regex))).expect("valid"));

/// Each is compiled when it first matches.
static REGEXES: [OnceLock<Regex>; HEADINGS.len()] = [const { OnceLock::new() }; HEADINGS.len()];

/// The headings that `text` could be, the likeliest first.
pub(crate) fn headings(text: &str) -> impl Iterator<Item = (&'static Heading, Captures<'_>)> {
    MATCHER.matches(text).into_iter().filter_map(move |at| {
        let heading = &HEADINGS[at];
        Some((heading, REGEXES[at].get_or_init(|| ascii_regex(heading.regex)).captures(text)?))
    })
}
