//! getty and login.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::sleep;

use crate::record::Stage;
use crate::terminal::{Editor, Terminal};

const TTY: Editor = Editor { ctrl_d_cancels: true, ..Editor::PLAIN };

/// How long after its prompt a slow login switches the echo off.
const ECHO_LAG: Duration = Duration::from_millis(50);

/// A real login takes seconds to refuse, which would only slow the tests.
const REFUSAL_DELAY: Duration = Duration::from_millis(100);

const NEW_PASSWORD_ATTEMPTS: usize = 3;

const EMERGENCY_MODE: &str = "\
You are in emergency mode. After logging in, type \"journalctl -xb\" to view
system logs, \"systemctl reboot\" to reboot, \"systemctl default\" or \"exit\"
to boot into default mode.
";

#[derive(Clone, Debug)]
pub struct Login {
    pub user: String,
    /// With `None`, this user gets no password prompt.
    pub password: Option<String>,
    /// How late `Password:` comes. What is typed before it is echoed and lost.
    pub password_delay: Duration,
    /// What is typed this soon after `login: ` is echoed and lost.
    pub flush_window: Duration,
    /// Echoes what is typed in the first 50 ms at the password prompt.
    pub echoes_early_password: bool,
    /// Prints a kernel line this long after each boot's first `login: `.
    pub kernel_line_after: Option<Duration>,
    /// Prints this line, with no stamp, right after each `Password: `.
    pub line_after_password_prompt: Option<String>,
    /// Lets nobody in until the password has been changed.
    pub password_expired: bool,
    /// Each boot ends in systemd's emergency mode, where Ctrl-D leads on to the login.
    pub maintenance: bool,
}

impl Default for Login {
    fn default() -> Login {
        Login {
            user: "root".into(),
            password: Some("root".into()),
            password_delay: Duration::ZERO,
            flush_window: Duration::ZERO,
            echoes_early_password: false,
            kernel_line_after: None,
            line_after_password_prompt: None,
            password_expired: false,
            maintenance: false,
        }
    }
}

impl Login {
    /// Returns once somebody has logged in.
    pub(super) async fn run(&self, terminal: &mut Terminal<'_>, prompted: &Notify) {
        terminal.say("\nSimulated board\n").await;
        loop {
            terminal.prompt("sim login: ", Stage::Login).await;
            prompted.notify_one();
            terminal.echo_and_discard(self.flush_window).await;
            let Some(name) = terminal.read_line(TTY).await else {
                terminal.say("\n").await;
                continue;
            };
            if name.trim().is_empty() {
                continue;
            }
            let known = name.trim() == self.user;
            let expected = self.current_password(terminal);
            if !known || expected.is_some() {
                let Some(password) = self.ask_password(terminal).await else { continue };
                if !known || expected != Some(password) {
                    refuse(terminal).await;
                    continue;
                }
            }
            let must_change = self.password_expired && terminal.line.recorder.read().new_password.is_none();
            if !must_change || self.change_password(terminal).await.is_some() {
                return;
            }
            terminal.say("\nAuthentication token manipulation error\n").await;
        }
    }

    /// Tells whether root's password was given. If not, the boot was told to continue.
    pub(super) async fn run_maintenance(&self, terminal: &mut Terminal<'_>) -> bool {
        terminal.say(EMERGENCY_MODE).await;
        loop {
            let prompt = "Give root password for maintenance\n(or press Control-D to continue): ";
            let Some(password) = ask_secret(terminal, prompt, Stage::Maintenance).await else { return false };
            if self.current_password(terminal).unwrap_or_default() == password {
                return true;
            }
            refuse(terminal).await;
            terminal.say("\n").await;
        }
    }

    fn current_password(&self, terminal: &Terminal<'_>) -> Option<String> {
        terminal.line.recorder.read().new_password.clone().or_else(|| self.password.clone())
    }

    /// As pam_unix does it. `None` means that the password is as it was.
    async fn change_password(&self, terminal: &mut Terminal<'_>) -> Option<()> {
        terminal.say("You are required to change your password immediately (administrator enforced).\n").await;
        if let Some(old) = &self.password {
            terminal.say(&format!("Changing password for {}.\n", self.user)).await;
            ask_secret(terminal, "Current password: ", Stage::PasswordChange).await.filter(|given| given == old)?;
        }
        for _ in 0..NEW_PASSWORD_ATTEMPTS {
            let new = ask_secret(terminal, "New password: ", Stage::PasswordChange).await?;
            if new != ask_secret(terminal, "Retype new password: ", Stage::PasswordChange).await? {
                terminal.say("Sorry, passwords do not match.\n").await;
                return None;
            } else if new.is_empty() {
                terminal.say("No password has been supplied.\n").await;
            } else if self.password.as_ref() == Some(&new) {
                terminal.say("The password has not been changed.\n").await;
            } else {
                terminal.note(|record| record.new_password = Some(new));
                return Some(());
            }
        }
        None
    }

    async fn ask_password(&self, terminal: &mut Terminal<'_>) -> Option<String> {
        terminal.echo_and_discard(self.password_delay).await;
        terminal.discard_input();
        let stray = self.line_after_password_prompt.as_ref().map(|line| format!("{line}\n")).unwrap_or_default();
        terminal.prompt(&format!("Password: {stray}"), Stage::Password).await;
        let lag = if self.echoes_early_password { ECHO_LAG } else { Duration::ZERO };
        read_secret(terminal, lag).await
    }
}

async fn ask_secret(terminal: &mut Terminal<'_>, prompt: &str, stage: Stage) -> Option<String> {
    terminal.prompt(prompt, stage).await;
    read_secret(terminal, Duration::ZERO).await
}

async fn read_secret(terminal: &mut Terminal<'_>, echo_lag: Duration) -> Option<String> {
    let secret = terminal.read_line(TTY.hidden_after(echo_lag)).await;
    terminal.note(|record| record.passwords.extend(secret.clone()));
    terminal.say("\n").await;
    secret
}

async fn refuse(terminal: &Terminal<'_>) {
    sleep(REFUSAL_DELAY).await;
    terminal.say("Login incorrect\n").await;
}

pub async fn await_enter(terminal: &mut Terminal<'_>) {
    terminal.prompt("\nPlease press Enter to activate this console. ", Stage::Activate).await;
    while terminal.read_line(Editor::PLAIN).await.is_none() {}
}
