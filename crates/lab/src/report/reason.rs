//! Why a wait came to nothing.

use std::time::Duration;

use boardhand_api::{Note, Reason};
use boardhand_session::{Session, Snapshot};
use boardhand_triage::{Prompt, Stalled, State, text_share};

const SAMPLE_BYTES: u64 = 256;
/// Text at a wrong rate can come out mostly printable.
const MIN_TEXT: f32 = 0.95;
/// This many framing errors in one line are a stream, if they are also at least one in so many bytes.
const STREAM_ERRORS: u64 = 4;
const STREAM_BYTES_EACH: u64 = 16;
/// Output this recent counts as going on, unless the whole wait was hardly longer.
const RECENT: Duration = Duration::from_secs(3);

/// Whether the console shows something that no program prints unless it wants an answer.
pub(crate) fn is_asking(snapshot: &Snapshot) -> bool {
    use Prompt::{Application, Pager, Password, Question};
    snapshot.modes.is_full_screen || matches!(snapshot.prompt, Some(Application | Pager | Password | Question))
}

/// What the console is doing, after a wait of `waited`.
pub(crate) fn diagnose(session: &Session, waited: Duration) -> Reason {
    let snapshot = session.snapshot();
    let is_running = session.job().is_some_and(|job| job.is_running() && job.progress().output.is_some());
    // A running command's silence is not broken by the kernel's lines.
    let printed_at = if is_running { snapshot.text_at } else { snapshot.heard_at };
    let is_printing = printed_at.elapsed() < RECENT.min(waited / 2);
    let rate = wrong_rate(session, &snapshot);
    match (snapshot.state, snapshot.prompt) {
        _ if session.board().is_halted() => Reason::Halted,
        (State::Crashed, _) if !is_running => Reason::Crashed,
        (State::Disconnected, _) => Reason::Disconnected,
        // Garbage can end as a prompt does.
        _ if rate == Some(WrongRate::Reported) => Reason::WrongBaud,
        _ if snapshot.binary.is_expected() => {
            if is_printing {
                Reason::StillPrinting
            } else {
                Reason::Silent
            }
        }
        (_, Some(Prompt::Pager)) => Reason::InPager,
        (_, Some(Prompt::Login | Prompt::Activate)) | (State::Login, Some(Prompt::Password)) => Reason::AtLogin,
        _ if snapshot.modes.is_full_screen => Reason::FullScreen,
        _ if is_asking(&snapshot) => Reason::WaitingForInput,
        (_, None) if rate == Some(WrongRate::Likely) => Reason::WrongBaud,
        (_, None) if snapshot.boot_failure.is_some() => Reason::BootFailed,
        _ if session.board().is_locked_up() && !(is_running && is_printing) => Reason::LockedUp,
        _ if is_printing => Reason::StillPrinting,
        (_, Some(_)) => Reason::WaitingForInput,
        _ if snapshot.line.ends_with(": ") => Reason::WaitingForInput,
        _ => Reason::Silent,
    }
}

/// What the console's last lines mean, or would if nothing followed them.
pub(crate) fn last_words(session: &Session) -> Option<Note> {
    let Snapshot { boot_failure, stalled, .. } = session.snapshot();
    let text = match (boot_failure, stalled) {
        (Some(cause), _) => format!("The boot has stopped at `{}`. {}", cause.detail, cause.reasons),
        (_, Some(Stalled::Crash { line, .. })) => format!("Its last lines look like a crash report: `{line}`."),
        (_, Some(Stalled::Boot(cause))) => {
            format!(
                "The boot has got no further than `{}`, and may only be slow. If not: {}",
                cause.detail, cause.reasons
            )
        }
        (None, None) => return None,
    };
    Some(text.into())
}

#[derive(PartialEq)]
enum WrongRate {
    /// By a stream of framing errors.
    Reported,
    /// The bytes are no text, and neither the driver nor our own input says otherwise.
    Likely,
}

/// Judges the last line, since a line's end or an escape sequence hardly ever comes of a wrong rate.
fn wrong_rate(session: &Session, snapshot: &Snapshot) -> Option<WrongRate> {
    let heard = session.heard_at_this_rate()?;
    let (_, sample) =
        session.with_log(|log| log.read(heard.start.max(heard.end.saturating_sub(SAMPLE_BYTES))..heard.end));
    let line = &sample[sample.windows(2).rposition(|pair| pair == b"\r\n").unwrap_or(0)..];
    let start = heard.end - line.len() as u64;
    let errors = session.line_errors(start..heard.end);
    // Each zero bit of a much slower board is a break.
    let misframed = errors.framing + errors.breaks;
    // Errors are placed only by the read, so they may all belong to the text before this line.
    let is_own = !line.starts_with(b"\r\n") || session.line_errors(start.saturating_sub(1)..start) != errors;
    if misframed >= STREAM_ERRORS.max(line.len() as u64 / STREAM_BYTES_EACH) && is_own {
        return Some(WrongRate::Reported);
    }
    let is_unexplained = |&(at, byte): &(u64, &u8)| at >= snapshot.binary.end() && !snapshot.binary.may_be_echo(*byte);
    let unexplained = Vec::from_iter((start..).zip(line).filter(is_unexplained).map(|(_, byte)| *byte));
    let is_garbage = !line.windows(2).any(|pair| pair == b"\x1b[")
        && text_share(&unexplained, session.options().encoding).is_some_and(|share| share < MIN_TEXT);
    (is_garbage && (misframed > 0 || !snapshot.link.uart()?.sees_framing())).then_some(WrongRate::Likely)
}
