//! Why a wait came to nothing.

use std::time::Duration;

use boardhand_console::Cursor;
use boardhand_session::{Glance, Session};
use boardhand_triage::{Prompt, State, text_share};

use crate::Reason;

const SAMPLE_BYTES: u64 = 256;
/// Text at a wrong rate can come out mostly printable.
const LEAST_TEXT: f32 = 0.95;
/// Output this recent counts as going on, unless the whole wait was hardly longer.
const RECENT: Duration = Duration::from_secs(3);

/// Whether the console shows something that no program prints unless it wants an answer.
pub(crate) fn is_asking(glance: &Glance) -> bool {
    use Prompt::{Application, Pager, Password, Question};
    glance.modes.is_full_screen || matches!(glance.prompt, Some(Application | Pager | Password | Question))
}

/// What the console is doing, after a wait of `waited`.
pub(crate) fn diagnose(session: &Session, waited: Duration) -> Reason {
    let glance = session.glance();
    let is_running = session.job().is_some_and(|job| job.is_running() && job.progress().output.is_some());
    // A running command's silence is not broken by the kernel's lines.
    let printed_at = if is_running { glance.text_at } else { glance.heard_at };
    let is_printing = printed_at.elapsed() < RECENT.min(waited / 2);
    match (glance.state, glance.prompt) {
        (State::Crashed, _) if !is_running => Reason::Crashed,
        (State::Disconnected, _) => Reason::Disconnected,
        (_, Some(Prompt::Pager)) => Reason::InPager,
        (_, Some(Prompt::Login | Prompt::Activate)) | (State::Login, Some(Prompt::Password)) => Reason::AtLogin,
        _ if glance.modes.is_full_screen => Reason::FullScreen,
        _ if is_asking(&glance) => Reason::WaitingForInput,
        (_, None) if glance.link.uart().is_some() && ends_in_garbage(session, glance.end) => Reason::WrongBaud,
        _ if session.board().is_locked_up() && !(is_running && is_printing) => Reason::LockedUp,
        _ if is_printing => Reason::StillPrinting,
        (_, Some(_)) => Reason::WaitingForInput,
        _ if glance.line.ends_with(": ") => Reason::WaitingForInput,
        _ => Reason::Silent,
    }
}

/// A line's end or an escape sequence hardly ever comes of a wrong rate.
fn ends_in_garbage(session: &Session, end: Cursor) -> bool {
    let (_, sample) = session.with_log(|log| log.read(end.saturating_sub(SAMPLE_BYTES)..end));
    let last_line = &sample[sample.windows(2).rposition(|pair| pair == b"\r\n").unwrap_or(0)..];
    !last_line.windows(2).any(|pair| pair == b"\x1b[")
        && text_share(last_line, session.options().encoding).is_some_and(|share| share < LEAST_TEXT)
}

impl Reason {
    /// The reason in words, with the next step.
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::StillPrinting => "It is still printing; console_wait goes on waiting.",
            Self::Silent => "It is silent; console_wait goes on waiting.",
            Self::WaitingForInput => {
                "It seems to be waiting for input. console_send answers it; at a REPL's prompt, so does console_run."
            }
            Self::InPager => "It is in a pager. With console_send, a space shows more and q leaves.",
            Self::FullScreen => "A full-screen program is running. console_send gives it keys, and shows its screen.",
            Self::AtLogin => "It is at a login. board_enter logs in with the configured user.",
            Self::Crashed => "The board has crashed.",
            Self::LockedUp => {
                "The kernel has reported a lockup, and no prompt has come since. board_boots has the fault; board_enter with recover resets a board that stays hung."
            }
            Self::WrongBaud => {
                "What arrives is not text, so the baud rate is probably wrong. console_control baud auto finds it while the board prints."
            }
            Self::Disconnected => "The link is down.",
        }
    }
}
