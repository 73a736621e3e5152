//! Finding out how a terminal stands, at once or when it has gone quiet.

use async_trait::async_trait;
use boardhand_api::{Error, Reply, Status};
use boardhand_lab::{Context, Operation, limits};
use serde::Serialize;
use tokio::time::Instant;

use super::{
    info::{Activity, TerminalInfo},
    terminal::Terminal,
};

#[derive(Serialize)]
pub struct Describe {
    pub session: String,
}

#[async_trait]
impl Operation for Describe {
    const NAME: &'static str = "terminal_describe";
    type Output = TerminalInfo;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<TerminalInfo>, Error> {
        Ok(Reply::done(Terminal::find(cx, &self.session).await?.describe(&cx.secrets())))
    }
}

/// Waits until no command is working, and it has been quiet for so long.
#[derive(Serialize)]
pub struct WaitUntilQuiet {
    pub session: String,
    pub quiet_ms: u64,
    pub timeout_ms: u64,
}

#[async_trait]
impl Operation for WaitUntilQuiet {
    const NAME: &'static str = "terminal_wait";
    type Output = TerminalInfo;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<TerminalInfo>, Error> {
        let terminal = Terminal::find(cx, &self.session).await?;
        let quiet = limits::wait("stableTime", self.quiet_ms)?;
        let deadline = Instant::now() + limits::wait("timeout", self.timeout_ms)?;
        let is_quiet = terminal.wait_for_quiet(quiet, deadline, || terminal.activity() != Activity::Working).await;
        let status = if is_quiet { Status::Quiet } else { Status::Timeout };
        Ok(Reply { result: terminal.describe(&cx.secrets()), ..Reply::of(status) })
    }
}
