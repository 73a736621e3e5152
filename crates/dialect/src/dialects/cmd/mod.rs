//! cmd.exe. It has no `eval`, and anything added to a line may change its meaning. So each line is
//! typed as it is, and `%ERRORLEVEL%` is asked for once the prompt is back.

mod script;

use std::sync::LazyLock;

use async_trait::async_trait;
use boardhand_console::Cursor;
use boardhand_session::{Executed, Failure};
use boardhand_triage::{CMD_PROMPT, Prompt, State};
use regex::Regex;

use self::script::Step;
use super::{
    Clues, Dialect, Identity,
    markers::{Marker, close_frame, is_outer, marker},
    posix::QUESTION,
    prompt_owner,
    windows::{after_handover, confirm_by_question, enter_acknowledged, identify_by_clue},
};
use crate::{
    console::Command,
    conversation::{Conversation, Decision},
    debug,
    follow::{CrashWatch, Event, follow},
    line_editor::{LineRules, TypedLine, enter_line},
    timing::{DAMAGED_PROMPT_QUIET, Delay, ERRORLEVEL_ANSWER, UNSURE_PROMPT_QUIET},
};

/// cmd.exe drops the caret, so this prints a marker's start and is none itself.
const ECHO_MARKER: &str = "echo @b^h";

enum StepEnd {
    /// cmd.exe seems to want its next line. The blank line before its prompt starts at this cursor.
    Prompt(Cursor),
    /// It is gone, or another shell has taken over, with this exit code.
    ShellLeft(Option<i32>),
}

const LINE_RULES: LineRules = LineRules { echoes_exactly: true, ..LineRules::plain(Prompt::Shell) };

static PROMPT: LazyLock<Regex> = LazyLock::new(|| Regex::new(CMD_PROMPT).expect("valid"));

pub(super) struct Cmd;

#[async_trait]
impl Dialect for Cmd {
    fn name(&self) -> &'static str {
        "cmd"
    }

    fn title(&self) -> &'static str {
        "cmd.exe"
    }

    fn line_rules(&self) -> LineRules {
        LINE_RULES
    }

    async fn run(&self, c: &mut Conversation, command: &Command) -> Result<Option<i32>, Failure> {
        run_in_cmd(c, &command.text).await
    }

    fn owns_prompt(&self, line: &str) -> bool {
        PROMPT.is_match(line)
    }

    async fn confirm(&self, c: &mut Conversation, clues: &Clues) -> Result<bool, Failure> {
        confirm_by_question(c, &Self, "echo %OS%", "Windows_NT", clues).await
    }

    async fn identify(&self, c: &mut Conversation, clues: &mut Clues) -> Result<Identity, Failure> {
        // It expands nothing in the POSIX question.
        identify_by_clue(c, &Self, QUESTION.trim_start_matches("echo "), clues).await
    }
}

/// Whether `line` is cmd.exe's prompt, and not that of a dialect before it in the list.
fn is_cmd_prompt(line: &str) -> bool {
    prompt_owner(line).is_some_and(|owner| owner.name() == Cmd.name())
}

async fn run_in_cmd(c: &mut Conversation, command: &str) -> Result<Option<i32>, Failure> {
    let mut steps = script::steps(command)?;
    steps.extend(steps.is_empty().then_some(Step { text: "rem", is_open: false }));
    let (id, typed_at) = (c.new_id(), c.snapshot().line_start);
    c.job().update(|progress| progress.span.start = typed_at);
    enter_acknowledged(c, &opening_line(c, command, &id), &id, LINE_RULES).await?;

    let (mut crash_watch, mut prompt_at) = (CrashWatch::new(c, false), None);
    for step in &steps {
        let prompt = c.snapshot().line.clone();
        let answer = enter_line(c, TypedLine::command(step.text, LINE_RULES)).await?;
        c.job().update(|progress| progress.executed = Executed::Yes);
        match prompt_at {
            None => c.begin_command(step.text, typed_at..answer, c.session().kernel_floor(None)),
            Some(start) => c.session().annotate(start..answer, Some(prompt + step.text)),
        }
        match follow_step(c, &mut crash_watch, step, answer).await? {
            StepEnd::Prompt(_) if c.job().is_interrupted() && !step.is_open => break,
            StepEnd::Prompt(start) => prompt_at = Some(start),
            StepEnd::ShellLeft(exit_code) => return Ok(exit_code),
        }
    }
    ask_errorlevel(c, &mut crash_watch, &id, typed_at).await
}

fn opening_line(c: &Conversation, command: &str, id: &str) -> String {
    // Most built-in commands leave an earlier failure in place. A command that looks at it needs it.
    let reset = if command.to_ascii_lowercase().contains("errorlevel") { "" } else { "(call )&" };
    let prompt = if is_cmd_prompt(&c.snapshot().line) { "" } else { "prompt $P$G&" };
    format!("{reset}{prompt}{ECHO_MARKER}{id}")
}

