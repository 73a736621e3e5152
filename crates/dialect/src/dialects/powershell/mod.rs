//! PowerShell: any script, its output, and an exit code from `$?` and `$LASTEXITCODE`.

mod frame;

use std::sync::LazyLock;

use async_trait::async_trait;
use boardhand_console::{Cursor, LineKind, MARKER};
use boardhand_session::{Cause, Failure};
use boardhand_triage::{POWERSHELL_PROMPT, Prompt};
use regex::Regex;

use super::{
    Clues, Dialect, Identity,
    markers::{Marker, close_frame, is_outer, marker, note_outer},
    windows::{after_handover, changes_shell, confirm_by_question, enter_acknowledged, identify_by_clue},
};
use crate::{
    console::Command,
    conversation::{Conversation, Decision},
    debug,
    follow::{CrashWatch, Event, follow, unmarked},
    line_editor::{LineRules, TypedLine, enter_line, mark_not_executed},
    route::forget_shell,
    timing::POWERSHELL_START,
};

/// PSReadLine redraws the whole line as it is typed, and needs it to fit on the screen.
const LINE: usize = 700;
/// The first attempt may find our functions missing, and the next should work.
const DELIVERIES: usize = 3;

enum PowerShellWait {
    /// Another shell has taken over.
    HandedOver,
    /// The prompt is back, and no marker has come.
    Unanswered,
}

const LINE_RULES: LineRules = LineRules { has_markers: true, redraws_line: true, ..LineRules::plain(Prompt::Shell) };

static PROMPT: LazyLock<Regex> = LazyLock::new(|| Regex::new(POWERSHELL_PROMPT).expect("valid"));

pub(super) struct PowerShell;

#[async_trait]
impl Dialect for PowerShell {
    fn name(&self) -> &'static str {
        "powershell"
    }

    fn title(&self) -> &'static str {
        "PowerShell"
    }

    fn line_rules(&self) -> LineRules {
        LINE_RULES
    }

    async fn run(&self, c: &mut Conversation, command: &Command) -> Result<Option<i32>, Failure> {
        run_in_powershell(c, &command.text).await
    }

    fn owns_prompt(&self, line: &str) -> bool {
        PROMPT.is_match(line)
    }

    async fn confirm(&self, c: &mut Conversation, clues: &Clues) -> Result<bool, Failure> {
        confirm_by_question(c, &Self, "echo $ShellId", "Microsoft.PowerShell", clues).await
    }

    async fn identify(&self, c: &mut Conversation, clues: &mut Clues) -> Result<Identity, Failure> {
        // It computes the product in the POSIX question, and prints that on a line of its own.
        identify_by_clue(c, &Self, "42", clues).await
    }
}

async fn run_in_powershell(c: &mut Conversation, command: &str) -> Result<Option<i32>, Failure> {
    let (text, typed_at) = (frame::escape(command), c.snapshot().line_start);
    c.job().update(|progress| progress.span.start = typed_at);
    for _ in 0..DELIVERIES {
        let id = c.new_id();
        c.session().expect_echo(command, &format!("{MARKER}{id}"));
        let entered = call_powershell(c, &text, &id).await;
        entered.inspect_err(|_| c.session().expect_echo("", ""))?;
        if let Some(exit_code) = follow_powershell(c, command, &id, typed_at).await? {
            return Ok(exit_code);
        }
        debug!("PowerShell refused the command, so it lacks our functions; defining them");
        mark_not_executed(c);
        c.await_prompt().await?;
        store_in_powershell(c, &frame::escape(frame::DEFINITION)).await?;
        run_acknowledged(c, frame::EVALUATE).await?;
    }
    let message = "PowerShell did not take boardhand's functions, as happens in constrained language mode";
    Err(Failure::new(Cause::NoRoute, message))
}

async fn call_powershell(c: &mut Conversation, text: &str, id: &str) -> Result<Cursor, Failure> {
    let word = if text.len() <= LINE {
        format!("'{text}'")
    } else {
        store_in_powershell(c, text).await?;
        frame::STORED.to_owned()
    };
    enter_line(c, TypedLine::command(&frame::call(id, text.len(), &word), LINE_RULES)).await
}

async fn store_in_powershell(c: &mut Conversation, text: &str) -> Result<(), Failure> {
    for at in (0..text.len()).step_by(LINE) {
        run_acknowledged(c, &frame::store(&text[at..text.len().min(at + LINE)], at == 0)).await?;
    }
    Ok(())
}

async fn run_acknowledged(c: &mut Conversation, line: &str) -> Result<(), Failure> {
    let id = c.new_id();
    enter_acknowledged(c, &frame::acknowledged(line, &id), &id, LINE_RULES).await
}

/// Follows the command to its end. `None` if the shell says that it never started.
async fn follow_powershell(
    c: &mut Conversation,
    command: &str,
    id: &str,
    typed_at: Cursor,
) -> Result<Option<Option<i32>>, Failure> {
    let (mut crash_watch, changes_shell) = (CrashWatch::new(c, false), changes_shell(command));
    let (mut has_started, mut echo_end) = (false, None);
    loop {
        let line = match follow(c, &mut crash_watch, |c| classify_idle(c, has_started, changes_shell)).await {
            Ok(Event::Line(line)) => line,
            Ok(Event::WentDown | Event::Idle(PowerShellWait::HandedOver)) => {
                c.end_output_at_prompt();
                c.forget_dialect();
                note_outer(c, id);
                return Ok(Some(None));
            }
            Ok(Event::Idle(PowerShellWait::Unanswered)) => return Err(unmarked()),
            // The command has ended the shell, whose exit code is then the command's.
            Err(failure) => {
                return c.exit_code_of_link().filter(|_| has_started).map(|code| Some(Some(code))).ok_or(failure);
            }
        };
        echo_end = echo_end.or((line.kind == LineKind::Whole).then_some(line.end));
        let marked = marker(&line.text).filter(|(found, _)| *found == id || changes_shell || is_outer(c, found));
        match marked.map(|(found, marker)| (found == id, marker)) {
            Some((true, Marker::Refused)) => return Ok(None),
            Some((true, Marker::Start { .. })) if !has_started => {
                debug!("the opening marker has come: the command is running");
                has_started = true;
                c.begin_command(command, typed_at..line.end, c.session().kernel_floor(None));
            }
            Some((false, Marker::End { .. })) if !has_started && !changes_shell => {
                forget_shell(c);
                let message = "the shell ended as the command was entered, which may have gone to the outer one";
                return Err(Failure::new(Cause::Changed, message));
            }
            // `exit` in a nested shell ends the command that started that shell, under that one's id.
            Some((is_ours, Marker::End { exit_code })) => {
                // Windows sends only what stays on its screen for a moment, and `cls` may be quicker.
                if !has_started {
                    let typed = typed_at..echo_end.unwrap_or(line.start);
                    c.begin_command(command, typed, c.session().kernel_floor(None));
                }
                close_frame(c, &line, typed_at, is_ours.then_some(&PowerShell)).await;
                return Ok(Some(Some(exit_code)));
            }
            _ => {}
        }
    }
}

fn classify_idle(c: &Conversation, has_started: bool, changes_shell: bool) -> Decision<PowerShellWait> {
    if has_started {
        return after_handover(c, PowerShellWait::HandedOver).filter(|_| changes_shell);
    }
    c.after(POWERSHELL_START, PowerShellWait::Unanswered)
        .filter(|_| c.has_new_line(c.sent_cursor()) && c.snapshot().prompt.is_some())
}
