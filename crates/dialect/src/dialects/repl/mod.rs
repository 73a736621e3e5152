//! Anything with a prompt: REPLs, debuggers, microcontrollers' shells and routers.
//!
//! Only the command is entered. Its output ends at the next prompt that answers keys, and there is no exit
//! code.

use boardhand_console::Cursor;
use boardhand_session::{Cause, Executed, Failure};
use boardhand_triage::{Prompt, State};
use tracing::debug;

use super::{
    Dialect, WhenConfigured,
    bootloader::MAX_TESTS,
    continuation::{awaits_rest, cancel_entry, is_continuation, is_never_first, is_open, is_python_block},
    markers::{Marker, close_frame, marker},
    posix::is_closing,
};
use crate::{
    console::Command,
    conversation::{Conversation, Decision},
    follow::{CrashWatch, Event, follow},
    line_editor::{
        LineEditor, LineRules, Program, TypedLine, abandon_line, answers_keys, backspace, check_repl_listens,
        checks_every_echo, clear_redrawn, count_retype, enter_line, is_damaged_prompt, is_only_damage,
        mark_not_executed, only_ascii, saw_damage, select_editor, test_line_editor, test_line_length, try_line,
    },
    timing::{DOUBTFUL_PROMPT_QUIET, LIKELY_PROMPT_QUIET, PAGER_QUIET, PAGER_RETRY, REDRAW_QUIET, REPL_RETEST},
};

/// Prompts that share this many first characters belong to one program, as `Router#` and `Router(config)#` do.
const STEM: usize = 3;

/// What a REPL seems to wait for when its output pauses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ReplWait {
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
}

/// A line that looks like a prompt.
struct PromptCandidate {
    idle: ReplWait,
    line: String,
    /// Where it started and ended before the first test.
    start: Cursor,
    end: Cursor,
    /// The line as it looks after the tests so far, and where it starts.
    shown: (String, Cursor),
    tests: u32,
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
        LineRules::UNKNOWN
    }

    fn when_configured(&self) -> WhenConfigured {
        WhenConfigured::Assume
    }

    async fn run(&self, c: &mut Conversation, command: &Command) -> Result<Option<i32>, Failure> {
        run_at_prompt(c, &command.text).await
    }
}

