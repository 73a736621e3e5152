//! Refusing at once what a halted board could not answer.

use boardhand_api::{Code, Error};
use boardhand_session::{Board, FileLock};

use crate::{context::Context, power::Files};

/// `board` is that of a session of the configured board `name`.
pub(super) fn check_running(cx: &Context<'_>, name: &str, board: &Board) -> Result<(), Error> {
    let has_debugger = cx.config.board(name).is_some_and(|board| board.debug.is_some());
    if board.is_halted() {
        Err(Error::new(Code::Halted, "the debugger has halted it, so nothing was sent"))
    } else if has_debugger && FileLock::is_taken(&Files::of(&cx.environment().state_dir, name).halted) {
        Err(Error::new(
            Code::Halted,
            format!("another boardhand process has halted {name} with its debugger, so nothing was sent"),
        )
        .with_hint("Try again when that one has let it run."))
    } else {
        Ok(())
    }
}
