//! Telling the prompt that ends a REPL's command from output that looks like one.

use boardhand_console::Cursor;
use boardhand_session::{Executed, Failure};
use boardhand_triage::{Prompt, State};

use super::{Repl, RunningCommand};
use crate::{
    conversation::{Conversation, Decision},
    debug,
    dialects::continuation::{is_continuation, is_open, is_python_block},
    line_editor::{
        LineEditor, MAX_TESTS, Program, answers_keys, backspace, checks_every_echo, is_damaged_prompt, is_only_damage,
        saw_damage,
    },
    timing::{DOUBTFUL_PROMPT_QUIET, LIKELY_PROMPT_QUIET, PAGER_QUIET, PAGER_RETRY, REDRAW_QUIET, REPL_RETEST},
};

/// Prompts that share this many first characters belong to one program, as `Router#` and `Router(config)#` do.
const STEM: usize = 3;

/// What a REPL seems to wait for when its output pauses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReplWait {
    /// The prompt at which the command was typed.
    Prompt,
    /// A different prompt, to which the command has led.
    NewPrompt,
    Continuation,
    /// Damage has turned Enter into a key that redraws the line.
    NotEntered,
    /// A pager, and the keys that make it go on.
    Page(&'static str),
}

/// A line that looks like a prompt.
pub(super) struct PromptCandidate {
    idle: ReplWait,
    pub(super) line: String,
    /// Where it started and ended before the first test.
    pub(super) start: Cursor,
    pub(super) end: Cursor,
    /// The line as it looks after the tests so far, and where it starts.
    shown: (String, Cursor),
    tests: u32,
}

pub(super) fn classify_idle(c: &Conversation, running: &RunningCommand) -> Decision<ReplWait> {
    let (snapshot, editor) = (c.snapshot(), c.state::<LineEditor>());
    let (line, known) = (snapshot.line.as_str(), editor.prompt.as_str());
    if let Some(tested) = running.tested.as_ref().filter(|tested| is_still_at(c, tested)) {
        return c.after(REPL_RETEST * tested.tests.pow(2), tested.idle).filter(|_| tested.tests < MAX_TESTS);
    }
    // A pager that has not moved may not have got its key.
    let quiet = if snapshot.end == running.paged_at { c.scale(PAGER_RETRY) } else { PAGER_QUIET };
    let page = |key| c.after(quiet, ReplWait::Page(key));
    // `Router#` may follow `Router>`, but `>>>` is what damage leaves of `>>> `.
    let is_as_familiar = editor.program == Program::Other || Program::at(line) != Program::Other;
    let is_redrawn = !running.is_block_closed && !running.command.is_empty() && checks_every_echo(c);
    match snapshot.prompt {
        _ if snapshot.end <= running.answer => None,
        _ if line == known && !known.is_empty() => c.after(LIKELY_PROMPT_QUIET, ReplWait::Prompt),
        _ if is_redrawn && c.has_new_line(running.answer) && line.strip_prefix(known) == Some(running.command) => {
            c.after(REDRAW_QUIET, ReplWait::NotEntered).filter(|_| !known.is_empty())
        }
        _ if may_continue(c, running) => {
            let quiet = if editor.program == Program::Python { LIKELY_PROMPT_QUIET } else { DOUBTFUL_PROMPT_QUIET };
            c.after(quiet, ReplWait::Continuation)
        }
        Some(Prompt::Pager) if line.contains("c to continue") => page("c\r"),
        Some(Prompt::Pager) if line.to_ascii_lowercase().contains("more") => page(" "),
        _ if !known.is_empty() && line.ends_with(known) => c.after(DOUBTFUL_PROMPT_QUIET, ReplWait::Prompt),
        Some(Prompt::Application) if is_as_familiar && is_new_prompt(c) => {
            c.after(DOUBTFUL_PROMPT_QUIET, ReplWait::NewPrompt)
        }
        _ if is_damaged_prompt(c, known) => c.after(DOUBTFUL_PROMPT_QUIET, ReplWait::Prompt),
        None | Some(Prompt::Pager | Prompt::Question | Prompt::Password | Prompt::Countdown) => None,
        Some(_) => c.after(DOUBTFUL_PROMPT_QUIET, ReplWait::NewPrompt).filter(|_| is_new_prompt(c)),
    }
}

/// Whether the unfinished line asks for more of the command.
fn may_continue(c: &Conversation, running: &RunningCommand) -> bool {
    let (snapshot, program) = (c.snapshot(), c.state::<LineEditor>().program);
    // After a complete command, such a prompt is the command's own output, as with `input('... ')`.
    let is_unfinished = program != Program::Python || is_python_block(running.command) || is_open(running.command);
    let is_first_line = snapshot.line_start <= running.answer;
    // SQL's clients run the statements that are whole, and then ask for the rest.
    let may_follow_output = program == Program::Other && c.state::<LineEditor>().echo_source.tells_prompts();
    is_continuation(program, &snapshot.line) && is_unfinished && (is_first_line || may_follow_output)
}

