//! Where a target has stopped, and why.

use std::ops::Range;

use boardhand_triage::{self as triage, Fault};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Stop {
    pub reason: Reason,
    /// A Linux program's signal, such as `SIGSEGV`.
    pub signal: Option<String>,
    pub exit_code: Option<i32>,
    /// The thread that the frames are of, if there are several.
    pub thread: Option<String>,
    /// What a Cortex-M is handling, such as `IRQ 7` or `SysTick`.
    pub interrupt: Option<String>,
    /// What a watched expression was, and has become.
    pub watch: Option<Change>,
    /// The value of the function that has finished.
    pub returned: Option<String>,
    pub fault: Option<Fault>,
    /// The index in `frames` of the code that has faulted.
    pub faulting_frame: Option<usize>,
    /// The innermost first.
    pub frames: Vec<Frame>,
    /// The level of the first frame that is left out.
    pub next_frame: Option<u32>,
    /// What is unsure about it.
    #[serde(skip)]
    pub notes: Vec<String>,
    /// The ELF file that holds this code, if it has no symbols.
    #[serde(skip)]
    pub stripped: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    #[default]
    Halted,
    Breakpoint,
    Watchpoint,
    Stepped,
    Finished,
    Reset,
    Fault,
    Signal,
    Exited,
    Core,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    pub expression: String,
    pub old: String,
    pub new: String,
    /// Where in a large value the first byte is that has changed.
    pub offset_bytes: Option<usize>,
}

/// A crash record's frame, with its variables.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Frame {
    /// gdb's number for it, which `frame` takes.
    pub level: Option<u32>,
    #[serde(flatten)]
    pub place: triage::Frame,
    /// The text of its line.
    pub source: Option<String>,
    pub arguments: Vec<Variable>,
    pub locals: Vec<Variable>,
    /// How many variables are left out.
    pub more_variables: Option<usize>,
    /// How many frames from here on are at this same place.
    pub repeats: Option<u32>,
    /// gdb counts each inlined call as a frame.
    #[serde(skip)]
    pub(crate) levels: Range<u32>,
    #[serde(skip)]
    pub(crate) address: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Stop {
    /// The index of the frame that matters most: the first with a line, from the one that has faulted.
    pub fn focus(&self) -> usize {
        let start = self.faulting_frame.unwrap_or(0);
        (start..self.frames.len()).find(|at| self.frames[*at].place.line.is_some()).unwrap_or(start)
    }

    /// Whether a target is held at it.
    pub fn is_live(&self) -> bool {
        !matches!(self.reason, Reason::Exited | Reason::Core)
    }

    /// Every field that holds the board's own text.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let watch = self.watch.iter_mut().flat_map(|Change { expression, old, new, .. }| [expression, old, new]);
        let frames = self.frames.iter_mut().flat_map(Frame::texts);
        [&mut self.signal, &mut self.thread, &mut self.returned].into_iter().flatten().chain(watch).chain(frames)
    }

    pub fn lines(&self) -> Vec<String> {
        let facts = [
            Some(format!("stop: {:?}", self.reason).to_lowercase()),
            self.signal.clone(),
            self.exit_code.map(|code| format!("exit code {code}")),
            self.thread.as_ref().map(|thread| format!("thread {thread}")),
            self.interrupt.as_ref().map(|name| format!("in {name}")),
            self.returned.as_ref().map(|value| format!("returned {value}")),
            self.watch.as_ref().map(|it| format!("{} was {} and is now {}", it.expression, it.old, it.new)),
            self.watch.as_ref().and_then(|it| it.offset_bytes).map(|at| format!("the first change is at byte {at}")),
        ];
        let mut lines = vec![Vec::from_iter(facts.into_iter().flatten()).join(", ")];
        lines.extend(self.fault.iter().map(ToString::to_string));
        let mut folder = "";
        for (at, frame) in self.frames.iter().enumerate() {
            lines.push(frame.heading(&mut folder) + if self.faulting_frame == Some(at) { " <- faulted" } else { "" });
            lines.extend(frame.source.iter().map(|source| format!("   | {source}")));
            let more = frame.more_variables.map(|count| format!("({count} more)"));
            let locals = Vec::from_iter(frame.locals.iter().map(Variable::text).chain(more));
            lines.extend((!locals.is_empty()).then(|| format!("   {}", locals.join(", "))));
        }
        lines.extend(self.next_frame.map(|level| format!("more from frame {level}")));
        lines
    }
}

impl Frame {
    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let variables = self.arguments.iter_mut().chain(&mut self.locals).map(|variable| &mut variable.value);
        self.place.texts().chain(&mut self.source).chain(variables)
    }

    /// `read (adc.c:31)`
    pub fn brief(&self) -> String {
        let triage::Frame { function, address, file, line, .. } = &self.place;
        let name = function.as_ref().or(address.as_ref()).map_or("", String::as_str);
        let file = file.as_ref().and_then(|file| file.rsplit(['/', '\\']).next());
        format!("{name:.60}{}", file.zip(*line).map(|(file, line)| format!(" ({file}:{line})")).unwrap_or_default())
    }

    /// `#1 read(channel=3) at src/adc.c:31`. A file in `folder`, which the frame before has named, is named alone.
    fn heading<'a>(&'a self, folder: &mut &'a str) -> String {
        let mut place = self.place.clone();
        let own_files = [&self.place.file].into_iter().chain(self.place.inlined_at.iter().map(|call| &call.file));
        let shown_files = [&mut place.file].into_iter().chain(place.inlined_at.iter_mut().map(|call| &mut call.file));
        for (own, shown) in own_files.zip(shown_files) {
            let Some((own_folder, name)) = own.as_ref().and_then(|file| file.rsplit_once(['/', '\\'])) else {
                continue;
            };
            if std::mem::replace(folder, own_folder) == own_folder {
                *shown = Some(name.into());
            }
        }
        if place.line.is_some() && self.level != Some(0) {
            place.address = None;
        }
        if let Some(function) = place.function.as_mut().filter(|_| !self.arguments.is_empty()) {
            *function += &format!("({})", Vec::from_iter(self.arguments.iter().map(Variable::text)).join(", "));
        }
        let level = self.level.map_or("-".into(), |level| level.to_string());
        format!("#{level} {place}{}", self.repeats.map(|count| format!(", {count} times")).unwrap_or_default())
    }
}

impl Variable {
    pub(super) fn text(&self) -> String {
        format!("{}={}", self.name, self.value)
    }
}
