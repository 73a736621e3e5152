//! Testing a prompt's line editor with keys that are erased again.
//!
//! Output can look like any prompt, but only a real prompt answers keys as its editor does.

use std::{sync::Arc, time::Duration};

use boardhand_console::{Cursor, Row};
use boardhand_profile::{Language, Profile};
use boardhand_session::Failure;
use tokio::time::Instant;

use super::{
    damage::saw_damage,
    echo::{MAX_DEBRIS, is_damaged_prompt},
    echo_timeout,
    erase::{empty_line, erase_key},
    pace::{FIRST_PIECE, Pace},
    send::send_paced,
};
use crate::{
    conversation::Conversation,
    debug,
    timing::{ERASE_ECHO, KEY_ECHO, QUICK_KEY_ECHO, STEP},
};

const BLANK: &[u8] = b" ";
/// Ctrl-F does nothing at the end of an editor's line, while a plain tty shows it as `^F`. There are two, so
/// that one lost byte cannot make a tty look like an editor.
const CONTROL_KEYS: &[u8] = b" \x06\x06 ";
const CTRL_F: u8 = 0x06;
/// How often keys are sent to one line that looks like a prompt. One test may fail through damage.
pub(crate) const MAX_TESTS: u32 = 5;
/// How often a test is made whose result may be due to damage.
const ATTEMPTS: usize = 3;
/// Sent to a line that should be empty. Three, since the wire may drop one.
const SPARE_BACKSPACES: usize = 3;
const SPARE_ROUNDS: usize = 8;

/// Who echoes the keys at a prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum EchoSource {
    /// An editor that acts on control keys. While its command runs, a tty may echo in its place.
    Editor,
    /// A shell that may keep control keys in its line. While its command runs, nothing echoes.
    Firmware,
    /// A tty, which echoes whether or not the program reads.
    Tty,
    /// Nothing echoes, or what does cannot erase the keys again.
    #[default]
    Untestable,
}

impl EchoSource {
    /// Whether its answer to keys tells a prompt from output that looks like one.
    pub(crate) fn tells_prompts(self) -> bool {
        matches!(self, Self::Editor | Self::Firmware)
    }
}

/// What has been found out about the line at a prompt that is no shell's or bootloader's.
#[derive(Clone, Default)]
pub(crate) struct LineEditor {
    pub(crate) prompt: String,
    pub(crate) profile: Option<Arc<Profile>>,
    pub(crate) echo_source: EchoSource,
    /// The longest line that it is known to hold.
    pub(super) room: usize,
    /// Where its last prompt starts in the log. At any other, another program may have the same prompt.
    pub(crate) line_start: Option<Cursor>,
    /// The prompt at which it was left waiting for the rest of a command.
    pub(crate) open_prompt: Option<String>,
    /// The epoch in which `echo_source` was found out.
    epoch: Option<u64>,
}

impl LineEditor {
    pub(crate) fn is_python(&self) -> bool {
        self.profile.as_ref().is_some_and(|profile| profile.language == Some(Language::Python))
    }

    /// Whether its echo may hide that the line is full. Such a program may know no Ctrl-U or Ctrl-C either.
    pub(super) fn may_overflow(&self) -> bool {
        self.profile.as_ref().is_none_or(|profile| profile.may_overflow())
    }

    pub(super) fn is_basic(&self) -> bool {
        self.profile.as_ref().is_some_and(|profile| profile.basic_editor)
    }
}

/// Takes `prompt` for the one at which the next command is typed.
pub(crate) fn select_editor(c: &mut Conversation, prompt: &str) {
    let last = c.state::<LineEditor>();
    let is_damaged =
        last.profile.is_some() && c.session().profiles().at(prompt).is_none() && is_damaged_prompt(c, &last.prompt);
    let prompt = if is_damaged { last.prompt.clone() } else { prompt.to_owned() };
    let (snapshot, editor) = (c.snapshot(), c.state::<LineEditor>());
    // The result is kept for these two kinds: a test leaves traces there, and neither starts other
    // programs.
    let is_lasting = matches!(editor.echo_source, EchoSource::Firmware | EchoSource::Untestable);
    let is_same = editor.line_start == Some(snapshot.line_start) || (is_lasting && editor.prompt == prompt);
    let profile = c.session().profiles().at(&prompt);
    if !is_same || editor.epoch != Some(snapshot.epoch) {
        *c.state_mut() = LineEditor { prompt, ..LineEditor::default() };
    }
    c.state_mut::<LineEditor>().profile = profile;
}

