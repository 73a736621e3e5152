//! Anything with a prompt: REPLs, debuggers, microcontrollers' shells and routers.
//!
//! Only the command is entered. Its output ends at the next prompt that answers keys. The console's profile
//! says what else there is to know, such as how to ask for an exit code.

mod exit_code;
mod prompt;
mod python;
mod query;
mod reboot;
mod recognise;

use boardhand_console::Cursor;
use boardhand_session::{Cause, Executed, Failure};

pub use self::python::python_literal;
use self::{
    exit_code::{ask_exit_code, reset_exit_code},
    prompt::{BuriedPrompt, PromptCandidate, ReplWait, classify_idle, end_at_prompt, hold_back_prompt, test_prompt},
    python::{note_script_started, store_script},
    reboot::has_restarted,
};
pub(crate) use self::{reboot::reboot_at_prompt, recognise::recognise_profile};
use super::{
    Dialect, WhenConfigured,
    continuation::{awaits_rest, cancel_entry, is_continuation, is_never_first, is_open},
    markers::{Marker, close_frame, marker},
    posix::is_closing,
};
use crate::{
    console::Command,
    conversation::{Conversation, reset},
    debug,
    follow::{CrashWatch, Event, follow},
    line_editor::{
        LineEditor, LineRules, TypedLine, abandon_line, check_repl_listens, clear_redrawn, count_retype, enter_line,
        mark_not_executed, select_editor, test_line_editor, test_line_length, try_line,
    },
    verdict::check_fits,
};

/// A tty in canonical mode drops what goes beyond 4095 bytes, and still echoes it.
const MAX_LINE: usize = 4000;

/// One command on its way through a REPL.
struct RunningCommand<'a> {
    command: &'a str,
    /// Where its answer starts.
    answer: Cursor,
    /// Whether Python has had the empty line that ends a block.
    is_block_closed: bool,
    retypes: u32,
    paged_at: Cursor,
    tested: Option<PromptCandidate>,
    buried: Option<BuriedPrompt>,
}

pub(super) struct Repl;

#[async_trait::async_trait]
impl Dialect for Repl {
    fn name(&self) -> &'static str {
        "prompt"
    }

    fn title(&self) -> &'static str {
        "a REPL or an unfamiliar prompt"
    }

    fn line_rules(&self) -> LineRules {
        LineRules::TESTED
    }

    fn when_configured(&self) -> WhenConfigured {
        WhenConfigured::Assume
    }

    async fn run(&self, c: &mut Conversation, command: &Command) -> Result<Option<i32>, Failure> {
        run_at_prompt(c, &command.text).await
    }
}

async fn run_at_prompt(c: &mut Conversation, command: &str) -> Result<Option<i32>, Failure> {
    let text = command.trim_end_matches(['\r', '\n']);
    let script_line = store_script(c, text).await?;
    let command = script_line.as_deref().unwrap_or(text);
    prepare_prompt(c, command).await?;
    reset_exit_code(c).await?;
    let (typed_at, profile) = (c.transcript().rest().line.end, c.state::<LineEditor>().profile.clone());
    let resets = profile.as_ref().is_some_and(|profile| profile.resets(text));
    let mut crash_watch = CrashWatch::new(c, resets);
    c.job().update(|progress| progress.span.start = typed_at);
    let line_start = c.snapshot().line_start;
    let answer = start_at_prompt(c, command).await?;
    if script_line.is_some() {
        note_script_started(c, text, line_start, answer);
    }
    let mut running =
        RunningCommand { command, answer, is_block_closed: false, retypes: 0, paged_at: 0, tested: None, buried: None };
    loop {
        hold_back_prompt(c, &running, &mut crash_watch);
        let has_reset = crash_watch.reset_test();
        match follow(c, &mut crash_watch, |c| classify_idle(c, &running, has_reset(c) && !resets)).await {
            Ok(Event::Line(line)) => {
                // The shell that started this program reports its end.
                let is_shells = c.is_nested() || is_closing(&line.text);
                if let (Some((_, Marker::End { exit_code })), true) = (marker(&line.text), is_shells) {
                    close_frame(c, &line, typed_at, None).await;
                    return Ok(Some(exit_code));
                }
                running.buried = BuriedPrompt::in_line(c, &line, running.buried.as_ref()).or(running.buried);
            }
            Ok(Event::Idle(ReplWait::Reset)) => return Err(reset()),
            Ok(Event::Idle(ReplWait::Booting) | Event::WentDown) => return Ok(c.exit_code_of_link()),
            Ok(Event::Idle(ReplWait::Page(key))) => {
                debug!("a pager is waiting; sending {key:?}");
                running.paged_at = c.snapshot().end;
                c.send(key.as_bytes()).await?;
            }
            Ok(Event::Idle(ReplWait::NotEntered)) => {
                mark_not_executed(c);
                clear_redrawn(c, command).await?;
                count_retype(c, &mut running.retypes)?;
                running.answer = start_at_prompt(c, command).await?;
            }
            Ok(Event::Idle(idle)) => match test_prompt(c, idle, &mut running).await {
                Ok(Some(prompt)) if idle == ReplWait::Continuation => {
                    continue_command(c, &prompt, &mut running).await?
                }
                Ok(Some(prompt)) => {
                    c.job().update(|progress| progress.is_concluding = true);
                    let is_restarted = has_restarted(c, &crash_watch, resets, prompt.start).await?;
                    let is_at_own_prompt = end_at_prompt(c, &prompt, typed_at, is_restarted).await?;
                    return match (is_restarted, resets) {
                        (true, false) => Err(reset()),
                        (false, _) if is_at_own_prompt && !command.trim().is_empty() => ask_exit_code(c, command).await,
                        _ => Ok(None),
                    };
                }
                Ok(None) => {}
                Err(failure) => return c.exit_code_of_link().map(Some).ok_or(failure),
            },
            Err(failure) => return c.exit_code_of_link().map(Some).ok_or(failure),
        }
    }
}