async fn run_at_prompt(c: &mut Conversation, command: &str) -> Result<Option<i32>, Failure> {
    let command = command.trim_end_matches(['\r', '\n']);
    let typed_at = c.snapshot().line_start;
    prepare_prompt(c, command).await?;
    let mut crash_watch = CrashWatch::new(c, false);
    c.job().update(|progress| progress.span.start = typed_at);
    let answer = start_at_prompt(c, command).await?;
    let mut entry = RunningCommand { command, answer, is_block_closed: false, retypes: 0, paged_at: 0, tested: None };
    loop {
        match follow(c, &mut crash_watch, |c| classify_idle(c, &entry)).await {
            // The shell that started this program reports its end.
            Ok(Event::Line(line)) => {
                let is_shells = c.is_nested() || is_closing(&line.text);
                if let (Some((_, Marker::End { exit_code })), true) = (marker(&line.text), is_shells) {
                    close_frame(c, &line, typed_at, None).await;
                    return Ok(Some(exit_code));
                }
            }
            Ok(Event::Idle(ReplWait::Page(key))) => {
                debug!("a pager is waiting; sending {key:?}");
                entry.paged_at = c.snapshot().end;
                c.send(key.as_bytes()).await?;
            }
            Ok(Event::Idle(ReplWait::NotEntered)) => {
                mark_not_executed(c);
                clear_redrawn(c, command).await?;
                count_retype(c, &mut entry.retypes)?;
                entry.answer = start_at_prompt(c, command).await?;
            }
            Ok(Event::Idle(idle)) => match test_prompt(c, idle, &mut entry).await {
                Ok(Some(prompt)) if idle == ReplWait::Continuation => continue_entry(c, &prompt, &mut entry).await?,
                Ok(Some(prompt)) => {
                    end_at_prompt(c, &prompt, typed_at);
                    return Ok(None);
                }
                Ok(None) => {}
                Err(failure) => return c.exit_code_of_link().map(Some).ok_or(failure),
            },
            Ok(Event::WentDown) => return Ok(None),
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
    let is_left_open = editor.open_prompt.as_ref() == Some(&line);
    let is_open = is_left_open || is_never_first(editor.program, &line);
    if editor.line_start != Some(c.snapshot().line_start) && is_open {
        return Err(awaits_rest(c));
    }
    select_editor(c, &c.known_prompt().map_or(line, str::to_owned));
    c.set_known_prompt(Some(c.state::<LineEditor>().prompt.clone()));
    c.state_mut::<LineEditor>().open_prompt = None;

    let (program, length) = (c.state::<LineEditor>().program, c.session().options().encoding.encode(command).0.len());
    let limit = program.longest_line(c.settings().has_echo);
    if length > limit {
        let message = format!("the command has {length} bytes, and this prompt takes at most {limit}");
        return Err(Failure::new(Cause::LineTooLong, message));
    }
    if program.takes_only_ascii() && !command.is_ascii() {
        return Err(only_ascii());
    }
    test_line_editor(c).await?;
    test_line_length(c, length).await?;
    check_repl_listens(c).await
}

/// Returns where the answer starts.
async fn start_at_prompt(c: &mut Conversation, command: &str) -> Result<Cursor, Failure> {
    let answer = enter_line(c, TypedLine::command(command, LineRules::UNKNOWN)).await?;
    c.begin_answer(answer);
    c.forget_dialect();
    Ok(answer)
}

fn classify_idle(c: &Conversation, entry: &RunningCommand) -> Decision<ReplWait> {
    let (snapshot, editor) = (c.snapshot(), c.state::<LineEditor>());
    let (line, known) = (snapshot.line.as_str(), editor.prompt.as_str());
    if let Some(tested) = entry.tested.as_ref().filter(|tested| is_still_at(c, tested)) {
        return c.after(REPL_RETEST * tested.tests.pow(2), tested.idle).filter(|_| tested.tests < MAX_TESTS);
    }
    // A pager that has not moved may not have got its key.
    let quiet = if snapshot.end == entry.paged_at { c.scale(PAGER_RETRY) } else { PAGER_QUIET };
    let page = |key| c.after(quiet, ReplWait::Page(key));
    // `Router#` may follow `Router>`, but `>>>` is what damage leaves of `>>> `.
    let is_as_familiar = editor.program == Program::Other || Program::at(line) != Program::Other;
    let is_redrawn = !entry.is_block_closed && !entry.command.is_empty() && checks_every_echo(c);
    match snapshot.prompt {
        _ if snapshot.end <= entry.answer => None,
        _ if line == known && !known.is_empty() => c.after(LIKELY_PROMPT_QUIET, ReplWait::Prompt),
        _ if is_redrawn && c.has_new_line(entry.answer) && line.strip_prefix(known) == Some(entry.command) => {
            c.after(REDRAW_QUIET, ReplWait::NotEntered).filter(|_| !known.is_empty())
        }
        _ if may_continue(c, entry) => {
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
fn may_continue(c: &Conversation, entry: &RunningCommand) -> bool {
    let (snapshot, program) = (c.snapshot(), c.state::<LineEditor>().program);
    // After a complete command, such a prompt is the command's own output, as with `input('... ')`.
    let is_unfinished = program != Program::Python || is_python_block(entry.command) || is_open(entry.command);
    let is_first_line = snapshot.line_start <= entry.answer;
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
async fn test_prompt(
    c: &mut Conversation,
    idle: ReplWait,
    entry: &mut RunningCommand<'_>,
) -> Result<Option<PromptCandidate>, Failure> {
    let (line, start) = (c.snapshot().line.clone(), c.transcript().unfinished_extent().0);
    let end = c.transcript().rest().line.end;
    let earlier = entry.tested.take().filter(|tested| is_still_at(c, tested));
    let shown = (line.clone(), c.snapshot().line_start);
    let mut tested = earlier.unwrap_or(PromptCandidate { idle, line, start, end, shown, tests: 0 });
    let (echo_source, program) = (c.state::<LineEditor>().echo_source, c.state::<LineEditor>().program);
    // Nothing has run yet that could have printed it, and in Python 3.13 a rubout there joins the lines.
    let is_sure = idle == ReplWait::Continuation && program == Program::Python && !entry.is_block_closed;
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

    entry.tested = Some(PromptCandidate { tests: tested.tests + 1, ..tested });
    Ok(None)
}

/// Ends Python's block, which then runs. Any other command that is not complete fails.
async fn continue_entry(
    c: &mut Conversation,
    prompt: &PromptCandidate,
    entry: &mut RunningCommand<'_>,
) -> Result<(), Failure> {
    let (program, is_open) = (c.state::<LineEditor>().program, is_open(entry.command));
    c.end_output(prompt.start, "", prompt.end);
    if program == Program::Python && !is_open && !entry.is_block_closed {
        c.job().update(|progress| progress.executed = Executed::No);
        debug!("Python waits for the end of a block; entering an empty line");
        let mut empty = TypedLine::command("", LineRules::UNKNOWN);
        while is_continuation(program, &c.snapshot().line) {
            if let Some(answer) = try_line(c, &mut empty).await? {
                c.begin_answer(answer);
                (entry.answer, entry.is_block_closed) = (answer, true);
                return Ok(());
            }
        }
        // Clearing the line after a lost Enter has also discarded the block.
        abandon_line(c).await?;
        count_retype(c, &mut entry.retypes)?;
        entry.answer = start_at_prompt(c, entry.command).await?;
        return Ok(());
    }
    // Ctrl-C would end other programs, or do nothing.
    let failure = if matches!(program, Program::Python | Program::Gdb) {
        cancel_entry(c, is_open && program == Program::Python).await
    } else {
        c.job().update(|progress| progress.executed = Executed::Unknown);
        awaits_rest(c)
    };
    c.state_mut::<LineEditor>().open_prompt = (failure.cause == Cause::NeedsInput).then(|| prompt.line.clone());
    Err(failure)
}

fn end_at_prompt(c: &mut Conversation, prompt: &PromptCandidate, typed_at: Cursor) {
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
