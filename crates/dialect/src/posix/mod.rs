//! The POSIX shell: any command, its exact output and its real exit code.

mod checksum;
mod closing;
mod delivery;
mod ending;
mod fetch;
mod frame;
mod functions;
mod intent;
mod running;
mod sample;

use boardhand_console::{Cursor, Line};
use boardhand_session::{Cause, Executed, Failure, Session};
use boardhand_triage::State;

pub(crate) use self::{
    closing::is_closing,
    frame::{Marker, marker, new_id},
    functions::{Frame, QUESTION, answer, resembles_answer},
};
use self::{frame::Payload, functions::Checksums, intent::Intent, running::Run};
use crate::{
    Dialect::{self, Posix},
    talk::Conversation,
    typing::unwritable,
};

/// How often a command is sent that is not seen to start. Its id stays, and the shell runs no id twice.
const DELIVERIES: usize = 5;

/// One command on its way through the shell.
struct Framed<'a> {
    command: &'a str,
    id: String,
    intent: Intent,
    /// Otherwise it is one of our own, whose output is checked by other means.
    is_callers: bool,
    is_exact: Option<bool>,
    /// Where our typing starts in the log.
    typed_at: Cursor,
}

impl Framed<'_> {
    fn reads_log(&self) -> bool {
        self.is_callers && intent::reads_log(self.command)
    }

    /// A log's newest lines look just like those that the kernel prints by itself.
    fn wants_checksum(&self, session: &Session) -> bool {
        let mixes_with_kernel =
            || session.options().lifts_kernel_lines && self.reads_log() && !intent::follows_log(self.command);
        self.is_exact.unwrap_or_else(|| {
            (session.is_damaging() || mixes_with_kernel())
                && self.intent.comes_back()
                && !intent::resists_keeping(self.command)
        })
    }
}

impl Conversation {
    pub(crate) async fn run_command_in_shell(
        &mut self,
        command: &str,
        is_exact: Option<bool>,
    ) -> Result<Option<i32>, Failure> {
        let intent = Intent::of(command);
        if is_exact == Some(true) && !intent.comes_back() {
            let message = "a command that starts or ends a shell cannot give exact output";
            return Err(Failure::new(Cause::InvalidCommand, message));
        }
        // What the board lacked last time may be there now.
        if let Some(frame) = &mut self.memory.frame
            && is_exact == Some(true)
            && frame.checksums == Checksums::Impossible
        {
            frame.checksums = Checksums::Undefined;
        }
        // A link that has started the shell tells the code of whatever takes its place.
        let hides_exec = intent == Intent::MayExit && self.snapshot().link.terminal().is_none();
        let text = if hides_exec { intent::with_visible_exec(command) } else { command.into() };
        self.run_framed(&text, Framed { is_callers: true, is_exact, ..self.own(command, intent) }).await
    }

    pub(crate) async fn run_in_shell(&mut self, command: &str) -> Result<Option<i32>, Failure> {
        self.run_framed(command, self.own(command, Intent::of(command))).await
    }

    /// Runs the command that reboots the board, and returns as soon as it has or is sure to.
    pub(crate) async fn reboot_from_shell(&mut self) -> Result<(), Failure> {
        let command = self.settings.reboot_command.clone().unwrap_or("reboot".into());
        match self.run_framed(&command, self.own(&command, Intent::Reboots)).await? {
            Some(code @ 1..=127) => {
                Err(Failure::new(Cause::NoRoute, format!("`{command}` failed with exit code {code}")))
            }
            _ => Ok(()),
        }
    }

    fn own<'a>(&self, command: &'a str, intent: Intent) -> Framed<'a> {
        let typed_at = self.snapshot().line_start;
        Framed { command, id: new_id(&self.session), intent, is_callers: false, is_exact: Some(false), typed_at }
    }

    async fn run_framed(&mut self, text: &str, framed: Framed<'_>) -> Result<Option<i32>, Failure> {
        let encoding = self.session.options().encoding;
        let payload = Payload::new(text, encoding).ok_or_else(|| unwritable(encoding))?;
        let mut may_have_run = false;
        for _ in 0..DELIVERIES {
            let delivered = self.deliver(&payload, &framed).await;
            let is_kept = delivered.inspect_err(|_| self.session.expect_echo("", ""))?;
            let run = self.follow_framed(&framed, is_kept).await?;
            if let Run::Ended(exit_code) = run {
                return Ok(exit_code);
            }
            self.take_back_enter();
            may_have_run |= run == Run::Unseen;
            if may_have_run {
                self.job().update(|progress| progress.executed = Executed::Unknown);
            }
            self.await_prompt().await?;
            self.confirm_shell().await?;
            if run == Run::LacksFunctions {
                self.define_base().await?;
            }
        }
        Err(Failure::new(Cause::NoisyLine, "the shell never received the command whole"))
    }

    /// A closing marker has come, in `line`: a shell is alive, and about to prompt. It is `shell` if
    /// the marker is ours, and otherwise an outer one, which may speak any dialect.
    pub(crate) async fn close_frame(&mut self, line: &Line, since: Cursor, shell: Option<Dialect>) {
        self.end_output(line.start, "\n", line.end);
        self.session.annotate(line.start..line.end, None);
        self.session.confirm(State::Shell, since..line.end);
        self.lease.judge(false);
        self.memory.is_nested = false;
        self.memory.prompt.take_if(|_| shell.is_none());
        // The command has its result, whatever happens to the link now.
        if self.await_prompt().await.is_ok() && matches!(self.snapshot().state, State::Shell | State::Application) {
            self.learn_prompt(shell.unwrap_or(Posix));
        }
        if shell.is_none() {
            self.memory.doubt();
        }
    }
}
