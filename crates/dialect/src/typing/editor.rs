//! Trying a prompt's line editor with keys that are erased again.
//!
//! Output can look like any prompt, but only a prompt that listens answers keys as its editor does.

use std::time::Duration;

use boardhand_console::{Cursor, Row};
use boardhand_session::{Failure, Watch};
use tokio::time::Instant;

use super::{Program, echo::MAX_DEBRIS, pace::FIRST_PIECE};
use crate::{
    RUBOUT, ms,
    talk::{Conversation, STEP},
};

const BLANK: &[u8] = b" ";
/// Ctrl-F does nothing at the end of an editor's line, and a tty that is left to itself shows it as
/// `^F`. There are two, so that one lost byte cannot make a tty pass for an editor.
const CONTROL_KEYS: &[u8] = b" \x06\x06 ";
const CTRL_F: u8 = 0x06;
/// How often keys are sent to one line that looks like a prompt. The wire may have spoilt a test.
pub(crate) const MAX_TESTS: u32 = 5;
/// How often a test is made that damage may have spoilt.
const ATTEMPTS: usize = 3;
/// An answer that is missing decides something, so even a quick line gets this long to give it.
const ANSWER_TIME: Duration = ms(400);
/// Sent to a line that should be empty. Three, since the wire may drop one.
const SPARE_RUBOUTS: usize = 3;
const SPARE_ROUNDS: usize = 8;

/// Who echoes the keys at a prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Echoer {
    /// An editor that acts on control keys. While its command runs, a tty may echo in its place.
    Editor,
    /// A shell that may keep control keys in its line. While its command runs, nothing echoes.
    Firmware,
    /// A tty, which echoes whether or not the program reads.
    Tty,
    /// Nobody, or something that cannot erase them again.
    #[default]
    Untestable,
}

impl Echoer {
    /// Whether its answer to keys tells a prompt from output that looks like one.
    pub(crate) fn tells_prompts(self) -> bool {
        matches!(self, Self::Editor | Self::Firmware)
    }
}

/// What has been found out about the line at a prompt that is no shell's or bootloader's.
#[derive(Clone, Default)]
pub(crate) struct LineEditor {
    pub(crate) prompt: String,
    pub(crate) program: Program,
    pub(crate) echoer: Echoer,
    /// The longest line that it is known to hold.
    pub(super) room: usize,
    /// Where its last prompt starts in the log. At any other, another program may have the same prompt.
    pub(crate) line_start: Option<Cursor>,
    /// The prompt at which it was left waiting for the rest of a command.
    pub(crate) open_prompt: Option<String>,
    /// The epoch in which `echoer` was found out.
    epoch: Option<u64>,
}

impl Conversation {
    /// Takes `prompt` for the one at which the next command is typed.
    pub(crate) fn meet_editor(&mut self, prompt: &str) {
        let last = &self.memory.editor;
        let is_damaged = last.program != Program::Other
            && Program::at(prompt) == Program::Other
            && self.is_damaged_prompt(&last.prompt);
        let prompt = if is_damaged { last.prompt.clone() } else { prompt.to_owned() };
        let (snapshot, editor) = (&self.watch.snapshot, &mut self.memory.editor);
        // Testing these two leaves traces, and neither starts other programs.
        let is_lasting = matches!(editor.echoer, Echoer::Firmware | Echoer::Untestable);
        let is_same = editor.line_start == Some(snapshot.line_start) || (is_lasting && editor.prompt == prompt);
        if !is_same || editor.epoch != Some(snapshot.epoch) {
            *editor = LineEditor { program: Program::at(&prompt), prompt, ..LineEditor::default() };
        }
    }

    /// Finds out who echoes here, unless that is known.
    pub(crate) async fn study_editor(&mut self) -> Result<(), Failure> {
        if self.memory.editor.epoch.is_some() {
            return Ok(());
        }
        let can_test = self.settings.has_echo && self.has_terminal();
        let echoer = if can_test { self.find_echoer().await? } else { Some(Echoer::Untestable) };
        let (epoch, has_terminal) = (self.snapshot().epoch, self.has_terminal());
        let editor = &mut self.memory.editor;
        (editor.echoer, editor.epoch) = (echoer.unwrap_or_default(), echoer.map(|_| epoch));
        if !editor.program.may_overflow() || editor.echoer == Echoer::Tty || !has_terminal {
            editor.room = usize::MAX;
        }
        Ok(())
    }

    /// `None` if the wire has let no test through.
    async fn find_echoer(&mut self) -> Result<Option<Echoer>, Failure> {
        self.forget().await?;
        let (mut erases, mut kept_blanks) = (false, 0);
        for attempt in 0..ATTEMPTS {
            let before = self.row();
            let echo = self.echo_of(BLANK, self.answer_time()).await?;
            let has_erased = self.rub_out(BLANK.len(), &before).await?;
            erases = echo.is_some() && has_erased;
            kept_blanks += usize::from(echo.is_some() && !has_erased);
            if erases {
                self.memory.pace.is_wary |= attempt > 0 && self.is_serial_like();
                break;
            } else if echo.is_none() && !self.is_serial_like() {
                return Ok(Some(Echoer::Untestable));
            }
        }
        if kept_blanks == ATTEMPTS {
            // Only Enter empties this line, which holds no word.
            let (sent, prompt) = (self.snapshot().end, self.memory.editor.prompt.clone());
            self.say(self.settings.enter.as_bytes()).await?;
            let is_back = |talk: &Self| talk.has_new_line(sent) && talk.snapshot().line == prompt;
            self.until(STEP, |talk| talk.now(()).filter(|_| is_back(talk))).await?;
            return Ok(Some(Echoer::Untestable));
        }
        if !erases || self.memory.editor.program.is_firmware() {
            return Ok(erases.then_some(Echoer::Firmware));
        }
        for _ in 0..ATTEMPTS {
            let (before, from) = (self.row(), self.watch.transcript.end());
            let echo = self.echo_of(CONTROL_KEYS, self.answer_time()).await?;
            self.rub_out(CONTROL_KEYS.len(), &before).await?;
            // Erasing keys that were kept and not shown takes the end of the prompt along.
            let has_kept = self.bytes_since(from).contains(&CTRL_F) || self.row().left.len() + 2 == before.left.len();
            match echo.as_deref() {
                Some(" ^F^F ") => return Ok(Some(Echoer::Tty)),
                Some("  ") => return Ok(Some(if has_kept { Echoer::Firmware } else { Echoer::Editor })),
                _ => self.memory.pace.is_wary |= self.is_serial_like(),
            }
        }
        Ok(None)
    }

