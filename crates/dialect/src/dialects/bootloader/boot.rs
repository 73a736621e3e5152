//! Leaving a bootloader, by booting or by a reset.

use async_trait::async_trait;
use boardhand_session::{Cause, Failure};
use boardhand_triage::{Prompt, State};

use super::{Bootloader, LINE_RULES};
use crate::{
    conversation::Conversation,
    debug,
    dialects::{Boot, Reboot},
    line_editor::{TypedLine, enter_line},
    timing::{QUESTION_QUIET, WRONG_ANSWER_QUIET},
};

#[async_trait]
impl Boot for Bootloader {
    async fn resume(&self, c: &mut Conversation) -> Result<(), Failure> {
        match c.settings().boot_command.clone() {
            Some(command) => boot(c, &[&command]).await,
            None => boot(c, &["boot", "run bootcmd"]).await,
        }
    }

    async fn boot_with(&self, c: &mut Conversation, command: &str) -> Result<(), Failure> {
        boot(c, &[command]).await
    }
}

/// Enters the first of `commands` that the bootloader knows.
async fn boot(c: &mut Conversation, commands: &[&str]) -> Result<(), Failure> {
    for command in commands {
        debug!("resuming the boot with {command:?}");
        enter_line(c, TypedLine::new(command, LINE_RULES)).await?;
        c.forget_dialect();
        let has_left = |c: &Conversation| match c.snapshot() {
            snapshot if snapshot.prompt == Some(Prompt::Bootloader) => c.after(WRONG_ANSWER_QUIET, false),
            // Half a line can look like another prompt, as the first `#` of a heading or a progress bar does.
            snapshot if snapshot.prompt.is_some() && snapshot.state != State::Bootloader => {
                c.after(QUESTION_QUIET, true)
            }
            snapshot => c.now(true).filter(|_| snapshot.state != State::Bootloader),
        };
        if c.until(c.time_left(), has_left).await? != Some(false) {
            return Ok(());
        }
        if !c.text().contains("Unknown command") {
            break;
        }
    }
    Err(Failure::new(Cause::NoRoute, format!("`{}` came back to the bootloader's prompt", commands[0])))
}

#[async_trait]
impl Reboot for Bootloader {
    async fn start(&self, c: &mut Conversation) -> Result<(), Failure> {
        let typed_at = c.snapshot().line_start;
        let command = c.snapshot().profile.as_ref().and_then(|profile| profile.reboot_command.clone());
        enter_line(c, TypedLine::new(command.as_deref().unwrap_or("reset"), LINE_RULES)).await?;
        c.forget_dialect();
        c.session().expect_reset(typed_at);
        Ok(())
    }
}
