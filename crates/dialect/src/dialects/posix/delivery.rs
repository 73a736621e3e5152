//! Getting our functions and a command into the shell, over lines that any editor takes.

use boardhand_console::{Cursor, MARKER};
use boardhand_session::{Cause, Failure};

use super::{
    FramedCommand, LINE_RULES,
    frame::{self, CallOptions, Payload},
    functions::{CHECKSUMS, Checksums, ShellSetup},
    identify::{Answer, ask_shell, remember_shell, shell_id},
    intent::sets_state,
    sample::sample_line,
};
use crate::{
    conversation::Conversation,
    debug,
    line_editor::{TypedLine, abandon_line, enter_line, row_margin, still_shows, try_line},
    route::{check_same_shell, forget_shell, record_shell},
};

/// BusyBox cuts a line at 1022 characters, and at 510 as OpenWrt builds it.
const RELIABLE_LINE: usize = 480;
/// A line that fails is typed again whole, so on a wire that may fail it is shorter.
const SERIAL_LINE: usize = 240;
/// The line that calls a stored command needs this much.
const NARROWEST_LINE: usize = 46;
/// How often our functions are sent before giving up on a shell that does not take them.
const DEFINITIONS: usize = 4;

/// Whether the last command has failed. After a syntax error, bash expands no alias at the start of its next line.
#[derive(Clone, Default)]
pub(super) struct LastFailed(pub(super) bool);

/// Types and enters the command. Returns whether the shell keeps its output.
pub(super) async fn deliver(
    c: &mut Conversation,
    payload: &Payload,
    framed: &FramedCommand<'_>,
) -> Result<bool, Failure> {
    if c.state::<Option<ShellSetup>>().is_none() {
        define_base(c).await?;
    }
    if framed.is_exact.is_none() {
        sample_line(c).await?;
    }
    let mut is_stored = false;
    // The line may first show damage while this very command is typed.
    loop {
        let (wants_checksum, before) = (framed.wants_checksum(c.session()), checksum_support(c));
        if wants_checksum && before == Checksums::Undefined {
            debug!("this output needs a checksum; defining the functions for that");
            define(c, CHECKSUMS, |setup| setup.checksums != Checksums::Undefined).await?;
            is_stored = false;
        }
        let is_kept = wants_checksum && checksum_support(c) == Checksums::Ready;
        if framed.is_exact == Some(true) && !is_kept {
            let message =
                "exact output needs mkfifo, tee, grep, dd, wc, md5sum and a writable /tmp or /run on the board";
            return Err(Failure::new(Cause::Unsupported, message));
        }
        if framed.is_callers {
            record_shell(c, shell_id(c), sets_state(framed.command));
        }
        // After the definitions, whose question has an echo of its own.
        c.session().expect_echo(framed.command, &format!("{MARKER}{}", framed.id));
        let Some(setup) = c.state::<Option<ShellSetup>>().clone() else {
            return Err(Failure::new(Cause::Changed, "the shell has lost boardhand's functions"));
        };
        let setup = ShellSetup { has_aliases: setup.has_aliases && !c.state::<LastFailed>().0, ..setup };
        let options = CallOptions { setup: &setup, id: &framed.id, is_counted: c.may_lose_bytes(), is_kept };
        let mut call = payload.call(&options);
        if is_stored || call.len() > line_room(c) {
            if !std::mem::replace(&mut is_stored, true) {
                debug!("the command does not fit one line, so it is stored in a variable first");
                store(c, &payload.text).await?;
                continue;
            }
            call = payload.call_stored(&options);
        }
        if try_line(c, &mut TypedLine::command(&call, LINE_RULES)).await?.is_some() {
            return Ok(is_kept);
        }
    }
}

fn checksum_support(c: &Conversation) -> Checksums {
    c.state::<Option<ShellSetup>>().as_ref().map_or(Checksums::Undefined, |setup| setup.checksums)
}

/// A shell that has only lost a function keeps its id.
pub(super) async fn define_base(c: &mut Conversation) -> Result<(), Failure> {
    debug!("defining boardhand's functions in the shell");
    let wanted = ShellSetup::new(shell_id(c), c.session());
    *c.state_mut::<Option<ShellSetup>>() = Some(wanted.clone());
    let has_taken = |setup: &ShellSetup| (&setup.shell, setup.checksums) == (&wanted.shell, wanted.checksums);
    let defined = define(c, &wanted.definition(), has_taken).await;
    defined.inspect_err(|_| *c.state_mut::<Option<ShellSetup>>() = None)?;
    remember_shell(c).await
}

async fn define(
    c: &mut Conversation,
    definition: &str,
    has_taken: impl Fn(&ShellSetup) -> bool,
) -> Result<(), Failure> {
    for _ in 0..DEFINITIONS {
        store(c, definition).await?;
        while !try_silent(c, &evaluation(definition)).await? {}
        confirm_shell(c).await?;
        if c.state::<Option<ShellSetup>>().as_ref().is_some_and(&has_taken) {
            return Ok(());
        }
    }
    Err(Failure::new(Cause::NoisyLine, "the shell did not take boardhand's functions"))
}

/// Enters `text`, of any length and with no frame. Returns where its answer starts.
pub(super) async fn enter_bare(c: &mut Conversation, text: &str) -> Result<Cursor, Failure> {
    store(c, text).await?;
    enter_line(c, TypedLine::new(&evaluation(text), LINE_RULES)).await
}

/// The line that runs `stored`, if all of it has arrived.
fn evaluation(stored: &str) -> String {
    format!(r#"[ ${{#_bc}} = {} ]&&eval "$_bc""#, stored.len())
}

/// Asks the shell who it is, and fails if it is not the one that the caller knows.
pub(super) async fn confirm_shell(c: &mut Conversation) -> Result<(), Failure> {
    // Another try is for an answer that the wire has damaged beyond recognition.
    if ask_shell(c).await? != Answer::Shell && ask_shell(c).await? != Answer::Shell {
        forget_shell(c);
        return Err(Failure::new(Cause::Changed, "what is on the console no longer answers as a shell"));
    }
    check_same_shell(c, shell_id(c))
}

/// Whether a line that prints nothing has been entered.
pub(super) async fn try_silent(c: &mut Conversation, line: &str) -> Result<bool, Failure> {
    let prompt = c.known_prompt().map(str::to_owned);
    if try_line(c, &mut TypedLine::new(line, LINE_RULES)).await?.is_none() {
        return Ok(false);
    }
    c.await_prompt().await?;
    if c.known_prompt() == prompt.as_deref() || !still_shows(c, line) {
        return Ok(true);
    }
    c.set_known_prompt(prompt);
    abandon_line(c).await.map(|()| false)
}

/// Builds `text` up in a shell variable, over lines that any editor takes.
async fn store(c: &mut Conversation, text: &str) -> Result<(), Failure> {
    let mut stored = None;
    while stored != Some(text.len()) {
        let (line, length) = frame::store(&text[stored.unwrap_or(0)..], stored.is_none(), line_room(c));
        if try_silent(c, &line).await? {
            stored = Some(stored.unwrap_or(0) + length);
        }
    }
    Ok(())
}

pub(super) fn line_room(c: &Conversation) -> usize {
    let row = usize::from(c.session().size().cols).saturating_sub(c.snapshot().line.chars().count());
    match row_margin(c) {
        Some(margin) => row.saturating_sub(margin).clamp(NARROWEST_LINE, SERIAL_LINE),
        None if c.may_lose_bytes() => SERIAL_LINE,
        None => RELIABLE_LINE,
    }
}
