//! The POSIX shell: any command, its exact output and its real exit code.

mod checksum;
mod closing;
mod delivery;
mod echo;
mod ending;
mod fetch;
mod frame;
mod functions;
mod identify;
mod intent;
mod own_machine;
mod running;
mod sample;

use async_trait::async_trait;
use boardhand_console::{Cursor, SHORT_ID_LENGTH};
use boardhand_profile::{CommandSet, Profile};
use boardhand_session::{Cause, Executed, Failure, Session};
use boardhand_triage::Prompt;

pub(crate) use self::{
    closing::is_closing,
    functions::{QUESTION, is_answer, resembles_answer},
};
use self::{
    delivery::{LastFailed, confirm_shell, define_base, deliver},
    echo::restore_echo,
    frame::{ID_CHARS, Payload, new_id},
    functions::{Checksums, ShellSetup},
    identify::{Answer, ask_shell, remember_shell},
    intent::Intent,
    own_machine::check_is_board,
    running::{Attempt, follow_framed},
};
use super::{Clues, Dialect, Identity, Reboot, ShellId, WhenConfigured};
use crate::{
    console::Command,
    conversation::Conversation,
    debug,
    line_editor::{LineRules, mark_not_executed, unwritable},
};

/// How often a command is sent that is not seen to start. Its id stays, and the shell runs no id twice.
const DELIVERIES: usize = 5;

const LINE_RULES: LineRules = LineRules {
    has_markers: true,
    verifies_command: true,
    pads_full_row: true,
    keeps_query_answers: true,
    ..LineRules::plain(Prompt::Shell)
};

pub(super) struct Posix;

#[async_trait]
impl Dialect for Posix {
    fn name(&self) -> &'static str {
        "posix"
    }

    fn title(&self) -> &'static str {
        "a POSIX shell"
    }

    fn line_rules(&self) -> LineRules {
        LINE_RULES
    }

    async fn run(&self, c: &mut Conversation, command: &Command) -> Result<Option<i32>, Failure> {
        run_command_in_shell(c, &command.text, command.is_exact).await
    }

    async fn run_internal(&self, c: &mut Conversation, text: &str) -> Result<Option<i32>, Failure> {
        run_framed(c, text, internal_command(c, text, Intent::of(text))).await
    }

    async fn identify(&self, c: &mut Conversation, clues: &mut Clues) -> Result<Identity, Failure> {
        match ask_shell(c).await? {
            Answer::None => Ok(Identity::NoPrompt),
            Answer::Other => {
                debug!("the answer is not a POSIX shell's");
                clues.shell_answer = c.lines().to_vec();
                Ok(Identity::No)
            }
            Answer::Shell => {
                c.learn_prompt(&Self);
                remember_shell(c).await?;
                c.session().annotate(clues.asked_at..c.snapshot().line_start, None);
                Ok(Identity::Yes)
            }
        }
    }

    fn when_configured(&self) -> WhenConfigured {
        WhenConfigured::Require
    }

    fn works_without_terminal(&self) -> bool {
        true
    }

    fn has_exact_output(&self) -> bool {
        true
    }

    fn commands(&self, _: Option<&Profile>) -> Option<CommandSet> {
        Some(CommandSet::Posix)
    }

    fn shell_id(&self) -> Option<&dyn ShellId> {
        Some(self)
    }

    fn reboot(&self) -> Option<&dyn Reboot> {
        Some(self)
    }
}

#[async_trait]
impl Reboot for Posix {
    async fn check_allowed(&self, c: &mut Conversation) -> Result<(), Failure> {
        check_is_board(c).await
    }

    async fn start(&self, c: &mut Conversation) -> Result<(), Failure> {
        let command = c.settings().reboot_command.clone().unwrap_or("reboot".into());
        match run_framed(c, &command, internal_command(c, &command, Intent::Reboots)).await? {
            Some(code @ 1..=127) => {
                Err(Failure::new(Cause::NoRoute, format!("`{command}` failed with exit code {code}")))
            }
            _ => Ok(()),
        }
    }
}

/// One command on its way through the shell.
struct FramedCommand<'a> {
    command: &'a str,
    id: String,
    intent: Intent,
    /// Whether it is the caller's command. The output of our own is checked by other means.
    is_callers: bool,
    is_exact: Option<bool>,
    /// Where our typing starts in the log.
    typed_at: Cursor,
}

impl FramedCommand<'_> {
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

async fn run_command_in_shell(
    c: &mut Conversation,
    command: &str,
    is_exact: Option<bool>,
) -> Result<Option<i32>, Failure> {
    let intent = Intent::of(command);
    if is_exact == Some(true) && !intent.comes_back() {
        let message = "a command that starts or ends a shell cannot give exact output";
        return Err(Failure::new(Cause::InvalidCommand, message));
    }
    // What the board lacked last time may be there now.
    if let Some(setup) = c.state_mut::<Option<ShellSetup>>()
        && is_exact == Some(true)
        && setup.checksums == Checksums::Impossible
    {
        setup.checksums = Checksums::Undefined;
    }
    // If the link itself started the shell, it reports the exit code of a program that replaces the shell.
    let hides_exec = intent == Intent::MayExit && c.snapshot().link.terminal().is_none();
    let text = if hides_exec { intent::with_visible_exec(command) } else { command.into() };
    run_framed(c, &text, FramedCommand { is_callers: true, is_exact, ..internal_command(c, command, intent) }).await
}

fn internal_command<'a>(c: &Conversation, command: &'a str, intent: Intent) -> FramedCommand<'a> {
    let typed_at = c.snapshot().line_start;
    FramedCommand {
        command,
        id: new_id(c.session(), ID_CHARS, SHORT_ID_LENGTH),
        intent,
        is_callers: false,
        is_exact: Some(false),
        typed_at,
    }
}

async fn run_framed(c: &mut Conversation, text: &str, framed: FramedCommand<'_>) -> Result<Option<i32>, Failure> {
    let encoding = c.session().options().encoding;
    let payload = Payload::new(text, encoding).ok_or_else(|| unwritable(encoding))?;
    let mut may_have_run = false;
    for _ in 0..DELIVERIES {
        let is_kept = match deliver(c, &payload, &framed).await {
            Ok(is_kept) => is_kept,
            Err(failure) => {
                c.session().expect_echo("", "");
                restore_echo(c, failure).await?;
                continue;
            }
        };
        let attempt = follow_framed(c, &framed, is_kept).await?;
        if let Attempt::Ended(exit_code) = attempt {
            *c.state_mut() = LastFailed(exit_code != Some(0));
            return Ok(exit_code);
        }
        debug!(
            "the command was not seen to start ({attempt:?}); checking the shell, and sending it again under the same id"
        );
        mark_not_executed(c);
        may_have_run |= attempt == Attempt::Unseen;
        if may_have_run {
            c.job().update(|progress| progress.executed = Executed::Unknown);
        }
        c.await_prompt().await?;
        confirm_shell(c).await?;
        if attempt == Attempt::LacksFunctions {
            define_base(c).await?;
        }
    }
    Err(Failure::new(Cause::NoisyLine, "the shell never received the command whole"))
}