async fn follow_step(
    c: &mut Conversation,
    crash_watch: &mut CrashWatch,
    step: &Step<'_>,
    answer: Cursor,
) -> Result<StepEnd, Failure> {
    let changes_shell = step.changes_shell();
    let mut blank_at = None;
    loop {
        let when_idle = |c: &Conversation| match c.snapshot() {
            snapshot if snapshot.line_start < answer || snapshot.line.is_empty() => None,
            _ if changes_shell => after_handover(c, ()),
            _ if step.is_open || step.sets_prompt() => c.after(UNSURE_PROMPT_QUIET, ()),
            // A batch file may have set a prompt of no known form, so after Ctrl-C any line that ends in
            // `>` will do.
            snapshot if c.job().is_interrupted() && snapshot.line.trim_end().ends_with('>') => {
                c.after(DAMAGED_PROMPT_QUIET, ())
            }
            _ => after_cmd_prompt(c, UNSURE_PROMPT_QUIET),
        };
        let is_open = step.is_open;
        crash_watch.shown_limit = Box::new(move |rest| {
            let may_prompt = is_open || rest.text.is_empty() || is_cmd_prompt(&rest.text);
            if may_prompt { blank_at.unwrap_or(rest.start) } else { rest.end }
        });
        match follow(c, crash_watch, when_idle).await {
            Ok(Event::Line(line)) => match marker(&line.text) {
                // `exit` in a nested shell ends the command that started that shell.
                Some((id, Marker::End { exit_code })) if changes_shell || is_outer(c, id) => {
                    close_frame(c, &line, answer, None).await;
                    return Ok(StepEnd::ShellLeft(Some(exit_code)));
                }
                _ => blank_at = line.text.is_empty().then_some(line.start),
            },
            Ok(Event::Idle(())) if !changes_shell => {
                return Ok(StepEnd::Prompt(blank_at.unwrap_or(c.snapshot().line_start)));
            }
            Ok(Event::Idle(()) | Event::WentDown) => {
                c.end_output_at_prompt();
                c.forget_dialect();
                return Ok(StepEnd::ShellLeft(None));
            }
            // Ctrl-C may end the shell too, and its exit code then says nothing about the command.
            Err(failure) if c.job().is_interrupted() => return Err(failure),
            Err(failure) => return c.exit_code_of_link().map(|code| StepEnd::ShellLeft(Some(code))).ok_or(failure),
        }
    }
}

fn after_cmd_prompt(c: &Conversation, quiet: impl Delay) -> Decision<()> {
    let line = &c.snapshot().line;
    let is_prompt = is_cmd_prompt(line) || c.is_at_known_prompt();
    c.after(quiet, ()).filter(|_| is_prompt && !line.is_empty())
}

/// Only the answer proves that the command has ended. If it has merely printed something like a
/// prompt, the question waits in the console, and is echoed when the real prompt comes.
async fn ask_errorlevel(
    c: &mut Conversation,
    crash_watch: &mut CrashWatch,
    id: &str,
    typed_at: Cursor,
) -> Result<Option<i32>, Failure> {
    let question = format!("{ECHO_MARKER}{id}=%errorlevel%.");
    let (mut end, shown) = (c.snapshot().line_start, c.job().progress().span.end);
    crash_watch.shown_limit = Box::new(move |_| shown);
    debug!("the prompt seems to be back; asking for %errorlevel%");
    c.send((question.clone() + c.settings().enter).as_bytes()).await?;
    loop {
        let is_lost =
            |c: &Conversation| after_cmd_prompt(c, ERRORLEVEL_ANSWER).filter(|_| c.has_new_line(c.sent_cursor()));
        let line = match follow(c, crash_watch, is_lost).await? {
            Event::Line(line) => line,
            Event::WentDown => return Ok(None),
            Event::Idle(()) => {
                debug!("a prompt came with no exit code; asking again");
                end = c.snapshot().line_start;
                c.send((question.clone() + c.settings().enter).as_bytes()).await?;
                continue;
            }
        };
        match marker(&line.text) {
            Some((found, Marker::End { exit_code })) if found == id => {
                c.end_output(end, "\n", line.end);
                c.session().annotate(end..line.end, None);
                c.session().confirm(State::Shell, typed_at..line.end);
                c.claim_output(false);
                // The command has its result, whatever happens to the link now.
                if c.await_prompt().await.is_ok() {
                    c.learn_prompt(&Cmd);
                }
                return Ok(Some(exit_code));
            }
            _ if line.text.trim_end().ends_with(&question) => end = line.start,
            _ => {}
        }
    }
}