    /// Whether the unfinished line answers keys as `echoer` does at its prompt. Lines that come
    /// meanwhile are left for whoever follows the command.
    pub(crate) async fn answers_keys(&mut self, echoer: Echoer) -> Result<bool, Failure> {
        let aside = Watch::new(&self.session, self.snapshot().line_start);
        let following = std::mem::replace(&mut self.watch, aside);
        let answers = self.try_keys(if echoer == Echoer::Editor { CONTROL_KEYS } else { BLANK }).await;
        self.watch = following;
        self.watch.look();
        answers
    }

    async fn try_keys(&mut self, keys: &[u8]) -> Result<bool, Failure> {
        self.forget().await?;
        let (before, blanks) = (self.row(), " ".repeat(count_blanks(keys)));
        // A test that fails is made again, so it need not wait long.
        let limit = self.memory.pace.patience().max(ANSWER_TIME / 2);
        if self.echo_of(keys, limit).await?.is_none_or(|echo| echo != blanks) {
            return self.rub_out(keys.len(), &before).await.map(|_| false);
        }
        let from = self.watch.transcript.end();
        self.say_paced(&RUBOUT.repeat(blanks.len())).await?;
        if self.until(limit, |talk| talk.now(()).filter(|_| talk.row().left == before.left)).await?.is_some() {
            return Ok(true);
        }
        // Either the wire has damaged the erasing, or those blanks were output.
        self.rub_out(keys.len(), &self.row()).await?;
        let has_moved_back = self.bytes_since(from).iter().any(|byte| matches!(byte, b'\x08' | b'\x1b'));
        let answers = has_moved_back && self.is_mere_damage(from);
        if answers && self.row().left != before.left && self.is_serial_like() {
            self.saw_damage();
        }
        Ok(answers)
    }

    /// Whether the text that has come from `cursor` on is no more than a damaged byte can leave.
    pub(crate) fn is_mere_damage(&self, cursor: Cursor) -> bool {
        let mut transcript = self.session.options().transcript(cursor);
        transcript.push(&self.bytes_since(cursor));
        let lines = String::from_iter(transcript.by_ref().filter(|line| !line.is_kernel()).map(|line| line.text));
        (lines + &transcript.rest().line.text).trim().chars().count() <= MAX_DEBRIS
    }

    /// What `keys` add to the unfinished line, if all their blanks come back there.
    async fn echo_of(&mut self, keys: &[u8], limit: Duration) -> Result<Option<String>, Failure> {
        let (before, lines) = (self.row().left, self.heard.len());
        self.say_paced(keys).await?;
        let sent_at = Instant::now();
        let echo = |talk: &Self| match talk.row().left.strip_prefix(&before) {
            _ if talk.heard.len() != lines => talk.now(None),
            Some(echo) if count_blanks(echo.as_bytes()) >= count_blanks(keys) => talk.now(Some(echo.to_owned())),
            _ => None,
        };
        let echo = self.until(limit, echo).await?.flatten();
        if echo.is_some() {
            self.memory.pace.echoed_in(sent_at.elapsed());
        }
        Ok(echo)
    }

    /// Erases `count` bytes one by one, and goes on until that has no more effect: this proves an
    /// empty line even if damage keeps it from looking `bare`. Tells whether anything was erased.
    pub(crate) async fn rub_out(&mut self, count: usize, bare: &Row) -> Result<bool, Failure> {
        let piece = self.memory.pace.piece.clamp(SPARE_RUBOUTS, FIRST_PIECE);
        let (mut left, mut has_erased) = (count, false);
        for _ in 0..count.div_ceil(piece) + SPARE_ROUNDS {
            let (before, is_spare) = (self.row(), left == 0);
            let size = if is_spare { SPARE_RUBOUTS } else { left.min(piece) };
            left = left.saturating_sub(size);
            self.say_paced(&RUBOUT.repeat(size)).await?;
            let (patience, answer_time) = (self.memory.pace.patience(), self.answer_time());
            let has_ended = |talk: &Self| match talk.row() {
                row if row.left.len() + size == before.left.len() => talk.now(()),
                row if row == *bare => talk.after(if is_spare { patience.min(ms(50)) } else { ms(0) }, ()),
                row => talk.after(if is_spare && row == before && !has_erased { answer_time } else { patience }, ()),
            };
            self.until(2 * answer_time, has_ended).await?;
            if self.row() != before {
                has_erased = true;
            } else if is_spare {
                break;
            }
        }
        Ok(has_erased)
    }

    pub(super) fn answer_time(&self) -> Duration {
        self.memory.pace.patience().max(ANSWER_TIME)
    }
}

pub(super) fn count_blanks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b' ').count()
}
