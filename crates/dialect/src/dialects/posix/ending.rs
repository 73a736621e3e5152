//! From a command's end to its result: an exit code, and output that is whole or is said not to be.

use boardhand_console::{Cursor, Line, Stamp};
use boardhand_session::{Cause, Executed, Failure};
use boardhand_triage::State;

use super::{
    FramedCommand, LINE_RULES, Posix,
    checksum::check_output,
    closing::{Closing, Kind},
    delivery::confirm_shell,
    intent::{Intent, runs_script},
    running::RunState,
};
use crate::{
    conversation::Conversation,
    debug,
    dialects::markers::{close_frame, marker},
    line_editor::{TypedLine, enter_line},
    log::loggable,
    route::mark_shell_left,
    timing::{ANSWER_END, MARKER_ANSWER, NEXT_SHELL_PROMPT, UNSURE_PROMPT_QUIET},
};

/// How often a closing marker is asked for, and how long the shell may take over it.
const QUESTIONS: usize = 6;
/// What bash adds to the output as it goes, and the marker's own newline.
const EXIT_WORDS: [&str; 2] = ["exit\n\n", "logout\n\n"];

pub(super) async fn end_at_closing(
    c: &mut Conversation,
    framed: &FramedCommand<'_>,
    run: &RunState,
    closing: Closing,
    line: &Line,
) -> Result<i32, Failure> {
    note_exit_code(c, framed, closing.exit_code);
    let is_ours = closing.id == framed.id;
    debug!(
        "{} closing marker has come, with exit code {}",
        if is_ours { "the" } else { "an outer shell's" },
        closing.exit_code
    );
    let line = Line { start: run.output_end.unwrap_or(line.start), ..line.clone() };
    match closing.kind {
        Kind::Exit { is_bash } => end_at_shell_exit(c, &line, is_bash && framed.intent != Intent::Ordinary).await,
        _ => close_frame(c, &line, framed.typed_at, is_ours.then_some(&Posix)).await,
    }
    if !is_ours || matches!(closing.kind, Kind::Exit { .. }) {
        c.job().update(|progress| progress.has_ended_shell = true);
        if framed.intent != Intent::Ordinary {
            mark_shell_left(c);
        }
    }
    let kind = if is_ours { closing.kind } else { Kind::Plain };
    verify_output(c, framed, run, kind, line.end).await.map(|()| closing.exit_code)
}

/// The prompt is back with no whole closing marker, so that is asked for.
pub(super) async fn end_by_asking(
    c: &mut Conversation,
    framed: &FramedCommand<'_>,
    run: &RunState,
) -> Result<i32, Failure> {
    let asked_at = c.snapshot().line_start;
    match run.output_end {
        Some(end) => c.end_output(end, "\n", asked_at),
        None => c.end_output_at_prompt(),
    }
    c.session().confirm(State::Shell, framed.typed_at..asked_at);
    c.claim_output(false);
    if run.is_damaged {
        c.session().note_damage();
    }
    for _ in 0..QUESTIONS {
        debug!("the prompt is back with no intact closing marker; asking the shell to repeat it");
        enter_line(c, TypedLine::new("_be", LINE_RULES)).await?;
        let answer = |c: &Conversation| {
            let mut closings = c.lines().iter().filter_map(|line| Closing::of(&line.text));
            match closings.find(|closing| closing.id == framed.id) {
                Some(closing) => c.now(Some(closing)),
                None => c.after(ANSWER_END, None).filter(|_| !c.lines().is_empty()),
            }
        };
        let closing = c.until(MARKER_ANSWER, answer).await?.flatten();
        let is_unknown = c.text().contains("not found");
        c.await_prompt().await?;
        if is_unknown {
            confirm_shell(c).await?;
        }
        if let Some(Closing { exit_code, kind, .. }) = closing {
            note_exit_code(c, framed, exit_code);
            c.learn_prompt(&Posix);
            let since = run.output_end.unwrap_or(asked_at);
            hide_since(c, since);
            let end = c.snapshot().line_start;
            return verify_output(c, framed, run, kind, end).await.map(|()| exit_code);
        }
    }
    Err(Failure::new(Cause::NoisyLine, "the command has ended, but its exit code never arrived whole"))
}

fn note_exit_code(c: &Conversation, framed: &FramedCommand, exit_code: i32) {
    let exit_code = framed.is_callers.then_some(exit_code);
    c.job().update(|progress| (progress.executed, progress.exit_code) = (Executed::Yes, exit_code));
}

/// The shell is exiting, and what takes its place is no part of the command's output.
async fn end_at_shell_exit(c: &mut Conversation, line: &Line, has_exit_word: bool) {
    let last = c.session().with_log(|log| log.read(line.start.saturating_sub(16)..line.start)).1;
    let last = String::from_utf8_lossy(&last).replace('\r', "");
    let exit_word = EXIT_WORDS.into_iter().find(|exit_word| has_exit_word && last.ends_with(exit_word));
    c.end_output(line.start, exit_word.unwrap_or("\n"), line.end);
    c.session().annotate(line.start..line.end, None);
    c.claim_output(false);
    c.forget_dialect();
    c.clear_lines();
    // The command has its result, whatever happens to the link now.
    let quiet =
        |c: &Conversation| if c.snapshot().prompt.is_some() { UNSURE_PROMPT_QUIET } else { NEXT_SHELL_PROMPT / 2 };
    if let Err(failure) = c.until(NEXT_SHELL_PROMPT, |c| c.after(quiet(c), ())).await {
        debug!("no prompt has followed the shell: {:?}", loggable(&failure));
    }
    // An outer shell may have printed its own closing marker, which is hidden too.
    if let Some(outer) = c.lines().iter().find(|line| marker(&line.text).is_some()) {
        c.session().annotate(outer.start..outer.end, None);
    }
}

/// Fails if the output is known not to be whole. `since` is where the command's markers end.
async fn verify_output(
    c: &mut Conversation,
    framed: &FramedCommand<'_>,
    run: &RunState,
    kind: Kind,
    since: Cursor,
) -> Result<(), Failure> {
    let output = c.job().progress().output;
    if run.is_damaged || output.is_none() {
        c.session().note_damage();
    }
    if !framed.is_callers {
        return Ok(());
    }
    let is_doubtful = c.session().is_damaging();
    // The ceiling stays at 0 until a kernel line has been lifted out of the output.
    let has_lifted = output.as_ref().is_some_and(|output| output.kernel_ceiling > Stamp::ZERO);
    let may_own = has_lifted && !run.is_kept && runs_script(framed.command);
    c.job().update(|progress| (progress.is_output_unchecked, progress.may_own_kernel_lines) = (is_doubtful, may_own));
    let why = match kind {
        Kind::Kept(sum) => return check_output(c, framed, &sum, since).await,
        _ if run.is_damaged || output.is_none() => "the line has damaged a marker around its output",
        Kind::Exit { .. } if framed.is_exact == Some(true) => "the shell ended before its output was checked",
        _ if framed.is_exact == Some(true) => "the board's copy of its output was removed, or found no room",
        _ => return Ok(()),
    };
    c.job().update(|progress| progress.is_output_unchecked = true);
    Err(Failure::new(Cause::DamagedOutput, format!("the command has ended, but {why}")))
}

/// Keeps our own lines from `cursor` up to the prompt out of history.
pub(super) fn hide_since(c: &Conversation, cursor: Cursor) {
    let end = c.snapshot().line_start.max(cursor);
    c.session().annotate(cursor..end, None);
    c.job().update(|progress| progress.span.end = end);
}