/// Whether the unfinished line, which looks like a prompt, may be the first prompt of a program.
fn is_new_prompt(c: &Conversation) -> bool {
    let (snapshot, editor) = (c.snapshot(), c.state::<LineEditor>());
    let same = editor.prompt.chars().zip(snapshot.line.chars()).take_while(|(a, b)| a == b).count();
    match snapshot.prompt {
        _ if is_continuation(editor.program, &snapshot.line) => false,
        // Python keeps its prompt, so this one is a question from the command.
        Some(Prompt::Unsure | Prompt::Continuation) if editor.program == Program::Python => false,
        _ if editor.echo_source.tells_prompts() => true,
        // No test can tell it from output, so it must resemble the last prompt. A shell's prompt may start
        // with its folder, so there the ending counts.
        Some(Prompt::Shell) if ["$ ", "# "].iter().any(|end| editor.prompt.ends_with(end)) => true,
        _ => same >= STEM,
    }
}

fn is_still_at(c: &Conversation, tested: &PromptCandidate) -> bool {
    c.snapshot().line == tested.shown.0 && c.snapshot().line_start == tested.shown.1
}

/// The unfinished line, if it answers keys as a prompt does or cannot be tested.
pub(super) async fn test_prompt(
    c: &mut Conversation,
    idle: ReplWait,
    running: &mut RunningCommand<'_>,
) -> Result<Option<PromptCandidate>, Failure> {
    let (line, start) = (c.snapshot().line.clone(), c.transcript().unfinished_extent().0);
    let end = c.transcript().rest().line.end;
    let earlier = running.tested.take().filter(|tested| is_still_at(c, tested));
    let shown = (line.clone(), c.snapshot().line_start);
    let mut tested = earlier.unwrap_or(PromptCandidate { idle, line, start, end, shown, tests: 0 });
    let (echo_source, program) = (c.state::<LineEditor>().echo_source, c.state::<LineEditor>().program);
    // Nothing has run yet that could have printed it, and in Python 3.13 a backspace there joins the lines.
    let is_sure = idle == ReplWait::Continuation && program == Program::Python && !running.is_block_closed;
    if is_sure || !echo_source.tells_prompts() || answers_keys(c, echo_source).await? {
        // Text after the prompt comes from damage, unless someone has typed it.
        if idle == ReplWait::Prompt && !tested.line.ends_with(&c.state::<LineEditor>().prompt) {
            debug!("erasing stray characters after the prompt");
            c.catch_up().await?;
            backspace(c, 0, &c.row()).await?;
        }
        return Ok(Some(tested));
    }
    debug!("a line looked like a prompt ({idle:?}) but did not answer keys, so it is taken for output");
    // If more text has come than damage explains, the line counts as a new candidate.
    if c.may_lose_bytes() && is_only_damage(c, end) && !c.snapshot().line.ends_with(&c.state::<LineEditor>().prompt) {
        tested.shown = (c.snapshot().line.clone(), c.snapshot().line_start);
    }

    running.tested = Some(PromptCandidate { tests: tested.tests + 1, ..tested });
    Ok(None)
}

pub(super) fn end_at_prompt(c: &mut Conversation, prompt: &PromptCandidate, typed_at: Cursor) {
    let known = c.state::<LineEditor>().prompt.clone();
    let job_end = c.snapshot().end;
    if prompt.line != known && prompt.line.ends_with(&known) && !known.is_empty() {
        c.end_output(prompt.end, &known, job_end);
    } else {
        c.end_output(prompt.start, "", job_end);
    }
    let is_unproven = !c.state::<LineEditor>().echo_source.tells_prompts();
    let evidence = if is_unproven { "it cannot be tested with keys" } else { "it answers keys" };
    debug!("the command has ended at the prompt {:?}; {evidence}", prompt.line);
    c.job().update(|progress| (progress.executed, progress.is_end_unproven) = (Executed::Yes, is_unproven));
    if prompt.idle == ReplWait::Prompt {
        if !prompt.line.ends_with(&known) {
            saw_damage(c);
        }
        c.session().confirm(State::Application, typed_at..prompt.end);
        // The next command is typed at this line, whatever output or damage has made of it.
        c.session().learn(&c.snapshot().line, Prompt::Application);
        c.state_mut::<LineEditor>().line_start = Some(c.snapshot().line_start);
        c.set_known_prompt(Some(c.snapshot().line.clone()));
        c.set_dialect(&Repl);
    }
}
