//! Drawing a prompt from a silent console, without answering a question, repeating a bootloader's
//! last command, using up a password attempt or writing into a program's input.
//!
//! What comes back for Ctrl-L tells who is reading. Enter is pressed only where this port is known
//! to have been left at a prompt that nothing else can draw.

use std::sync::{Arc, LazyLock};

use boardhand_console::without_escapes;
use boardhand_profile::{Profile, ProfileDialect, Stage};
use boardhand_session::{Activity, Failure, Owner};
use regex::Regex;

use super::{
    buried_gate::take_buried_shell,
    port_memory::{has_drawn_question, has_left_key_reader, left_running, was_left_at_shell},
};
use crate::{
    BACKSPACE, CTRL_C, CTRL_D, CTRL_U,
    conversation::Conversation,
    debug,
    line_editor::{ExpectedProfile, LineRules, TypedLine, backspace, empty_line, enter_line, is_at_firmware},
    settings::Probe,
    timing::{BRIEF_ECHO, ECHO_SETTLE, GETTY_RESPAWN, KEY_ECHO, PROBE_ECHO_END, STEP, Scaled},
};

const CTRL_L: &[u8] = b"\x0c";
/// Ctrl-E goes to the line's end. Ctrl-U goes twice, since what a lost one leaves would run with our line.
const EMPTY_LINE: &[u8] = b"\x05\x15\x15";

/// A jump to a row below the first, which no line editor makes.
static SCREEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[([2-9]|[1-9][0-9]+);[0-9]+H").expect("valid"));

/// Who reads the console's input, as far as a probe shows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    Silent,

    Drawn,

    Program,
    FullScreen,

    Editor,
    /// Nothing has drawn a prompt, and the command or the port's past suggests a console that has none.
    MayBeModem,
}

/// A modem's result is no longer than this.
const RESULT_BYTES: u64 = 256;

/// The command that this job is to run.
#[derive(Clone, Default)]
struct Intent {
    command: String,
    has_tried_modem: bool,
}

/// Lets the form of `command` tell what kind of console the caller expects.
pub(crate) fn intend(c: &mut Conversation, command: &str) {
    c.job_state::<Intent>().command = command.into();
}

/// The profile with no prompt that this console may have.
fn likely_modem(c: &mut Conversation) -> Option<Arc<Profile>> {
    let (Intent { command, has_tried_modem }, port) = (c.job_state::<Intent>().clone(), c.session().port_memory());
    let is_open = !has_tried_modem && c.snapshot().profile.is_none();
    // No prompt will ever show that a modem's command has ended. Any other might take the greeting for its input.
    let fits = |it: &&Arc<Profile>| match left_running(c) {
        Some(running) => it.command_form.is_match(&running) && port.profile.as_ref() == Some(&it.name),
        None => it.command_form.is_match(&command) || port.profile.as_ref() == Some(&it.name),
    };
    c.session().profiles().all().iter().filter(|profile| is_open && profile.is_promptless()).find(fits).cloned()
}

/// The same, once in a job, if a probe has found `reader`.
pub(super) fn take_likely_modem(c: &mut Conversation, reader: Reader) -> Option<Arc<Profile>> {
    let modem = likely_modem(c).filter(|_| reader == Reader::MayBeModem)?;
    c.job_state::<Intent>().has_tried_modem = true;
    Some(modem)
}

/// The same, if raw input has just had such a console's result for its answer.
pub(super) fn take_answering_modem(c: &mut Conversation) -> Option<Arc<Profile>> {
    let tail = c.bytes_since(c.snapshot().end.saturating_sub(RESULT_BYTES));
    let last = String::from_utf8_lossy(&tail).trim_end().lines().next_back()?.trim().to_owned();
    let has_answered = c.snapshot().is_answering && c.snapshot().line.is_empty();
    likely_modem(c).filter(|modem| has_answered && modem.results.is_match(&last))?;
    take_likely_modem(c, Reader::MayBeModem)
}

