//! Typing at a terminal.

use std::time::Duration;

use async_trait::async_trait;
use boardhand_api::{Error, Reply};
use boardhand_lab::{
    Context, Operation,
    ops::{run::Run, send::Send},
};
use boardhand_link::wait_at_most;
use boardhand_session::Executed;
use boardhand_triage::Prompt;
use serde::Serialize;

use super::{
    command_line::whole_command,
    info::{Activity, TerminalInfo},
    terminal::{FIRST_PROMPT_WAIT, PROMPT_QUIET, SIGNAL_GRACE, Terminal},
};

/// How long after a command's last output its shell's prompt may come.
const NEXT_PROMPT_WAIT: Duration = Duration::from_secs(1);

/// A whole command at the shell's prompt becomes a job, which learns its exit code. All else is sent as it is.
#[derive(Serialize)]
pub struct TypeText {
    pub session: String,
    /// Enter is CR.
    #[serde(skip)]
    pub text: String,
}

#[async_trait]
impl Operation for TypeText {
    const NAME: &'static str = "terminal_type";
    type Output = TerminalInfo;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<TerminalInfo>, Error> {
        let Self { session, text } = self;
        let terminal = Terminal::find(cx, &session).await?;
        let _turn = cx.registry().turn(&session).await;
        if let Some(job) = terminal.ending_job() {
            wait_at_most(SIGNAL_GRACE, job.ended()).await;
        }
        if !run_as_job(cx, &terminal, &text).await {
            let (input, is_ctrl_c) = (terminal.before_input(&text), text.ends_with('\x03'));
            let send = Send {
                session: Some(session),
                text: Some(text),
                quiet_ms: Some(0),
                timeout_ms: Some(0),
                ..Send::default()
            };
            send.execute(cx).await?;
            terminal.after_input(input);
            // So that the next command finds the prompt.
            if let Some(job) = terminal.entry.running_job().filter(|_| is_ctrl_c) {
                wait_at_most(NEXT_PROMPT_WAIT / 2, job.ended()).await;
            }
        }
        Ok(Reply::done(terminal.describe(&cx.secrets())))
    }
}

/// `false` if `text` cannot be run as a job, and none of it has been entered.
async fn run_as_job(cx: &mut Context<'_>, terminal: &Terminal, text: &str) -> bool {
    let Some(line) = whole_command(text).filter(|_| terminal.is_shell()) else { return false };
    if !awaits_command(terminal).await {
        return false;
    }
    let run = Run {
        session: Some(terminal.entry.session().name().into()),
        command: line.into(),
        timeout_ms: Some(0),
        prompt_timeout_ms: Some(FIRST_PROMPT_WAIT.as_millis() as u64),
        ..Run::default()
    };
    let command = terminal.new_command(line);
    let executed = run.execute(cx).await.unwrap_or_else(Reply::from).result.command.executed;
    let is_entered = executed.is_some_and(|executed| executed != Executed::No);
    if is_entered {
        terminal.record_job(command);
    } else {
        tracing::debug!(
            session = terminal.entry.session().name(),
            "the line could not be run as a job, so it is typed as it is"
        );
    }
    is_entered
}

/// Whether the shell itself waits at its prompt, with nothing typed after that.
async fn awaits_command(terminal: &Terminal) -> bool {
    let deadline = terminal.entry.session().snapshot().heard_at + NEXT_PROMPT_WAIT;
    let is_idle = || terminal.activity() == Activity::Idle;
    if !(is_idle() && terminal.wait_for_quiet(PROMPT_QUIET, deadline, || terminal.shows_line()).await && is_idle()) {
        return false;
    }
    let snapshot = terminal.entry.session().snapshot();
    // Enter, Ctrl-C and Ctrl-D leave no text behind, nor does a key that a command has taken.
    let is_line_empty =
        snapshot.last_input.is_none_or(|byte| b"\r\x03\x04".contains(&byte)) || terminal.was_input_taken();
    snapshot.prompt == Some(Prompt::Shell) && is_line_empty
}
