//! The commands that a transfer runs on the console for its own ends.

use boardhand_dialect::{
    CommandOutput, CommandSet, Conversation, Dialect, reach_prompt, remember_running, run_internal,
};
use boardhand_session::{Cause, Executed, Failure};

use crate::timing::FIND_PROMPT;

pub(crate) async fn run_step(
    c: &mut Conversation,
    commands: CommandSet,
    command: &str,
) -> Result<CommandOutput, Failure> {
    let dialect = prepare_for(c, commands).await?;
    run_internal(c, dialect, command).await
}

/// Makes sure that the console still takes these `commands`, and forgets the last command.
pub(crate) async fn prepare_for(c: &mut Conversation, commands: CommandSet) -> Result<&'static dyn Dialect, Failure> {
    let epoch = c.snapshot().epoch;
    c.allow(FIND_PROMPT);
    let dialect = reach_prompt(c, None).await?;
    let found = dialect.commands(c.snapshot().profile.as_deref());
    // A bootloader passes for U-Boot until its profile is known, which its answer to `version` may or may not make it.
    let is_bootloader = |commands| matches!(commands, CommandSet::Uboot | CommandSet::Barebox);
    let is_same = found.is_some_and(|found| found == commands || (is_bootloader(found) && is_bootloader(commands)));
    if !is_same || c.snapshot().epoch != epoch {
        return Err(Failure::new(Cause::Changed, "the console has changed state during the transfer"));
    }
    c.job().update(|progress| (progress.executed, progress.output) = (Executed::No, None));
    remember_running(c, "a file transfer", dialect);
    Ok(dialect)
}

/// Whether the console is still at the transfer's prompt after `failure`, so that a partial file can be removed.
pub(crate) fn may_tidy_up(failure: &Failure) -> bool {
    use Cause::{Cancelled, InvalidCommand, LineTooLong, NotFound, PermissionDenied, TransferFailed, Unsupported};
    matches!(
        failure.cause,
        Cancelled | InvalidCommand | LineTooLong | NotFound | PermissionDenied | TransferFailed | Unsupported
    )
}
