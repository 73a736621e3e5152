//! Telling the prompt that ends a REPL's command from output that looks like one.

use boardhand_console::{Cursor, Line, is_marker, without_escapes};
use boardhand_profile::Stage;
use boardhand_session::{Executed, Failure};
use boardhand_triage::{Phase, Prompt, State};
use tokio::time::Instant;

use super::{Repl, RunningCommand};
use crate::{
    conversation::{Conversation, Decision, sooner},
    debug,
    dialects::continuation::{is_continuation, is_open, is_python_block},
    follow::CrashWatch,
    line_editor::{
        EchoSource, LineEditor, MAX_TESTS, answers_keys, backspace, checks_every_echo, empty_line, is_damaged_prompt,
        is_only_damage, saw_damage,
    },
    prompt_shape::{has_same_shape, may_end_in_prompt},
    timing::{
        DOUBTFUL_PROMPT_QUIET, KNOWN_PROMPT_QUIET, LIKELY_PROMPT_QUIET, PAGER_QUIET, PAGER_RETRY, REDRAW_QUIET,
        REPL_RETEST, UNKNOWN_PROMPT_QUIET,
    },
};

/// Prompts that share this many first characters belong to one program, as `Router#` and `Router(config)#` do.
const STEM: usize = 3;
/// Each further line of chatter can spoil a test of a buried prompt.
const MAX_BURIED_TESTS: u32 = 20;
/// So many blanks, one for each test, are no output.
const KEPT_BLANKS: usize = 3;

/// What a REPL seems to wait for when its output pauses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReplWait {
    /// The prompt at which the command was typed.
    Prompt,
    /// Another prompt of the same profile, as after `cd`, or one with a clock in it.
    ChangedPrompt,
    /// Other text has followed the prompt on its line.
    BuriedPrompt,
    /// The firmware has started anew.
    Reset,
    /// A bootloader has started a kernel.
    Booting,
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

/// The last whole line that holds the prompt. Either the command has printed it, or it has ended there.
pub(super) struct BuriedPrompt {
    prompt: String,
    start: Cursor,
    /// When it is tested next, unless it has been found to answer keys.
    due: Option<Instant>,
    tests: u32,
}

impl BuriedPrompt {
    pub(super) fn in_line(c: &Conversation, line: &Line, earlier: Option<&Self>) -> Option<Self> {
        let editor = c.state::<LineEditor>();
        let own = editor.profile.as_ref().and_then(|profile| profile.prompt_length(line.text.as_bytes()));
        let known = Some(editor.prompt.as_str()).filter(|known| !known.trim().is_empty());
        let own = own.filter(|length| !line.text.get(..*length).is_some_and(|own| follows_output(own, &editor.prompt)));
        let (prompt, start) = match (known.filter(|known| line.text.starts_with(known)), own) {
            (Some(known), _) => (known, line.start),
            (None, Some(length)) => (line.text.get(..length)?, line.start),
            // The output has no final newline.
            _ if editor.echo_source == EchoSource::Firmware => {
                let known = known.filter(|known| line.text.contains(known))?;
                let (start, bytes) = c.session().with_log(|log| log.read(line.start..line.end));
                (known, start + memchr::memmem::find(&bytes, known.trim_end().as_bytes())? as Cursor)
            }
            _ => return None,
        };
        let wait = if editor.echo_source.tells_prompts() { LIKELY_PROMPT_QUIET } else { UNKNOWN_PROMPT_QUIET };
        let is_answered = earlier.is_some_and(|earlier| earlier.due.is_none());
        Some(Self { prompt: prompt.into(), start, due: (!is_answered).then(|| Instant::now() + wait), tests: 0 })
    }
}

/// Whether `line` is the `known` prompt behind output with no final newline, which a pattern may take for a part of it.
fn follows_output(line: &str, known: &str) -> bool {
    !known.is_empty() && line.ends_with(known) && !has_same_shape(line, known)
}

/// Keeps what may be the prompt from a caller who follows the output as it comes.
pub(super) fn hold_back_prompt(c: &Conversation, running: &RunningCommand, crash_watch: &mut CrashWatch) {
    let LineEditor { prompt, profile, .. } = c.state::<LineEditor>().clone();
    let buried_at = running.buried.as_ref().filter(|buried| buried.tests == 0).map(|buried| buried.start);
    let is_refuted = running.tested.is_some();
    crash_watch.shown_limit = Box::new(move |rest| {
        let text = without_escapes(&rest.text);
        let is_own = profile.as_ref().is_some_and(|profile| profile.prompt_length(text.as_bytes()).is_some());
        let may_be_prompt = !is_refuted && (is_own || text.starts_with(&prompt) || may_end_in_prompt(&text, &prompt));
        buried_at.unwrap_or(if may_be_prompt || is_marker(&rest.text) { rest.start } else { rest.end })
    });
}

