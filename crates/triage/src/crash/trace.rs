//! The task and the frames in the lines of a report.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::forms::Style;
use crate::{
    Crash, Frame,
    finding::FrameHints,
    text::{ascii_regex, clip},
};

/// Enough to tell who called, and few enough for a reply to hold several crashes.
const MAX_FRAMES: usize = 8;

/// `probe+0x1c/0x90 [cam]`, as the kernel names a place.
const SYMBOL: &str = r"(?<function>[\w.$]+)\+0x(?<offset>[0-9a-f]+)/0x(?<size>[0-9a-f]+)(?: \[(?<module>[\w-]+)[ \]])?";

macro_rules! regexes {
    ($($name:ident = $regex:literal;)+) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| ascii_regex(&$regex.replace("SYMBOL", SYMBOL)));)+
    };
}

regexes! {
    ANY_SYMBOL = "SYMBOL";
    LINUX_TASK = r"^(?:CPU: \d+ (?:UID: \d+ )?PID|Pid): (?<pid>\d+),? [Cc]omm: +(?<task>.+?)(?: Kdump: | Not tainted| Tainted:|$)";
    KERNEL_PC = r"^(?:pc : |PC is at |RIP: 0010:|EIP: |EIP is at |epc +: (?:[0-9a-f]+ )?|NIP \[[0-9a-f]+\] )(?:\[<.*>\] +)?SYMBOL";
    // 32-bit ARM names a function and then its caller. On x86, a frame after a `?` is only a guess.
    KERNEL_FRAME = r"^(?:\[[<0-9a-f>]+\] +)*(?:.* from (?:\[<[0-9a-f]+>\] )?)?\(?SYMBOL";
    // What follows is another CPU's stack, or where a block of memory was allocated or freed.
    OTHER_TRACE = r"^(?:Call [Tt]race:|Backtrace:|CPU: \d|CPU\d+: stopping|SMP: stopping|Allocated by|Freed by|Mem-Info)";
    INTERRUPT = r"^(?:el1h?_(?:64_)?irq|__irq_svc|asm_sysvec_apic_timer_interrupt|apic_timer_interrupt)$";
    REPORT_CODE = r"^_*(?:(?:dump_(?:backtrace|stack|header)|show_(?:stack|regs)|unwind_backtrace|walk_stackframe|warn_slowpath|kasan_|asan_|ubsan_|kcsan_|kmsan_|msan_|kfence_|interceptor_|sanitizer|print_(?:address|report|circular)|might_(?:sleep|resched)|schedule_bug)\w*|v?panic|nmi_panic|warn|die|oops_end|report_bug|check_panic_on_warn|oom_kill_process|out_of_memory|switch_to|schedule|panic_abort|esp_system_abort|(?:invoke_)?abort|assert_func|esp_error_check_failed)(?:[.:].*)?$";
    MAPPING = r" in (?<module>[^\[ ]+)\[(?:[0-9a-f]+,)?(?<start>[0-9a-f]+)\+(?<length>[0-9a-f]+)\]";
    NUMBERED_FRAME = r"^#(?<number>\d+) (?:0x(?<pc>[0-9a-f]+) +)?(?:(?:in )?(?<function>[^( ].*?) )?(?:(?<file>[^( ]\S*?):(?<line>\d+)(?::\d+)?|\((?:.*/)?(?<module>[^/]+)\+0x(?<offset>[0-9a-f]+)\))(?: \(.*\))?$";
    PC = r"(?i)\b(?:pc|m?epc|elr(?:_eln)?)(?:\)| \[R15\])? *(?:[:=] *(?:\[<|0x)?| 0x)(?<address>[0-9a-f]{4,16})\b";
    LR = r"(?i)\b(?:lr|ra)(?:\)| \[R14\])? *[:=] *(?:\[<|0x)?(?<address>[0-9a-f]{4,16})\b";
    BACKTRACE_ENTRY = r"0x(?<address>[0-9a-f]{8}):0x[0-9a-f]{8}";
    FIRMWARE_TASK = r"(?:Current thread: 0x[0-9a-f]+ \(|Stack canary watchpoint triggered \(|^Current Thread: |task_wdt: (?: - |CPU \d: ))(?<task>[^()]*?)(?:\)| \(CPU| +Id:|$)";
    // Lines of a report in which a one-line pattern would see trouble of its own.
    OWN_LINE = r"\+0x[0-9a-f]+/0x|^Modules linked in|^Workqueue: |^#\d+ |(?:data|Instruction) bus error|task_wdt: |no killable";
}