/// Finds out who echoes here, unless that is known.
pub(crate) async fn test_line_editor(c: &mut Conversation) -> Result<(), Failure> {
    if c.state::<LineEditor>().epoch.is_some() {
        return Ok(());
    }
    let can_test = c.settings().has_echo && c.has_terminal();
    let echo_source = if can_test { find_echoer(c).await? } else { Some(EchoSource::Untestable) };
    debug!("tested the line editor with blanks and Ctrl-F: {echo_source:?}");
    let (epoch, has_terminal) = (c.snapshot().epoch, c.has_terminal());
    let editor = c.state_mut::<LineEditor>();
    (editor.echo_source, editor.epoch) = (echo_source.unwrap_or_default(), echo_source.map(|_| epoch));
    if !editor.may_overflow() || editor.echo_source == EchoSource::Tty || !has_terminal {
        editor.room = editor.profile.as_ref().and_then(|profile| profile.line_limit).unwrap_or(usize::MAX);
    }
    Ok(())
}

/// `None` if every test was damaged.
async fn find_echoer(c: &mut Conversation) -> Result<Option<EchoSource>, Failure> {
    c.catch_up().await?;
    if c.state::<LineEditor>().is_basic() {
        let (before, from) = (c.row(), c.snapshot().end);
        if empty_line(c).await? {
            return Ok(Some(EchoSource::Firmware));
        }
        // Another program has this prompt, and its tty has kept the firmware's Backspace.
        if c.echo_since(from).ends_with(b"^H") {
            c.state_mut::<LineEditor>().echo_source = EchoSource::Tty;
            backspace(c, 0, &before).await?;
            return Ok(Some(EchoSource::Tty));
        }
    }
    let (mut erases, mut kept_blanks) = (false, 0);
    for attempt in 0..ATTEMPTS {
        let before = c.row();
        let echo = echo_of(c, BLANK, key_timeout(c)).await?;
        let has_erased = backspace(c, BLANK.len(), &before).await?;
        erases = echo.is_some() && has_erased;
        kept_blanks += usize::from(echo.is_some() && !has_erased);
        if erases {
            c.state_mut::<Pace>().is_careful |= attempt > 0 && c.may_lose_bytes();
            break;
        } else if echo.is_none() && !c.may_lose_bytes() {
            return Ok(Some(EchoSource::Untestable));
        }
    }
    if kept_blanks == ATTEMPTS {
        // Only Enter empties this line. That is safe, since it holds only blanks.
        let (sent, prompt) = (c.snapshot().end, c.state::<LineEditor>().prompt.clone());
        c.send(c.settings().enter.as_bytes()).await?;
        let is_back = |c: &Conversation| c.has_new_line(sent) && c.snapshot().line == prompt;
        c.until(STEP, |c| c.now(()).filter(|_| is_back(c))).await?;
        return Ok(Some(EchoSource::Untestable));
    }
    if !erases {
        return Ok(None);
    }
    for _ in 0..ATTEMPTS {
        let (before, from) = (c.row(), c.transcript().end());
        let echo = echo_of(c, CONTROL_KEYS, key_timeout(c)).await?;
        backspace(c, CONTROL_KEYS.len(), &before).await?;
        // If the keys were kept without being shown, erasing them also erases the end of the prompt.
        let has_kept = c.bytes_since(from).contains(&CTRL_F) || c.row().left.len() + 2 == before.left.len();
        match echo.as_deref() {
            Some(" ^F^F ") => return Ok(Some(EchoSource::Tty)),
            Some("  ") => return Ok(Some(if has_kept { EchoSource::Firmware } else { EchoSource::Editor })),
            _ => c.state_mut::<Pace>().is_careful |= c.may_lose_bytes(),
        }
    }
    Ok(None)
}

/// Whether the unfinished line answers keys as `echo_source` does at its prompt. Lines that come
/// meanwhile are left for whoever follows the command.
pub(crate) async fn answers_keys(c: &mut Conversation, echo_source: EchoSource) -> Result<bool, Failure> {
    let following = c.read_from(c.snapshot().line_start);
    let answers = try_keys(c, if echo_source == EchoSource::Editor { CONTROL_KEYS } else { BLANK }).await;
    c.resume(following);
    answers
}