impl Reader {
    pub(super) fn meaning(self) -> &'static str {
        match self {
            Self::Silent => "no echo: a password prompt, a busy bootloader or a dead line",
            Self::Drawn => "a line editor, which should now have drawn its prompt",
            Self::Program => "that only the tty echoes: a program is running, or the shell has no line editor",
            Self::FullScreen => "a full-screen program",
            Self::Editor => "a line editor that shows its prompt only for Enter",
            Self::MayBeModem => "no prompt, as at a modem",
        }
    }
}

pub(super) async fn probe(c: &mut Conversation) -> Result<Reader, Failure> {
    let typed_in = c.typed_in();
    c.mark_line_empty();
    if typed_in == Some(c.snapshot().epoch) {
        // Half a line of ours is waiting, which must not be entered.
        debug!("clearing a line that an earlier job left half typed");
        if is_at_firmware(c) {
            return backspace(c, c.row().left.len(), &c.row()).await.map(|_| Reader::Drawn);
        }
        return c.send(CTRL_C).await.map(|()| Reader::Drawn);
    }
    let reader = match c.settings().probe.clone() {
        _ if has_left_key_reader(c) => Reader::Program,
        Probe::Text(text) if left_running(c).is_none() => {
            debug!("probing with the configured text, of {} bytes", text.len());
            return c.send(text.as_bytes()).await.map(|()| Reader::Drawn);
        }
        Probe::Text(_) | Probe::BuiltIn if c.settings().has_echo => probe_by_echo(c).await?,
        Probe::BuiltIn if likely_modem(c).is_some() => Reader::MayBeModem,
        // With no echo, nothing tells a shell from a password prompt.
        _ => Reader::Silent,
    };
    if reader == Reader::Drawn {
        c.allow(STEP);
    }
    Ok(reader)
}

async fn probe_by_echo(c: &mut Conversation) -> Result<Reader, Failure> {
    let echo = press(c, CTRL_L).await?;
    if without_escapes(&echo).contains("^L") {
        press(c, BACKSPACE).await?;
        let is_bare_shell = |owner: &Owner| matches!(owner, Owner::Shell { has_editor: false, .. });
        return if SCREEN.is_match(&echo) {
            Ok(Reader::FullScreen)
        } else if take_buried_shell(c) {
            enter_comment(c, Reader::Program).await
        } else {
            enter_if_left_at(c, is_bare_shell, Reader::Program).await
        };
    }
    if let Some(profile) = owner_of_echo(c, &echo) {
        return draw_as(c, &profile).await;
    }
    if SCREEN.is_match(&echo) {
        return Ok(Reader::FullScreen);
    }
    let has_drawn = echo.contains(['\r', '\x1b']) && !c.snapshot().line.is_empty();
    if !has_drawn && likely_modem(c).is_some() {
        return press_briefly(c, BACKSPACE).await.map(|_| Reader::MayBeModem);
    }
    if let Some(profile) = known_firmware(c).filter(|_| !(has_drawn && c.snapshot().prompt.is_some())) {
        return draw_as(c, &profile).await;
    }
    if echo.contains('\x0c') {
        // A tty that echoes control keys as they are does not erase them again.
        let is_erased = press(c, BACKSPACE).await?.contains('\x08');
        return if is_erased { redraw_editor(c).await } else { Ok(Reader::Program) };
    }
    if has_drawn {
        let is_question = has_drawn_question(c, &without_escapes(&echo));
        return if is_question { Ok(Reader::Program) } else { redraw_empty(c).await };
    }
    let is_buried = c.lines().iter().any(|line| ["# ", "$ "].iter().any(|end| line.text.contains(end)));
    let erased = press_briefly(c, BACKSPACE).await?;
    // The wire may have damaged the `^L`. The tty erases its two columns all the same.
    if erased.contains("\x08 \x08\x08 \x08") {
        return Ok(Reader::Program);
    }
    // With the echo off, readline clears the screen and draws its prompt only for a new line.
    if echo.contains("\x1b[H")
        && without_escapes(&(echo.clone() + &erased)).chars().all(char::is_control)
        && was_left_at_shell(c)
    {
        return press(c, CTRL_C).await.map(|_| Reader::Drawn);
    }
    // Other output may have buried the prompt at once.
    if echo.contains("\x1b[H") || is_buried {
        return redraw_empty(c).await;
    }
    if !(echoes_blank(c).await? || echoes_blank(c).await?) {
        return Ok(Reader::Silent);
    }
    c.until(BRIEF_ECHO, |c| c.after(ECHO_SETTLE, ())).await?;
    let erased = String::from_utf8_lossy(&c.echo_since(c.sent_cursor())).into_owned();
    match owner_of_echo(c, &erased) {
        Some(profile) => draw_as(c, &profile).await,
        None => redraw_editor(c).await,
    }
}