/// `has_reset` says that the console has shown a reset which the command was not meant to cause.
pub(super) fn classify_idle(c: &Conversation, running: &RunningCommand, has_reset: bool) -> Decision<ReplWait> {
    let profile = c.state::<LineEditor>().profile.as_ref();
    if c.snapshot().phase == Phase::Kernel && profile.is_some_and(|profile| profile.is_before_system()) {
        return c.now(ReplWait::Booting);
    }
    // A program may print any log, so only a firmware's word is taken. The rest of its banner is awaited.
    let is_firmware = profile.is_some_and(|profile| profile.stage != Stage::Program);
    let reset = c.after(DOUBTFUL_PROMPT_QUIET, ReplWait::Reset).filter(|_| has_reset && is_firmware);
    let buried = running.buried.as_ref().filter(|buried| buried.tests < MAX_BURIED_TESTS);
    let buried = buried.map(|buried| (ReplWait::BuriedPrompt, buried.due.unwrap_or(c.sent_at())));
    sooner(classify_line(c, running).or(buried), reset)
}

fn classify_line(c: &Conversation, running: &RunningCommand) -> Decision<ReplWait> {
    let (snapshot, editor) = (c.snapshot(), c.state::<LineEditor>());
    let (line, known) = (snapshot.line.as_str(), editor.prompt.as_str());
    if let Some(tested) = running.tested.as_ref().filter(|tested| is_still_at(c, tested)) {
        return c.after(REPL_RETEST * tested.tests.pow(2), tested.idle).filter(|_| tested.tests < MAX_TESTS);
    }
    // A pager that has not moved may not have got its key.
    let quiet = if snapshot.end == running.paged_at { c.scale(PAGER_RETRY) } else { PAGER_QUIET };
    let page = |key| c.after(quiet, ReplWait::Page(key));
    // `Router#` may follow `Router>`, but `>>>` is what damage leaves of `>>> `.
    let is_as_familiar = editor.profile.is_none() || c.session().profiles().at(line).is_some();
    // While a firmware runs a command, the keys that test a prompt only wait.
    let prompt_quiet =
        if editor.echo_source == EchoSource::Firmware { KNOWN_PROMPT_QUIET } else { LIKELY_PROMPT_QUIET };
    let is_own = match &editor.profile {
        // If damage has cut its start, the whole prompt would later seem to follow output.
        Some(_) if is_damaged_prompt(c, known) && follows_output(known, line) => false,
        Some(profile) => profile.is_prompt(line) && !follows_output(line, known),
        None => has_same_shape(line, known) && !known.is_empty(),
    };
    let is_redrawn = !running.is_block_closed && !running.command.is_empty() && checks_every_echo(c);
    match snapshot.prompt {
        _ if snapshot.end <= running.answer => None,
        _ if line == known && !known.is_empty() => c.after(prompt_quiet, ReplWait::Prompt),
        _ if is_own && editor.echo_source.tells_prompts() => c.after(LIKELY_PROMPT_QUIET, ReplWait::ChangedPrompt),
        _ if is_redrawn && c.has_new_line(running.answer) && line.strip_prefix(known) == Some(running.command) => {
            c.after(REDRAW_QUIET, ReplWait::NotEntered).filter(|_| !known.is_empty())
        }
        _ if may_continue(c, running) => {
            let quiet = if editor.is_python() { LIKELY_PROMPT_QUIET } else { DOUBTFUL_PROMPT_QUIET };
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
    let (snapshot, editor) = (c.snapshot(), c.state::<LineEditor>());
    // After a complete command, such a prompt is the command's own output, as with `input('... ')`.
    let is_unfinished = !editor.is_python() || is_python_block(running.command) || is_open(running.command);
    let is_first_line = snapshot.line_start <= running.answer;
    // SQL's clients run the statements that are whole, and then ask for the rest.
    let may_follow_output = editor.profile.is_none() && editor.echo_source.tells_prompts();
    is_continuation(editor, &snapshot.line) && is_unfinished && (is_first_line || may_follow_output)
}

/// Whether the unfinished line, which looks like a prompt, may be the first prompt of a program.
fn is_new_prompt(c: &Conversation) -> bool {
    let (snapshot, editor) = (c.snapshot(), c.state::<LineEditor>());
    let same = editor.prompt.chars().zip(snapshot.line.chars()).take_while(|(a, b)| a == b).count();
    match snapshot.prompt {
        _ if is_continuation(editor, &snapshot.line) => false,
        // Python keeps its prompt, so this one is a question from the command.
        Some(Prompt::Unsure | Prompt::Continuation) if editor.is_python() => false,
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
    if let (ReplWait::BuriedPrompt, Some(buried)) = (idle, &mut running.buried) {
        return test_buried(c, buried).await;
    }
    let (line, start) = (c.snapshot().line.clone(), c.transcript().unfinished_extent().0);
    let end = c.transcript().rest().line.end;
    let earlier = running.tested.take().filter(|tested| is_still_at(c, tested));
    let shown = (line.clone(), c.snapshot().line_start);
    let mut tested = earlier.unwrap_or(PromptCandidate { idle, line, start, end, shown, tests: 0 });
    let (echo_source, is_python) = (c.state::<LineEditor>().echo_source, c.state::<LineEditor>().is_python());
    // Nothing has run yet that could have printed it, and in Python 3.13 a backspace there joins the lines.
    let is_sure = idle == ReplWait::Continuation && is_python && !running.is_block_closed;
    if is_sure || !echo_source.tells_prompts() || answers_keys(c, echo_source).await? {
        // Text after the prompt comes from damage, unless someone has typed it.
        if idle == ReplWait::Prompt && !tested.line.ends_with(&c.state::<LineEditor>().prompt) {
            debug!("erasing stray characters after the prompt");
            c.catch_up().await?;
            backspace(c, 0, &c.row()).await?;
        }
        return Ok(Some(tested));
    }
    if idle == ReplWait::Prompt && hides_erasing(c, &tested.line).await? {
        debug!("the prompt echoes each blank, but no longer its erasing");
        c.state_mut::<LineEditor>().echo_source = EchoSource::Untestable;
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

/// Whether each test leaves its blank behind `prompt`, as when a firmware's escape sequences have been switched off.
async fn hides_erasing(c: &mut Conversation, prompt: &str) -> Result<bool, Failure> {
    let has_blanks = |c: &Conversation, count| c.snapshot().line == prompt.to_owned() + &" ".repeat(count);
    for count in 1..KEPT_BLANKS {
        let is_kept = c.state::<LineEditor>().echo_source == EchoSource::Firmware && has_blanks(c, count);
        if !is_kept || answers_keys(c, EchoSource::Firmware).await? {
            return Ok(false);
        }
    }
    Ok(has_blanks(c, KEPT_BLANKS))
}

/// A prompt that answers is returned only by the next call, since a later one may have come meanwhile.
async fn test_buried(c: &mut Conversation, buried: &mut BuriedPrompt) -> Result<Option<PromptCandidate>, Failure> {
    if buried.due.is_none() {
        let (line, start) = (buried.prompt.clone(), buried.start);
        let shown = Default::default();
        return Ok(Some(PromptCandidate { idle: ReplWait::BuriedPrompt, line, start, end: start, shown, tests: 0 }));
    }
    let answers = match c.state::<LineEditor>().echo_source {
        EchoSource::Firmware => {
            let following = c.read_from(c.snapshot().line_start);
            let answers = empty_line(c).await;
            c.resume(following);
            answers?
        }
        EchoSource::Editor => answers_keys(c, EchoSource::Editor).await?,
        EchoSource::Tty | EchoSource::Untestable => true,
    };
    debug!("other text has followed what looks like the prompt; it answers keys: {answers}");
    buried.tests += u32::from(!answers);
    buried.due = (!answers).then(|| Instant::now() + REPL_RETEST * buried.tests.pow(2));
    Ok(None)
}

/// Returns whether the prompt is that of the program which took the command.
pub(super) async fn end_at_prompt(
    c: &mut Conversation,
    prompt: &PromptCandidate,
    typed_at: Cursor,
    has_restarted: bool,
) -> Result<bool, Failure> {
    let known = c.state::<LineEditor>().prompt.clone();
    c.catch_up().await?;
    // Text that has followed the prompt is left for the next reply.
    let is_buried = c.transcript().unfinished_extent().0 > prompt.start;
    let job_end = if is_buried { prompt.end } else { c.transcript().rest().line.end };
    if prompt.idle == ReplWait::Prompt && prompt.line != known && prompt.line.ends_with(&known) && !known.is_empty() {
        c.end_output(prompt.end, &known, job_end);
    } else {
        c.end_output(prompt.start, "", job_end);
    }
    let is_unproven = !c.state::<LineEditor>().echo_source.tells_prompts();
    let evidence = if is_unproven { "it cannot be tested with keys" } else { "it answers keys" };
    debug!("the command has ended at the prompt {:?}; {evidence}", prompt.line);
    c.job().update(|progress| (progress.executed, progress.is_end_unproven) = (Executed::Yes, is_unproven));
    if prompt.idle == ReplWait::NewPrompt || has_restarted {
        return Ok(false);
    }
    if prompt.idle == ReplWait::Prompt && !prompt.line.ends_with(&known) {
        saw_damage(c);
    } else if prompt.idle != ReplWait::Prompt {
        c.state_mut::<LineEditor>().prompt = prompt.line.clone();
    }
    c.session().confirm(State::Application, typed_at..prompt.end);
    // The next command is typed at this line, whatever output or damage has made of it.
    let line = if is_buried { c.state::<LineEditor>().prompt.clone() } else { c.snapshot().line.clone() };
    c.session().learn(&line, Prompt::Application);
    c.set_known_prompt(Some(line));
    stay_at_prompt(c);
    Ok(true)
}

/// The prompt that is showing belongs to the same program as the last.
pub(super) fn stay_at_prompt(c: &mut Conversation) {
    c.state_mut::<LineEditor>().line_start = Some(c.snapshot().line_start);
    c.set_dialect(&Repl);
}
