//! Where one boot ends and the next begins, and when they make a loop.

use std::{collections::VecDeque, ops::Range};

use boardhand_console::{Cursor, Line, is_marker};
use jiff::Timestamp;

use super::{
    Boot, BootLog, StageName,
    draft::{Draft, Moment},
    signs::{self, Sign},
};
use crate::{
    Finding, Report, Severity,
    text::{Said, clip},
};

pub const BOOT_LOOP: &str = "boot_loop";
/// So many failed boots in a row are a loop.
const LOOP: u32 = 3;
/// A board that has run for longer has not failed to boot.
const MAX_FAILED_BOOT_MS: i64 = 5 * 60 * 1000;
/// A log may begin in the middle of a boot, which shows in stamps as early as this.
const EARLY_STAMP_US: u64 = 1_000_000;
const COMMAND_BYTES: usize = 300;

pub struct Boots {
    drafts: VecDeque<Draft>,
    most_boots: usize,
    keeps_lines: bool,
    /// The last line that was not the kernel's, which may be a command that prints an old boot.
    last_text: String,
}

#[derive(Default)]
pub(crate) struct Turn {
    pub(crate) has_begun: bool,
    pub(crate) boot_loop: Option<Finding>,
}

impl Boots {
    /// Holds the last `most_boots`. Without their lines, boots cannot be compared.
    pub fn new(most_boots: usize, keeps_lines: bool) -> Self {
        Self { drafts: VecDeque::new(), most_boots, keeps_lines, last_text: String::new() }
    }

    pub fn list(&self) -> Vec<Boot> {
        self.drafts.iter().enumerate().map(|(at, draft)| draft.boot(at + 1 == self.drafts.len(), Cursor::MAX)).collect()
    }

    /// Where the boot begins that `cursor` is in.
    pub(crate) fn start_of(&self, cursor: Cursor) -> Cursor {
        self.drafts.iter().map(|draft| draft.start.cursor).rfind(|start| *start <= cursor).unwrap_or(0)
    }

    pub fn is_changed(&self) -> bool {
        self.drafts.iter().any(|draft| draft.is_changed)
    }

    /// The boots that have changed since this was last asked, on a clock that counts from 1970.
    /// Those that are over are forgotten.
    ///
    /// A command that has run since `doubted` may only be printing the boots and deadly faults from
    /// there on. They are left for a later call.
    pub fn take_changed(&mut self, doubted: Cursor) -> Vec<BootLog> {
        let sure = self.drafts.iter().take_while(|draft| draft.start.cursor < doubted).count();
        let (mut changed, has_more) = (Vec::new(), sure < self.drafts.len());
        for (at, draft) in self.drafts.iter_mut().enumerate().take(sure).filter(|(_, draft)| draft.is_changed) {
            let boot = draft.boot(at + 1 == sure, doubted);
            draft.is_changed = boot.faults.len() < draft.faults.len() || (has_more && at + 1 == sure);
            let timestamp = draft.start.heard_ms.and_then(|ms| Timestamp::from_millisecond(ms).ok());
            changed.push(BootLog { boot: Boot { timestamp, ..boot }, lines: draft.lines.clone() });
        }
        self.drafts.drain(..sure.saturating_sub(1));
        changed
    }

    /// The lines in `range` have turned out to be text that a command printed.
    pub fn take_back(&mut self, range: &Range<Cursor>) {
        let printed = self.drafts.iter_mut().filter(|draft| range.contains(&draft.start.cursor));
        let faults = Vec::from_iter(printed.flat_map(|draft| std::mem::take(&mut draft.faults)));
        self.drafts.retain(|draft| !range.contains(&draft.start.cursor));
        if let Some(draft) = self.drafts.back_mut() {
            // What was news in the middle of an old boot's log has happened in this one.
            for finding in faults.into_iter().filter(|fault| !fault.is_deadly()) {
                draft.fault(&Report { finding, is_update: false, is_open: false });
            }
            draft.faults.retain(|fault| !(fault.is_deadly() && range.contains(&fault.cursor)));
            draft.failed_at.take_if(|at| range.contains(at));
            draft.stopped_at.take_if(|at| range.contains(at));
            draft.is_used = draft.is_up();
            draft.answers_at(range.end);
        }
    }

    /// The console rests at a login or a shell's prompt, which starts at `cursor`.
    pub fn prompt(&mut self, cursor: Cursor, heard_ms: Option<i64>) {
        self.drafts.back_mut().into_iter().for_each(|draft| draft.answers_at(cursor));
        let is_booting = |draft: &&mut Draft| {
            matches!(draft.stage(), Some(StageName::Kernel | StageName::Init)) && draft.deadly_fault().is_none()
        };
        if let Some(draft) = self.drafts.back_mut().filter(is_booting) {
            draft.reach(Sign::Login, Moment { cursor, heard_ms, stamp: None });
        }
    }

    /// The same for a line that has not ended, if it looks like such a prompt.
    pub(crate) fn unfinished(&mut self, line: &Line, said: Said, heard_ms: Option<i64>) {
        if matches!(signs::sign(said.text), Some((Sign::Login, _))) {
            self.prompt(line.start, heard_ms);
        }
    }

