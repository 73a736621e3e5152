//! Reaching a goal from a firmware's own console, which has no shell behind it.

use boardhand_profile::Stage;
use boardhand_session::{Cause, Failure};

use super::commit_to_boot;
use crate::{
    console::Goal,
    conversation::Conversation,
    debug,
    dialects::reboot_at_prompt,
    line_editor::{LineRules, TypedLine, enter_line},
    timing::STEP,
};

/// Where the board is at this prompt. `None` for a program, and for a console of which nothing is known.
pub(super) fn firmware_stage(c: &Conversation) -> Option<Stage> {
    let configured = c.settings().reboot_command.as_ref().map(|_| Stage::Firmware);
    let stage = c.snapshot().profile.as_ref().map(|profile| profile.stage).or(configured);
    stage.filter(|stage| *stage != Stage::Program && !c.is_nested())
}

/// A board that comes back to a bootloader or a CLI by itself has no other end to its boot.
pub(super) fn is_goal(stage: Stage, goal: Goal, has_rebooted: bool) -> bool {
    match (stage, goal) {
        (Stage::Bootloader | Stage::Cli, Goal::Shell) => has_rebooted,
        (Stage::Firmware | Stage::Cli, Goal::Bootloader) => false,
        _ => true,
    }
}

pub(super) async fn reboot_firmware(c: &mut Conversation) -> Result<(), Failure> {
    let own = c.snapshot().profile.as_ref().and_then(|profile| profile.reboot_command.clone());
    let configured = c.settings().reboot_command.clone();
    // Above a bootloader, the device's command is meant for its system.
    let command =
        if matches!(firmware_stage(c), Some(Stage::Firmware | Stage::Cli)) { configured.or(own) } else { own };
    let unknown = || Failure::new(Cause::NoRoute, "no command that reboots this console is known: set `rebootCommand`");
    let command = command.ok_or_else(unknown)?;
    debug!("rebooting with {command:?}");
    commit_to_boot(c);
    reboot_at_prompt(c, &command).await
}

pub(super) async fn boot_on(c: &mut Conversation) -> Result<(), Failure> {
    let message = "this bootloader waits at its prompt, and no command that boots it is known: set `uboot.bootCommand`";
    let command = c.settings().boot_command.clone().ok_or_else(|| Failure::new(Cause::NoRoute, message))?;
    commit_to_boot(c);
    let answer = enter_line(c, TypedLine::new(&command, LineRules::UNKNOWN)).await?;
    c.forget_dialect();
    c.until(STEP, |c| c.now(()).filter(|_| c.snapshot().end > answer)).await.map(drop)
}