/// The profile whose line editor alone answers a key with `echo`.
fn owner_of_echo(c: &Conversation, echo: &str) -> Option<Arc<Profile>> {
    c.session().profiles().all().iter().find(|profile| profile.editor_echo.is_match(echo)).cloned()
}

/// The firmware that the user has named, that has shown itself, or at whose prompt the port was left.
pub(super) fn known_firmware(c: &Conversation) -> Option<Arc<Profile>> {
    let port = c.session().port_memory();
    let left_at = port.profile.filter(|_| port.activity == Activity::AtPrompt);
    let profile = c.snapshot().profile.clone().or_else(|| c.session().profiles().all().named(&left_at?).cloned())?;
    let is_firmware = profile.dialect == ProfileDialect::Prompt && profile.stage != Stage::Program;
    (is_firmware && !profile.is_promptless() && !c.is_nested()).then_some(profile)
}

/// Draws the prompt of a firmware's shell, if an editor is listening. A comment does that by default, since
/// unlike an empty line it cannot accept a question's default.
async fn draw_as(c: &mut Conversation, profile: &Arc<Profile>) -> Result<Reader, Failure> {
    // A command that was left running there may be asking for a line.
    if left_running(c).is_some() {
        return Ok(if press_briefly(c, BACKSPACE).await?.is_empty() { Reader::Silent } else { Reader::Editor });
    }
    c.state_mut::<ExpectedProfile>().0 = Some(profile.clone());
    let is_listening = empty_line(c).await;
    c.state_mut::<ExpectedProfile>().0 = None;
    if !is_listening? {
        return Ok(Reader::Silent);
    }
    let keys = profile.probe.clone().unwrap_or_else(|| format!("#{}", c.settings().enter));
    debug!("probing with {keys:?}, which draws the prompt of `{}`", profile.name);
    let sent = c.snapshot().end;
    c.send(keys.as_bytes()).await?;
    let is_drawn = |c: &Conversation| c.now(()).filter(|_| c.has_new_line(sent + 1) && c.snapshot().prompt.is_some());
    c.until(GETTY_RESPAWN, is_drawn).await.map(|_| Reader::Drawn)
}

/// What comes back for `keys`.
async fn press(c: &mut Conversation, keys: &[u8]) -> Result<String, Failure> {
    press_within(c, keys, KEY_ECHO).await
}

async fn press_briefly(c: &mut Conversation, keys: &[u8]) -> Result<String, Failure> {
    press_within(c, keys, BRIEF_ECHO).await
}

async fn press_within(c: &mut Conversation, keys: &[u8], limit: Scaled) -> Result<String, Failure> {
    c.catch_up().await?;
    let sent = c.snapshot().end;
    c.send(keys).await?;
    if c.until(limit, |c| c.now(()).filter(|_| c.snapshot().text_at > c.sent_at())).await?.is_some() {
        c.until(KEY_ECHO, |c| c.after(PROBE_ECHO_END, ())).await?;
    }
    let echo = c.echo_since(sent);
    debug!("probed with \"{}\"; {} bytes came back", keys.escape_ascii(), echo.len());
    Ok(String::from_utf8_lossy(&echo).into_owned())
}

