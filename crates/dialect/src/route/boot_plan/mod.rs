//! Stopping at the bootloader on the way to a goal: for the caller's commands, and for one boot's kernel arguments.

mod arguments;
mod command_line;
mod environment;
mod script;

use boardhand_profile::CommandSet;
use boardhand_session::{BootCommand, Cause, Executed, Failure};
use boardhand_triage::Prompt;

use self::{
    arguments::Armed,
    command_line::{learn_usual, read_running, usual},
    environment::read_environment,
    script::Survey,
};
use super::{commit_to_boot, failed_boot, reach_goal};
use crate::{
    console::{Command, Goal, run},
    conversation::Conversation,
    debug,
};

/// What to do at the bootloader.
#[derive(Clone, Default)]
pub struct BootPlan {
    pub commands: Vec<Command>,
    /// Added to the kernel's command line.
    pub arguments: Option<String>,
}

impl BootPlan {
    pub(crate) fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.arguments.is_none()
    }

    /// What is to be done while the system still runs.
    pub(crate) async fn prepare(&self, c: &mut Conversation) -> Result<(), Failure> {
        if self.arguments.is_some() { read_running(c).await } else { Ok(()) }
    }

    /// Learns what it must before any command runs, and tells whether the last command boots the board.
    async fn survey(&self, c: &mut Conversation) -> Result<bool, Failure> {
        let last = self.commands.last().map_or("", |last| last.text.trim_start());
        match c.dialect().and_then(|dialect| dialect.commands(c.snapshot().profile.as_deref())) {
            Some(CommandSet::Uboot) => {
                let environment = read_environment(c).await?;
                let last_boots = Survey::of(&environment, last).may_boot();
                // Commands that bring their own way to boot may be the only one that works.
                let is_usual = !last_boots && !self.commands.iter().any(|command| command.text.contains("bootcmd"));
                if is_usual && Survey::of(&environment, &boot_command(c)).needs_usual_line() && usual(c).is_none() {
                    learn_usual(c).await?;
                }
                Ok(last_boots)
            }
            Some(CommandSet::Barebox) => Ok(matches!(last.split(' ').next(), Some("boot" | "bootm"))),
            _ => Err(not_applied("only U-Boot and barebox can be given kernel arguments; nothing was run")),
        }
    }

    /// From the bootloader's prompt on.
    pub(crate) async fn carry_out(&self, c: &mut Conversation, goal: Goal) -> Result<(), Failure> {
        let Some(arguments) = &self.arguments else {
            run_commands(c, &self.commands, true).await?;
            return reach_goal(c, goal, false).await;
        };
        let (commands, last) = self.commands.split_at(self.commands.len() - usize::from(self.survey(c).await?));
        let last = last.first();
        run_commands(c, commands, false).await?;
        let mut outcome = boot_once(c, arguments, last).await;
        // A second boot would lack what the commands have set up, and they must not run twice.
        if matches!(outcome, Ok(Booted::Outdated)) && self.commands.is_empty() {
            note(c, "The boot script's own arguments had changed, so the board was booted a second time.");
            reach_goal(c, Goal::Bootloader, true).await?;
            outcome = boot_once(c, arguments, None).await;
        }
        match outcome? {
            Booted::AsAsked => Ok(()),
            Booted::Outdated => Err(not_applied(
                "the boot script chose other arguments than at its last boot, and the kernel got the earlier ones. \
                 The same call again uses the new ones",
            )),
        }
    }
}

enum Booted {
    AsAsked,
    /// The arguments were added to a line that the script no longer wants.
    Outdated,
}

/// Boots by `last`, or else in the usual way, and proves the kernel's command line.
async fn boot_once(c: &mut Conversation, arguments: &str, last: Option<&Command>) -> Result<Booted, Failure> {
    let mut armed = Armed::default();
    let booted = async {
        let usual = boot_command(c);
        let command = armed.arm(c, arguments, last.map_or(&usual, |last| &last.text)).await?;
        debug!("booting with the added kernel arguments");
        commit_to_boot(c);
        match (last, c.dialect().and_then(|dialect| dialect.boot())) {
            (None, Some(boot)) => boot.boot_with(c, &command).await.map_err(|it| failed_boot::explain(c, it))?,
            _ => {
                let masked = last.map_or(&command, |last| &last.masked).clone();
                if run_command(c, &Command { text: command, masked, is_exact: None }).await? {
                    return Err(not_applied(
                        "the last command came back to the bootloader's prompt instead of booting",
                    ));
                }
            }
        }
        reach_goal(c, Goal::Shell, false).await
    }
    .await;
    c.refresh();
    if booted.is_err() && c.snapshot().prompt == Some(Prompt::Bootloader) {
        armed.disarm(c).await;
    }
    armed.judge(c, arguments, booted).await
}

fn boot_command(c: &Conversation) -> String {
    c.settings().boot_command.clone().unwrap_or("boot".into())
}

/// With `may_leave`, the last one may boot or reset the board.
async fn run_commands(c: &mut Conversation, commands: &[Command], may_leave: bool) -> Result<(), Failure> {
    for (done, command) in (1..).zip(commands) {
        let must_stay = !may_leave || done < commands.len();
        if !run_command(c, command).await? && must_stay {
            let message = format!("command {done} has left the bootloader, so nothing after it was done");
            return Err(Failure::new(Cause::BootCommandFailed, message));
        }
    }
    Ok(())
}

/// Runs one of the caller's commands, and tells whether the prompt has come back.
async fn run_command(c: &mut Conversation, command: &Command) -> Result<bool, Failure> {
    let number = c.job().progress().boot.commands.len() + 1;
    if c.job().is_interrupted() {
        return Err(Failure::new(Cause::Cancelled, format!("Ctrl-C came before command {number}")));
    }
    c.job().update(|progress| (progress.output, progress.executed, progress.has_failed) = (None, Executed::No, false));
    let result = run(c, command, None).await;
    let progress = c.job().progress();
    let exit_code = result.as_ref().map_or(progress.exit_code, |exit_code| *exit_code);
    let ran = BootCommand {
        command: command.masked.clone(),
        executed: progress.executed,
        exit_code,
        output: progress.output,
        is_output_unchecked: progress.is_output_unchecked,
    };
    c.job().update(|progress| {
        (progress.output, progress.exit_code, progress.has_failed) = (None, None, false);
        progress.boot.commands.push(ran);
    });
    result?;
    if progress.has_failed || exit_code.is_some_and(|code| code != 0) {
        let message = format!("command {number} has failed, so nothing after it was done");
        return Err(Failure::new(Cause::BootCommandFailed, message));
    }
    // The time that it took is not taken from the boot.
    commit_to_boot(c);
    Ok(c.dialect().is_some())
}

fn note(c: &Conversation, text: &str) {
    c.job().update(|progress| {
        progress.boot.notes.extend((!progress.boot.notes.iter().any(|it| it == text)).then(|| text.into()))
    });
}

fn not_applied(why: &str) -> Failure {
    Failure::new(Cause::BootargsFailed, why)
}