async fn try_keys(c: &mut Conversation, keys: &[u8]) -> Result<bool, Failure> {
    c.catch_up().await?;
    let (before, blanks) = (c.row(), " ".repeat(count_blanks(keys)));
    // A test that fails is made again, so it need not wait long.
    let limit = echo_timeout(c).max(c.scale(QUICK_KEY_ECHO));
    if echo_of(c, keys, limit).await?.is_none_or(|echo| echo != blanks) {
        return backspace(c, keys.len(), &before).await.map(|_| false);
    }
    let from = c.transcript().end();
    send_paced(c, &erase_key(c).repeat(blanks.len())).await?;
    if c.until(limit, |c| c.now(()).filter(|_| c.row().left == before.left)).await?.is_some() {
        return Ok(true);
    }
    // Either the wire has damaged the erasing, or those blanks were output.
    backspace(c, keys.len(), &c.row()).await?;
    let has_moved_back = c.echo_since(from).iter().any(|byte| matches!(byte, b'\x08' | b'\x1b'));
    let answers = has_moved_back && is_only_damage(c, from);
    if answers && c.row().left != before.left && c.may_lose_bytes() {
        saw_damage(c);
    }
    Ok(answers)
}

/// Whether the text that has come from `cursor` on is no more than a damaged byte can leave.
pub(crate) fn is_only_damage(c: &Conversation, cursor: Cursor) -> bool {
    let mut transcript = c.session().transcript(cursor);
    transcript.push(&c.bytes_since(cursor));
    let lines = String::from_iter(transcript.by_ref().filter(|line| !line.is_kernel()).map(|line| line.text));
    (lines + &transcript.rest().line.text).trim().chars().count() <= MAX_DEBRIS
}

/// What `keys` add to the unfinished line, if all their blanks come back there.
async fn echo_of(c: &mut Conversation, keys: &[u8], limit: Duration) -> Result<Option<String>, Failure> {
    let (before, lines) = (c.row().left, c.lines().len());
    send_paced(c, keys).await?;
    let sent_at = Instant::now();
    let echo = |c: &Conversation| match c.row().left.strip_prefix(&before) {
        _ if c.lines().len() != lines => c.now(None),
        Some(echo) if count_blanks(echo.as_bytes()) >= count_blanks(keys) => c.now(Some(echo.to_owned())),
        _ => None,
    };
    let echo = c.until(limit, echo).await?.flatten();
    if echo.is_some() {
        c.state_mut::<Pace>().echoed_in(sent_at.elapsed());
    }
    Ok(echo)
}

/// Erases `count` bytes one by one, and goes on until that has no more effect: this proves an
/// empty line even if damage keeps it from looking `bare`. Tells whether anything was erased.
pub(crate) async fn backspace(c: &mut Conversation, count: usize, bare: &Row) -> Result<bool, Failure> {
    let piece = c.state::<Pace>().piece.clamp(SPARE_BACKSPACES, FIRST_PIECE);
    let (mut left, mut has_erased) = (count, false);
    for _ in 0..count.div_ceil(piece) + SPARE_ROUNDS {
        let (before, is_spare) = (c.row(), left == 0);
        let size = if is_spare { SPARE_BACKSPACES } else { left.min(piece) };
        left = left.saturating_sub(size);
        send_paced(c, &erase_key(c).repeat(size)).await?;
        let (timeout, answer_time) = (echo_timeout(c), key_timeout(c));
        let has_ended = |c: &Conversation| match c.row() {
            row if row.left.len() + size == before.left.len() => c.now(()),
            row if row == *bare => {
                c.after(if is_spare { timeout.min(c.scale(ERASE_ECHO)) } else { Duration::ZERO }, ())
            }
            row => c.after(if is_spare && row == before && !has_erased { answer_time } else { timeout }, ()),
        };
        c.until(2 * answer_time, has_ended).await?;
        if c.row() != before {
            has_erased = true;
        } else if is_spare {
            break;
        }
    }
    Ok(has_erased)
}

pub(super) fn key_timeout(c: &Conversation) -> Duration {
    echo_timeout(c).max(c.scale(KEY_ECHO))
}

pub(super) fn count_blanks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b' ').count()
}
