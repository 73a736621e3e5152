//! A whole board, as a series of stages from power-on to a shell.

mod autoboot;
mod bootloader;
mod cli;
mod hush;
pub(crate) mod kernel;
mod login;
mod monitor;
mod psh;
#[cfg(unix)]
pub(crate) mod shell;

use tokio::sync::Notify;

pub use bootloader::{Bootloader, Flavour, StopKey};
pub use cli::Cli;
pub(crate) use hush::Then;
#[cfg(unix)]
pub(crate) use hush::{Parser, has_open_quote};
pub use login::Login;
pub use psh::{Psh, PshForm, psh_key};

use crate::terminal::Terminal;
use bootloader::Exit;

/// What a UART makes of a supply that is still rising. It is not valid UTF-8.
const GARBAGE: &[u8] = b"\x00\xff\xfe\x80\x00\xe0\x1c\xf8\xc3\x00\x9e\xff";

/// A board. The default is quick and healthy: U-Boot, Linux, `root` with password `root`, and `sh`.
#[derive(Clone, Debug)]
pub struct Board {
    pub starts_at: Start,
    pub power_on_garbage: bool,
    pub bootloader: Bootloader,
    /// Boots without a log.
    pub quiet_kernel: bool,
    /// Asks for Enter before each login.
    pub press_enter: bool,
    pub login: Option<Login>,
    pub restricted_shell: RestrictedShell,
    /// The real shell, which gets `sim:~# ` as its PS1. When it exits, the login comes again.
    pub shell: Vec<String>,
    /// Prints this line, with no stamp, right after each shell's first prompt.
    pub line_after_first_prompt: Option<String>,
}

/// Where the first boot begins. Every later one begins at power-on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Start {
    #[default]
    PowerOn,
    /// At the bootloader's prompt.
    Bootloader,
    /// Where the boot log ends.
    Login,
    /// Logged in, in front of the gate.
    RestrictedShell,
    Shell,
}

/// What stands between the login and the shell.
#[derive(Clone, Debug, Default)]
pub enum RestrictedShell {
    #[default]
    None,
    Cli(Cli),
    Psh(Psh),
}

impl Default for Board {
    fn default() -> Board {
        Board {
            starts_at: Start::PowerOn,
            power_on_garbage: false,
            bootloader: Bootloader::default(),
            quiet_kernel: false,
            press_enter: false,
            login: Some(Login::default()),
            restricted_shell: RestrictedShell::None,
            shell: vec!["sh".into(), "-i".into()],
            line_after_first_prompt: None,
        }
    }
}

impl Board {
    pub(crate) async fn run_until_reset(
        &self,
        start: Start,
        terminal: &mut Terminal<'_>,
        shell: &impl AsyncFn(&mut Terminal<'_>),
    ) {
        if start == Start::PowerOn && self.power_on_garbage {
            terminal.line.write(GARBAGE).await;
        }
        if start < Start::Login {
            match self.bootloader.run(terminal, start == Start::Bootloader).await {
                Exit::Reset => return,
                Exit::Boot => kernel::boot(terminal, self.quiet_kernel).await,
            }
        }

        let line = terminal.line;
        line.set_kernel_running(true);
        let prompted = Notify::new();
        let late_line = async {
            if let Some(delay) = self.login.as_ref().and_then(|login| login.kernel_line_after) {
                prompted.notified().await;
                tokio::time::sleep(delay).await;
                line.printk("random: crng init done").await;
            }
        };
        tokio::join!(late_line, self.serve_console(start, terminal, shell, &prompted));
    }

    async fn serve_console(
        &self,
        mut start: Start,
        terminal: &mut Terminal<'_>,
        shell: &impl AsyncFn(&mut Terminal<'_>),
        prompted: &Notify,
    ) {
        if let Some(login) = self.login.as_ref().filter(|login| login.maintenance && start <= Start::Login)
            && login.run_maintenance(terminal).await
        {
            shell(terminal).await;
        }
        // Kept across logins: only the right key or a reboot gives attempts back.
        let mut wrong_keys = 0;
        loop {
            if start <= Start::Login {
                if self.press_enter {
                    login::await_enter(terminal).await;
                }
                if let Some(login) = &self.login {
                    login.run(terminal, prompted).await;
                }
            }
            if start <= Start::RestrictedShell {
                match &self.restricted_shell {
                    RestrictedShell::None => {}
                    RestrictedShell::Cli(cli) => cli.run(terminal).await,
                    RestrictedShell::Psh(psh) => psh.run(terminal, &mut wrong_keys).await,
                }
            }
            shell(terminal).await;
            start = Start::Login;
        }
    }
}
