//! Emptying a line editor, and being sure of it: text left behind would run with the next line.

use boardhand_console::Row;
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

use super::{
    CTRL_Q, TypedLine,
    damage::saw_damage,
    echo::resembles,
    echo_timeout,
    editor::{EchoSource, LineEditor, backspace},
    erase::erase_key,
    listener::{is_foreign, prompt_changed},
    room::backspace_command,
    rules::LineRules,
};
use crate::{
    CTRL_C, CTRL_U,
    conversation::Conversation,
    debug,
    prompt_shape::{has_clock, has_same_shape, is_same_row},
    timing::{
        ECHO_SETTLE, ERASE_ECHO, ERASE_LIMIT, INTERRUPT_PROMPT, KEY_ECHO, KNOWN_PROMPT_QUIET, LIKELY_PROMPT_QUIET,
        PROMPT_QUIET, UNSURE_PROMPT_QUIET,
    },
};

const ATTEMPTS: u32 = 6;
/// Each erased attempt makes the unfinished line longer, and a long one is not looked at as a prompt.
const MAX_ERASED_BYTES: usize = 1024;

/// The most characters that NSH and msh can hold.
const FIRMWARE_LINE: usize = 80;

/// How many terminal queries had been answered when the shell's line was last known to be empty.
#[derive(Clone, Default)]
struct QueryAnswers(u64);

/// Whether the last prompt was that of a shell which may keep Ctrl-U and Ctrl-C in its line.
pub(crate) fn is_at_firmware(c: &Conversation) -> bool {
    let editor = c.state::<LineEditor>();
    editor.echo_source == EchoSource::Firmware && c.known_prompt() == Some(editor.prompt.as_str())
}

/// What empties a half-typed line when there is no time to see that it has.
pub(crate) fn clearing_keys(c: &Conversation) -> Vec<u8> {
    let longest = c.state::<LineEditor>().room.clamp(FIRMWARE_LINE, MAX_ERASED_BYTES);
    if is_at_firmware(c) { erase_key(c).repeat(longest) } else { CTRL_U.to_vec() }
}

/// Clears what was typed of `line`. `is_silent` says that nothing at all was echoed.
pub(super) async fn clear_attempt(
    c: &mut Conversation,
    line: &TypedLine<'_>,
    prompt: &Row,
    is_silent: bool,
) -> Result<(), Failure> {
    debug!("erasing what was typed");
    if line.is_at_prompt() && backspace_command(c, line, prompt).await? {
        return Ok(());
    }
    clear_line(c, line.rules, prompt, is_silent).await
}

async fn clear_line(c: &mut Conversation, rules: LineRules, prompt: &Row, is_silent: bool) -> Result<(), Failure> {
    if is_silent {
        // Something may be running after all, and Ctrl-C could ruin its work.
        c.send(&[CTRL_Q, CTRL_U].concat()).await?;
        let timeout = echo_timeout(c);
        c.until(4 * timeout, |c| c.after(timeout, ())).await?;
        if c.lines().is_empty() && c.row() == *prompt {
            c.mark_line_empty();
            return Ok(());
        }
    }
    // Ctrl-U comes first, since Ctrl-C has side effects: it ends a getty, a router's configuration mode,
    // and a BusyBox shell that was started with the signal ignored.
    let is_short = c.transcript().unfinished_extent().1 < MAX_ERASED_BYTES;
    if !rules.clears_with_ctrl_c && is_short && !prompt.left.is_empty() && erase_line(c, prompt).await? {
        return Ok(());
    }
    let buried = c.known_prompt().map(str::to_owned).filter(|_| prompt.left.is_empty());
    interrupt_line(c, &buried.unwrap_or(prompt.left.clone())).await
}

/// An echo behind a log line that never ends would be taken for a part of that line.
pub(super) async fn leave_log_row(c: &mut Conversation) -> Result<(), Failure> {
    redraw_after_log(c, Conversation::is_at_known_prompt).await.map(drop)
}

