//! Ending a terminal.

use std::time::Duration;

use async_trait::async_trait;
use boardhand_api::{Code, Error, Reply};
use boardhand_lab::{
    Context, Operation,
    ops::control::{Action, Control},
};
use serde::Serialize;
use tokio::time::Instant;

use super::{
    info::Activity,
    terminal::{SIGNAL_GRACE, Terminal},
};

/// Sends the signal, gives it time to act, and closes the session.
#[derive(Serialize)]
pub struct KillTerminal {
    pub session: String,
    pub signal: String,
}

#[async_trait]
impl Operation for KillTerminal {
    const NAME: &'static str = "terminal_kill";
    type Output = ();

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<()>, Error> {
        let (terminal, deadline) = (Terminal::find(cx, &self.session).await?, Instant::now() + SIGNAL_GRACE);
        let control = Control { value: Some(self.signal), ..Control::new(Some(self.session), Action::Signal) };
        match control.execute(cx).await {
            // An interactive shell ignores most signals, so it is hung up on once its command is gone.
            Ok(_) => {
                let is_done = || terminal.is_shell() && terminal.activity() == Activity::Idle;
                terminal.wait_for_quiet(Duration::ZERO, deadline, is_done).await;
            }
            Err(error) if error.code == Code::InvalidArgument => return Err(error),
            // It has ended already, or the system has no such signal.
            Err(error) => tracing::debug!("could not signal the terminal: {}", error.message),
        }
        cx.registry().close(vec![terminal.entry]).await;
        Ok(Reply::done(()))
    }
}