/// A line editor has drawn its line, whose end may be half-typed text that looks like a prompt.
async fn redraw_empty(c: &mut Conversation) -> Result<Reader, Failure> {
    press_briefly(c, EMPTY_LINE).await?;
    let sent = c.snapshot().end;
    c.send(CTRL_L).await?;
    let is_drawn = |c: &Conversation| match c.snapshot() {
        snapshot if snapshot.end == sent => None,
        snapshot if snapshot.prompt.is_some() => c.now(()),
        _ => c.after(PROBE_ECHO_END, ()),
    };
    c.until(KEY_ECHO, is_drawn).await.map(|_| Reader::Drawn)
}

/// Tries keys that make a getty, a bootloader or firmware draw its prompt. They edit their line without a
/// tty.
async fn redraw_editor(c: &mut Conversation) -> Result<Reader, Failure> {
    // A command that was left running there may be asking for a line, and Ctrl-C would end it.
    let may_be_asking = left_running(c).is_some() && c.session().port_memory().owner == Owner::Other;
    // util-linux's getty starts over only at Ctrl-D. After a blank, that key does no harm anywhere else.
    let start_over = [b" ", CTRL_D].concat();
    let keys: &[&[u8]] = if may_be_asking { &[&start_over] } else { &[CTRL_C, &start_over, b"\t"] };
    for key in keys {
        let sent = c.snapshot().end;
        debug!("probing with \"{}\", to make the editor prompt again", key.escape_ascii());
        c.send(key).await?;
        let is_drawn = |c: &Conversation| {
            c.after(ECHO_SETTLE, ()).filter(|_| c.has_new_line(sent + 1) && !c.snapshot().line.trim().is_empty())
        };
        if c.until(GETTY_RESPAWN, is_drawn).await?.is_some() {
            return Ok(Reader::Drawn);
        }
        // Some editors keep control keys in their line, and echo those.
        let echo = c.echo_since(sent);
        press_briefly(c, &BACKSPACE.repeat(key.iter().filter(|byte| echo.contains(byte)).count())).await?;
    }
    enter_if_left_at(c, |owner| *owner == Owner::Other, Reader::Editor).await
}

/// Enters a comment, if the port was left at the prompt of such an owner. Unlike an empty line, a comment
/// cannot accept a question's default.
async fn enter_if_left_at(
    c: &mut Conversation,
    is_such: impl Fn(&Owner) -> bool,
    reader: Reader,
) -> Result<Reader, Failure> {
    let port = c.session().port_memory();
    if port.activity != Activity::AtPrompt || !is_such(&port.owner) {
        return Ok(reader);
    }
    enter_comment(c, reader).await
}

async fn enter_comment(c: &mut Conversation, reader: Reader) -> Result<Reader, Failure> {
    if reader == Reader::Program {
        press_briefly(c, &CTRL_U.repeat(2)).await?;
    }
    // Once only: if no prompt follows, somebody else has started a program meanwhile.
    c.session().remember(|port| port.activity = Activity::Unknown);
    debug!("this port was left at a prompt, so probing with a comment and Enter");
    let answer = enter_line(c, TypedLine::new("#", LineRules::UNKNOWN)).await?;
    c.until(GETTY_RESPAWN, |c| c.now(()).filter(|_| c.snapshot().end > answer)).await.map(|_| Reader::Drawn)
}

async fn echoes_blank(c: &mut Conversation) -> Result<bool, Failure> {
    c.catch_up().await?;
    let expected = c.row().left + " ";
    c.send(b" ").await?;
    // Other output may have ended the line meanwhile.
    let is_echoed = |c: &Conversation| {
        let row = c.row().left;
        c.now(()).filter(|_| row == expected || (!c.lines().is_empty() && row == " "))
    };
    let is_echoed = c.until(KEY_ECHO, is_echoed).await?.is_some();
    c.send(BACKSPACE).await?;
    Ok(is_echoed)
}