/// Fails unless the prompt can take `command` as it is.
async fn prepare_prompt(c: &mut Conversation, command: &str) -> Result<(), Failure> {
    if command.contains(char::is_control) {
        let message = "this prompt is not a shell's, and takes one line at a time, with no tab or control character";
        return Err(Failure::new(Cause::InvalidCommand, message));
    }
    let (editor, line) = (c.state::<LineEditor>(), c.snapshot().line.clone());
    let is_open = editor.open_prompt.as_ref() == Some(&line) || is_never_first(editor, &line);
    if editor.line_start != Some(c.snapshot().line_start) && is_open {
        return Err(awaits_rest(c));
    }
    select_editor(c, &c.known_prompt().map_or(line, str::to_owned));
    c.set_known_prompt(Some(c.state::<LineEditor>().prompt.clone()));
    c.state_mut::<LineEditor>().open_prompt = None;

    c.state::<LineEditor>().profile.iter().try_for_each(|profile| check_fits(c, profile, command))?;
    let length = c.session().options().encoding.encode(command).0.len();
    if length > MAX_LINE {
        let message = format!("the command has {length} bytes, and this prompt takes at most {MAX_LINE}");
        return Err(Failure::new(Cause::LineTooLong, message));
    }
    test_line_editor(c).await?;
    test_line_length(c, length).await?;
    check_repl_listens(c).await
}

/// Returns where the answer starts.
async fn start_at_prompt(c: &mut Conversation, command: &str) -> Result<Cursor, Failure> {
    let answer = enter_line(c, TypedLine::command(command, LineRules::TESTED)).await?;
    c.begin_answer(answer);
    c.forget_dialect();
    Ok(answer)
}

/// Ends Python's block, which then runs. Any other command that is not complete fails.
async fn continue_command(
    c: &mut Conversation,
    prompt: &PromptCandidate,
    running: &mut RunningCommand<'_>,
) -> Result<(), Failure> {
    let (editor, is_open) = (c.state::<LineEditor>().clone(), is_open(running.command));
    c.end_output(prompt.start, "", prompt.end);
    if editor.is_python() && !is_open && !running.is_block_closed {
        c.job().update(|progress| progress.executed = Executed::No);
        debug!("Python waits for the end of a block; entering an empty line");
        let mut empty = TypedLine::command("", LineRules::TESTED);
        while is_continuation(&editor, &c.snapshot().line) {
            if let Some(answer) = try_line(c, &mut empty).await? {
                c.begin_answer(answer);
                (running.answer, running.is_block_closed) = (answer, true);
                return Ok(());
            }
        }
        // Clearing the line after a lost Enter has also discarded the block.
        abandon_line(c).await?;
        count_retype(c, &mut running.retypes)?;
        running.answer = start_at_prompt(c, running.command).await?;
        return Ok(());
    }
    let failure = if let Some(key) = editor.profile.as_ref().and_then(|profile| profile.cancel_key.as_ref()) {
        cancel_entry(c, key.as_bytes(), is_open && editor.is_python()).await
    } else {
        c.job().update(|progress| progress.executed = Executed::Unknown);
        awaits_rest(c)
    };
    c.state_mut::<LineEditor>().open_prompt = (failure.cause == Cause::NeedsInput).then(|| prompt.line.clone());
    Err(failure)
}