/// Whether `function` only prints a report, or stops the system afterwards.
pub(crate) fn is_report_code(function: &str) -> bool {
    REPORT_CODE.is_match(function)
}

pub(super) fn is_own_line(text: &str) -> bool {
    OWN_LINE.is_match(text)
}

#[derive(Default)]
pub(super) struct Trace {
    pub(super) crash: Crash,
    /// The first frame is from a heading or a register, and the stack has yet to reach it.
    awaits_first: bool,
    has_stack: bool,
    is_complete: bool,
    /// The file and line that the heading gave for the first frame.
    source: Option<(String, u32)>,
    /// The module that a process was running in, and its addresses.
    mapping: Option<(String, std::ops::Range<u64>)>,
    link_register: Option<Frame>,
}

impl Trace {
    pub(super) fn of(crash: Crash) -> Self {
        Self { is_complete: !crash.frames.is_empty(), crash, ..Self::default() }
    }

    pub(super) fn heading(&mut self, style: Style, text: &str, parts: &Captures) {
        if let Some(task) = part(parts, "task") {
            self.crash.task = Some(task);
        }
        self.crash.pid = number(parts, "pid").or(self.crash.pid);
        self.source = part(parts, "file").zip(number(parts, "line")).or(self.source.take());
        self.map(text);
        let first = match style {
            Style::Kernel => ANY_SYMBOL.captures(text).map(|parts| symbol_frame(&parts, false)),
            Style::Sanitizer => self.source.as_ref().map(|_| Frame::default()),
            Style::Process | Style::Firmware => hex(parts, "pc").map(|pc| self.address_frame(pc, false)),
        };
        first.into_iter().for_each(|frame| self.begin(frame));
        self.line(style, text);
    }

    pub(super) fn line(&mut self, style: Style, text: &str) {
        let task = if style == Style::Firmware { &FIRMWARE_TASK } else { &LINUX_TASK };
        // ESP-IDF's watchdog names the task that starved, and then the one that kept it from running.
        if self.crash.task.as_ref().is_none_or(|task| task.starts_with("IDLE"))
            && let Some(parts) = task.captures(text)
        {
            self.crash.task = part(&parts, "task").filter(|task| task != "unknown");
            self.crash.pid = self.crash.pid.or(number(&parts, "pid"));
        }
        match style {
            _ if self.is_complete => {}
            Style::Kernel => self.kernel_line(text),
            Style::Sanitizer => self.sanitizer_line(text),
            Style::Firmware if text.starts_with("Backtrace:") => self.backtrace(text),
            Style::Process | Style::Firmware => self.registers(text),
        }
        self.crash.name_symbol();
    }

    fn begin(&mut self, mut frame: Frame) {
        if self.crash.frames.is_empty() {
            (frame.file, frame.line) = self.source.clone().unzip();
            self.crash.frames.push(frame);
            self.awaits_first = true;
        }
    }

    /// A stack that passes through the first frame has only the report's own calls before that.
    fn push(&mut self, frame: Frame) {
        let is_first = |first: &Frame| first.function == frame.function && first.address == frame.address;
        if self.awaits_first && self.crash.frames.first().is_some_and(is_first) {
            self.crash.frames.truncate(1);
            self.awaits_first = false;
        } else if self.crash.frames.len() < MAX_FRAMES {
            self.crash.frames.push(frame);
        }
    }

    fn kernel_line(&mut self, text: &str) {
        if let Some(parts) = KERNEL_PC.captures(text) {
            let frame = symbol_frame(&parts, false);
            if !frame.function.as_deref().is_some_and(is_report_code) {
                self.begin(frame);
            }
        } else if let Some(parts) = KERNEL_FRAME.captures(text) {
            let follows_report_code = std::mem::replace(&mut self.has_stack, true) && self.crash.frames.is_empty();
            let (function, frame) = (&parts["function"], symbol_frame(&parts, true));
            // `panic` never returns, so its return address may be the start of whatever comes next.
            let is_misnamed = follows_report_code && frame.offset_bytes == Some(0);
            if self.crash.kind == "rcu_stall" && INTERRUPT.is_match(function) {
                self.crash.frames.clear();
            } else if !is_report_code(function) && !is_misnamed {
                self.push(frame);
            }
        } else {
            self.is_complete = self.has_stack && OTHER_TRACE.is_match(text);
        }
    }