    pub(crate) fn line(&mut self, line: &Line, said: Said, heard_ms: Option<i64>) -> Turn {
        let moment = Moment { cursor: line.start, heard_ms, stamp: said.stamp };
        let is_midway = self.drafts.is_empty() && said.stamp.is_some_and(|stamp| stamp.as_micros() < EARLY_STAMP_US);
        let sign = signs::sign(said.text).or(is_midway.then_some((Sign::Kernel, usize::MAX)));
        let mut turn = Turn::default();
        match sign {
            Some((sign, number)) if sign <= Sign::Application => turn = self.start(sign, number, said, moment),
            Some((Sign::Login, _)) if said.stamp.is_none() => {
                self.prompt(line.start, heard_ms);
                self.drafts.back_mut().into_iter().for_each(|draft| draft.is_used |= signs::is_typed(said.text));
            }
            _ => {}
        }
        if let Some(draft) = self.drafts.back_mut() {
            follow(draft, sign.map(|(sign, _)| sign), said, moment);
        }
        if said.stamp.is_none() && !said.text.is_empty() && !is_marker(said.text) {
            self.last_text.clear();
            self.last_text += &said.text[..said.text.floor_char_boundary(COMMAND_BYTES)];
        }
        turn
    }

    /// Keeps the last line for comparing.
    pub(crate) fn keep(&mut self, said: Said, is_in_report: bool) {
        self.drafts.back_mut().into_iter().for_each(|draft| draft.keep(said, is_in_report));
    }

    /// Takes a sign that may begin a boot.
    fn start(&mut self, sign: Sign, number: usize, said: Said, moment: Moment) -> Turn {
        let mut turn = Turn::default();
        let last = self.drafts.back_mut();
        let is_alive = last.as_ref().is_none_or(|last| last.stopped_at.is_none() && last.deadly_fault().is_none());
        // Without a stamp, the kernel's banner is more often a greeting or `/proc/version`.
        let is_greeting =
            sign == Sign::Kernel && said.stamp.is_none() && last.as_ref().is_some_and(|last| last.is_up());
        if is_alive && (is_greeting || signs::replays(&self.last_text, sign)) {
            return turn;
        }
        if !(is_alive && last.as_ref().is_some_and(|last| goes_on_with(last, sign, number))) {
            let (mut failures, mut count) = (0, 1);
            if let Some(last) = last {
                let has_failed = signs::tells_of_failure(said.text) || !(last.is_up() || last.is_attended);
                turn.boot_loop = (has_failed && last.stopped_at.is_none()).then(|| fail(last, moment)).flatten();
                failures = last.failed_at.map_or(0, |_| last.failures_before + 1);
                (count, last.is_changed) = (last.number + 1, true);
            }
            self.drafts.push_back(Draft::new(count, moment, failures, self.keeps_lines));
            self.drafts.drain(..self.drafts.len().saturating_sub(self.most_boots));
            turn.has_begun = true;
        }
        if let Some(draft) = self.drafts.back_mut() {
            draft.reach(sign, moment);
            draft.pass(number, said.text);
        }
        turn
    }

    /// Adds a fault to the boot that it is in, and tells if that makes a loop.
    pub(crate) fn fault(&mut self, report: &Report, heard_ms: Option<i64>) -> Option<Finding> {
        let cursor = report.finding.cursor;
        let draft = self.drafts.iter_mut().rfind(|draft| draft.start.cursor <= cursor)?;
        draft.fault(report);
        report.finding.is_deadly().then(|| fail(draft, Moment { cursor, heard_ms, stamp: None })).flatten()
    }
}

/// Whether `sign` is the next step of this boot, and not the start of another.
fn goes_on_with(draft: &Draft, sign: Sign, number: usize) -> bool {
    let times = draft.signs.iter().filter(|passed| **passed == number).count();
    match sign {
        _ if sign != draft.reached => sign > draft.reached,
        // TI's chips run an SPL on each of two cores, with other firmware in between.
        Sign::Loader => times < 2 && draft.signs.last() != Some(&number),
        // A console that takes over from an early one may print the kernel's lines again.
        Sign::Kernel => times == 0 || draft.has_bootloader(),
        _ => times == 0,
    }
}

fn follow(draft: &mut Draft, sign: Option<Sign>, said: Said, moment: Moment) {
    match (sign, draft.stage()) {
        (Some(Sign::Init), Some(StageName::Kernel)) => draft.reach(Sign::Init, moment),
        (Some(Sign::Shutdown), _) => _ = draft.stopped_at.get_or_insert(moment.cursor),
        (Some(Sign::Entry), _) => draft.has_entry = true,
        (Some(Sign::Jump), _) => draft.restart_as_bootloader(),
        (_, Some(StageName::Bootloader)) if draft.has_entry && signs::is_esp_application(said.text) => {
            draft.reach(Sign::Application, moment);
        }
        (_, Some(StageName::Bootloader)) => draft.is_attended = draft.is_attended || signs::is_attended(said.text),
        _ => {}
    }
}

/// Counts a boot as failed, unless it had been of use. Tells of the loop that this completes.
fn fail(draft: &mut Draft, at: Moment) -> Option<Finding> {
    let is_long = at.heard_ms.zip(draft.start.heard_ms).is_some_and(|(end, start)| end - start > MAX_FAILED_BOOT_MS);
    if draft.is_used || is_long || draft.failed_at.is_some() {
        return None;
    }
    draft.failed_at = Some(at.cursor);
    // With no crash to show for it, someone may have switched the board off and on.
    let (severity, end) = match draft.deadly_fault() {
        Some(fault) => (Severity::Fatal, format!("with {}: {}", fault.pattern, Said::of(&fault.detail).text)),
        None => (Severity::Error, "with a reset that it did not announce".to_owned()),
    };
    let detail = clip(&format!("boot loop: {LOOP} boots in a row have failed, the last {end}"));
    (draft.failures_before + 1 == LOOP).then(|| Finding::new(BOOT_LOOP, severity, detail, at.cursor))
}