/// Has the line drawn on a new row while a log line is on the last. Tells whether it then `is_drawn`.
pub(super) async fn redraw_after_log(
    c: &mut Conversation,
    is_drawn: impl Fn(&Conversation) -> bool + Send + Sync,
) -> Result<bool, Failure> {
    let key = c.state::<LineEditor>().profile.as_ref().and_then(|profile| profile.redraw_key.clone());
    for _ in 0..ATTEMPTS {
        let Some(key) = key.as_ref().filter(|_| c.transcript().rest().kernel.is_some()) else { break };
        debug!("a log line has not ended its row; drawing the prompt again");
        c.send(key.as_bytes()).await?;
        let is_drawn = c.until(KEY_ECHO, |c| c.now(()).filter(|_| is_drawn(c))).await?.is_some();
        // The prompts above are no sign that a line has run.
        c.catch_up().await?;
        if is_drawn {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Counts in `retypes` a command that must be typed again, though its Enter seemed to arrive.
pub(crate) fn count_retype(c: &mut Conversation, retypes: &mut u32) -> Result<(), Failure> {
    saw_damage(c);
    debug!("the command was drawn again instead of running, so its Enter was damaged; typing it again");
    *retypes += 1;
    if *retypes < ATTEMPTS { Ok(()) } else { Err(Failure::new(Cause::NoisyLine, "the command's Enter never arrived")) }
}

/// Clears a `command` that a prompt has drawn again instead of taking it.
pub(crate) async fn clear_redrawn(c: &mut Conversation, command: &str) -> Result<(), Failure> {
    c.catch_up().await?;
    let bare = Row { left: c.state::<LineEditor>().prompt.clone(), right: String::new() };
    backspace(c, command.len(), &bare).await?;
    if c.row() != bare {
        abandon_line(c).await?;
    }
    Ok(())
}

/// Clears a line that seemed to have been entered.
pub async fn abandon_line(c: &mut Conversation) -> Result<(), Failure> {
    let prompt = c.known_prompt().unwrap_or_default().to_owned();
    interrupt_line(c, &prompt).await
}

/// An answer to a terminal query that nobody read is in the shell's line, and would run before ours.
pub(crate) async fn erase_unread_answer(c: &mut Conversation) -> Result<(), Failure> {
    if c.state::<QueryAnswers>().0 != c.snapshot().answers
        && c.dialect().is_some_and(|dialect| dialect.line_rules().keeps_query_answers)
    {
        debug!("an answer to a terminal query may be in the shell's line; sending Ctrl-U");
        c.state_mut::<QueryAnswers>().0 = c.snapshot().answers;
        c.send(CTRL_U).await?;
        c.until(ERASE_LIMIT, |c| c.after(ERASE_ECHO, ())).await?;
    }
    Ok(())
}

/// Whether Ctrl-U brought back the bare prompt.
pub(super) async fn erase_line(c: &mut Conversation, prompt: &Row) -> Result<bool, Failure> {
    for _ in 0..2 {
        c.send(CTRL_U).await?;
        let timeout = echo_timeout(c);
        let is_bare = |c: &Conversation| match is_same_row(&c.row(), prompt) {
            true => c.after(ECHO_SETTLE, true),
            false => c.after(timeout, false),
        };
        if c.until(2 * timeout, is_bare).await? == Some(true) {
            c.mark_line_empty();
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether Ctrl-C has made the tty drop the line without signalling the shell, as happens on a console that
/// is not the shell's controlling terminal. Ctrl-U then finds nothing to erase.
async fn has_flushed(c: &mut Conversation) -> Result<bool, Failure> {
    let row = c.row();
    if !row.left.ends_with("^C") {
        return Ok(false);
    }
    c.send(&CTRL_U.repeat(3)).await?;
    c.pause(echo_timeout(c)).await?;
    Ok(c.lines().is_empty() && c.row() == row)
}

/// Whether a line has ended in `^C`, or the `typed` one with nothing after it.
fn has_seen_interrupt(c: &Conversation, typed: &Row) -> bool {
    c.lines().iter().any(|line| line.text.ends_with("^C") || line.text.trim_end() == typed.left.trim_end())
}

/// Clears the line with Ctrl-C. A new prompt on a new line proves that it has worked.
pub(crate) async fn interrupt_line(c: &mut Conversation, prompt: &str) -> Result<(), Failure> {
    let (kind, known) = (c.session().classify(prompt), c.known_prompt().unwrap_or_default().to_owned());
    for attempt in 1..=ATTEMPTS {
        c.catch_up().await?;
        let (sent, typed) = (c.transcript().end(), c.row());
        if attempt > 1 && kind != Some(Prompt::Bootloader) && has_flushed(c).await? {
            debug!("the tty has dropped the line, and the shell got no signal; pressing Enter for a new prompt");
            c.send(c.settings().enter.as_bytes()).await?;
        } else {
            debug!("clearing the line with Ctrl-C, attempt {attempt} of {ATTEMPTS}");
            c.send(&[if attempt > 1 { CTRL_Q } else { b"" }, CTRL_C].concat()).await?;
        }
        let timeout = echo_timeout(c) * attempt;
        let is_fresh = |c: &Conversation| match c.snapshot() {
            _ if !c.has_new_line(sent + 1) => None,
            // `prompt` was read while its editor was drawing its clock anew.
            snapshot if attempt > 1 && has_clock(&typed.left) && has_same_shape(&snapshot.line, &typed.left) => {
                c.after(PROMPT_QUIET, ())
            }
            // With no known prompt, a new line may be another program's output, and proves nothing.
            _ if prompt.is_empty() => c.after(PROMPT_QUIET, ()).filter(|_| has_seen_interrupt(c, &typed)),
            snapshot if snapshot.line == prompt => c.after(KNOWN_PROMPT_QUIET, ()),
            snapshot if has_same_shape(&snapshot.line, prompt) => c.after(PROMPT_QUIET, ()),
            // The prompt that the line was typed at had come back damaged.
            snapshot if !known.is_empty() && snapshot.line == known => c.after(PROMPT_QUIET, ()),
            snapshot if snapshot.prompt.is_some() && resembles(prompt, &snapshot.line) => {
                c.after(LIKELY_PROMPT_QUIET, ())
            }
            _ if c.lines().iter().skip(1).any(|line| line.text.starts_with(prompt)) => c.now(()),
            // A stray byte, or the blank that tested a bootloader, had been taken for the end of the
            // prompt.
            snapshot if snapshot.prompt.is_some() && prompt.starts_with(&snapshot.line) => c.after(PROMPT_QUIET, ()),
            snapshot if snapshot.line == prompt.trim_end() => c.after(UNSURE_PROMPT_QUIET, ()),
            // Another program's unfinished line had been taken for the prompt.
            snapshot if kind.is_none() && snapshot.prompt == Some(Prompt::Shell) => c.after(LIKELY_PROMPT_QUIET, ()),
            // A shell's prompt may show the time, or the last exit code.
            snapshot if snapshot.prompt == kind && matches!(kind, Some(Prompt::Shell | Prompt::Bootloader)) => {
                c.after(LIKELY_PROMPT_QUIET, ())
            }
            _ => None,
        };
        if c.until(timeout + INTERRUPT_PROMPT, is_fresh).await?.is_some() {
            c.mark_line_empty();
            return Ok(());
        }
        // The last dialect decides, not `kind`: a shell's prompt that is damaged may look like a REPL's.
        let (shown, proven) = (c.snapshot().line.clone(), c.last_dialect().map(|dialect| dialect.prompt()));
        if is_foreign(c, &shown, prompt, proven) {
            c.mark_line_empty();
            return Err(prompt_changed(c, &shown));
        }
    }
    Err(Failure::new(
        Cause::NoisyLine,
        "a line did not come back as typed, and its prompt did not return; Enter was never pressed",
    ))
}