    fn sanitizer_line(&mut self, text: &str) {
        let Some(parts) = NUMBERED_FRAME.captures(text) else { return };
        if &parts["number"] == "0" && std::mem::replace(&mut self.has_stack, true) {
            self.is_complete = true;
            return;
        }
        if std::mem::take(&mut self.awaits_first) {
            self.crash.frames.clear();
        }
        // Unless the program could name its own frames, they are offsets into its file.
        let place = hex(&parts, "offset").map(|offset| Frame::at(offset, false)).unwrap_or_default();
        let (function, module, file) = (part(&parts, "function"), part(&parts, "module"), part(&parts, "file"));
        if !function.as_deref().is_some_and(is_report_code) {
            self.push(Frame { function, module, file, line: number(&parts, "line"), ..place });
        }
    }

    /// ESP-IDF has already moved each return address back into its call.
    fn backtrace(&mut self, text: &str) {
        let entries = BACKTRACE_ENTRY.captures_iter(text).filter_map(|parts| hex(&parts, "address"));
        let frames = Vec::from_iter(entries.map(|address| Frame::at(address, false)));
        if !frames.is_empty() {
            let first = frames.iter().position(|frame| Some(frame) == self.crash.frames.first()).unwrap_or(0);
            self.crash.frames = frames.into_iter().skip(first).take(MAX_FRAMES).collect();
            self.is_complete = true;
        }
    }

    fn registers(&mut self, text: &str) {
        let read = |register: &Regex| hex(&register.captures(text)?, "address");
        // U-Boot has moved itself in memory, and also tells the addresses that its ELF file has.
        if text.contains("reloc") && read(&PC).is_some() {
            (self.crash.frames, self.link_register) = Default::default();
        }
        self.map(text);
        if let Some(pc) = read(&PC) {
            self.begin(self.address_frame(pc, false));
        }
        // In a handler, a Cortex-M's link register holds a code and no address.
        if let Some(lr) = read(&LR).filter(|lr| self.link_register.is_none() && *lr != 0 && lr >> 8 != 0xff_ffff) {
            self.link_register = Some(self.address_frame(lr, true));
        }
        if self.crash.frames.len() == 1 {
            self.crash.frames.extend(self.link_register.clone());
        }
    }

    fn map(&mut self, text: &str) {
        let mapping = |parts: Captures| {
            let start = hex(&parts, "start")?;
            Some((part(&parts, "module")?, start..start.checked_add(hex(&parts, "length")?)?))
        };
        self.mapping = MAPPING.captures(text).and_then(mapping).or(self.mapping.take());
    }

    fn address_frame(&self, address: u64, is_return: bool) -> Frame {
        let mut frame = Frame::at(address, is_return);
        if let Some((module, range)) = self.mapping.as_ref().filter(|(_, range)| range.contains(&address)) {
            (frame.module, frame.hints.mapped_at) = (Some(module.clone()), Some(range.start));
        }
        frame
    }
}

fn symbol_frame(parts: &Captures, is_return: bool) -> Frame {
    Frame {
        function: part(parts, "function"),
        offset_bytes: hex(parts, "offset"),
        module: part(parts, "module"),
        hints: FrameHints { is_return, function_bytes: hex(parts, "size"), ..FrameHints::default() },
        ..Frame::default()
    }
}

fn part(parts: &Captures, name: &str) -> Option<String> {
    parts.name(name).map(|part| clip(part.as_str()))
}

fn number(parts: &Captures, name: &str) -> Option<u32> {
    parts.name(name)?.as_str().parse().ok()
}

fn hex(parts: &Captures, name: &str) -> Option<u64> {
    u64::from_str_radix(parts.name(name)?.as_str(), 16).ok()
}
