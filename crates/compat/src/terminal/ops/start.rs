//! Starting a terminal.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use boardhand_api::{Error, Reply};
use boardhand_lab::{Context, Entry, Operation, Registry, ops::open::Open, sessions};
use serde::Serialize;
use tokio::time::{Instant, sleep_until};

use super::{
    command_line::ShellKind,
    info::TerminalInfo,
    terminal::{FIRST_PROMPT_WAIT, PROMPT_QUIET, Terminal},
};

/// Returns once a shell shows its first prompt.
#[derive(Serialize)]
pub struct StartTerminal {
    pub program: String,
    pub cwd: String,
    /// All of the program's variables. Without them it inherits ours.
    #[serde(skip)]
    pub env: Option<BTreeMap<String, String>>,
    /// The session is closed after this long with no input or output.
    pub idle_timeout: Duration,
}

#[async_trait]
impl Operation for StartTerminal {
    const NAME: &'static str = "terminal_start";
    type Output = TerminalInfo;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<TerminalInfo>, Error> {
        let Self { program, cwd, env, idle_timeout } = self;
        let is_powershell = ShellKind::of(&program) == Some(ShellKind::PowerShell);
        let (target, flag) = if is_powershell { ("powershell", Some("-NoLogo")) } else { ("shell", None) };
        let open = Open {
            target: Some(target.into()),
            command: Some([program].into_iter().chain(flag.map(Into::into)).collect()),
            cwd: Some(cwd),
            replaces_env: Some(env.is_some()),
            env,
            ..Open::default()
        };
        let terminal = Terminal::of(sessions::connect(cx, &open, false).await?.0);
        // Asked for now, as the program may be gone after the wait.
        let pid = terminal.describe(&cx.secrets()).pid;
        tokio::spawn(close_when_idle(cx.registry().clone(), Arc::downgrade(&terminal.entry), idle_timeout));
        if terminal.is_shell() {
            terminal.wait_for_quiet(PROMPT_QUIET, Instant::now() + FIRST_PROMPT_WAIT, || terminal.shows_line()).await;
        }
        Ok(Reply::done(TerminalInfo { pid, ..terminal.describe(&cx.secrets()) }))
    }
}

/// `entry` is weak, so that the wait does not keep a closed session's log in memory.
async fn close_when_idle(registry: Registry, entry: Weak<Entry>, idle: Duration) {
    while let Some(due) = entry.upgrade().and_then(|entry| Terminal::of(entry).active_at().checked_add(idle)) {
        if due <= Instant::now() {
            return registry.close(Vec::from_iter(entry.upgrade())).await;
        }
        sleep_until(due).await;
    }
}
