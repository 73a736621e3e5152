//! After a line has come back wrong: why, and whether to type it again.

use boardhand_console::Row;
use boardhand_session::{Cause, Failure, JobKind};
use boardhand_triage::{Prompt, State};

use super::{
    TypedLine,
    clear::clear_attempt,
    echo::{has_dropped_non_ascii, missing_bytes, shown_text},
    pace::Pace,
    room::{is_line_full, only_ascii, too_long},
};
use crate::{
    conversation::{Conversation, crashed},
    debug,
};

/// After this many attempts with no echo, or whose echo stops at the same length, the cause is not noise.
const SAME_RESULTS: usize = 4;
/// No bootloader's line is shorter than this.
const MIN_LIMIT: usize = 60;

/// Attempts in a row of which nothing at all was echoed.
#[derive(Clone, Default)]
struct SilentAttempts(usize);

/// How an attempt has failed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Miss {
    /// This many bytes did not come back, or not in time.
    Lost(usize),
    Garbled,
    /// Other lines came between.
    Unclear,
}

/// Why the console does not show `expected`.
pub(super) fn diagnose_miss(c: &Conversation, expected: &str) -> Miss {
    let shown = shown_text(c);
    match missing_bytes(expected, &shown) {
        // A FIFO that is full loses the end of a piece, and noise any byte of it.
        Some(1) if !expected.starts_with(&shown) => Miss::Garbled,
        Some(bytes) => Miss::Lost(bytes),
        None if c.lines().is_empty() => Miss::Garbled,
        None => Miss::Unclear,
    }
}

/// Clears the line after a failed attempt, unless there is no point in another.
pub(super) async fn prepare_retry(
    c: &mut Conversation,
    line: &mut TypedLine<'_>,
    guard: &str,
    prompt: &Row,
    miss: Miss,
) -> Result<(), Failure> {
    let fault = match miss {
        Miss::Lost(bytes) => format!("lacks {bytes} bytes"),
        Miss::Garbled => "is garbled".into(),
        Miss::Unclear => "is mixed with other lines".into(),
    };
    debug!("the echo {fault}: {} bytes were sent, and {} confirmed", line.sent, line.proven);
    match (c.snapshot().state, c.snapshot().prompt) {
        (State::Crashed, _) => return Err(crashed()),
        (State::Booting, _) | (_, Some(Prompt::Countdown)) => {
            c.mark_line_empty();
            return Err(Failure::new(Cause::Changed, "the board went down while the command was being typed"));
        }
        _ => {}
    }
    let (shown, is_silent) = (shown_text(c), c.lines().is_empty() && c.row() == *prompt);
    let echo = shown.strip_prefix(&prompt.left).and_then(|echo| echo.strip_prefix(guard));
    let echoed = echo.filter(|echo| line.text.starts_with(echo)).map(str::len);
    line.echoed.extend(echoed);
    line.filtered += usize::from(line.is_at_prompt() && has_dropped_non_ascii(c, &line.text[..line.sent], prompt));
    c.state_mut::<SilentAttempts>().0 = if is_silent { c.state::<SilentAttempts>().0 + 1 } else { 0 };
    if let Miss::Lost(bytes) = miss {
        c.state_mut::<Pace>().overran(bytes);
    }
    let is_full = echoed >= Some(MIN_LIMIT) && is_line_full(c, line).await?;
    clear_attempt(c, line, prompt, is_silent).await?;

    let may_go_on =
        if matches!(miss, Miss::Garbled) { c.state_mut::<Pace>().garbled() } else { c.state_mut::<Pace>().failed() };
    let longest = line.echoed.iter().copied().max().unwrap_or(0);
    let stops_at_limit = is_full || line.echoed.iter().filter(|echoed| **echoed == longest).count() >= SAME_RESULTS - 1;
    let what = if c.job().kind == JobKind::Command { "the command" } else { "a line" };
    Err(if c.state::<SilentAttempts>().0 > SAME_RESULTS {
        c.state_mut::<SilentAttempts>().0 = 0;
        restore_pace(c, line);
        Failure::new(Cause::NoEcho, format!("{what} was typed and not echoed, so Enter was never pressed"))
    } else if line.filtered >= SAME_RESULTS - 1 {
        restore_pace(c, line);
        only_ascii()
    } else if stops_at_limit && (MIN_LIMIT..line.text.len()).contains(&longest) && !line.rules.verifies_command {
        restore_pace(c, line);
        too_long(line.text.len(), longest)
    } else if may_go_on {
        debug!("nothing has run, so the line is typed again, in smaller pieces");
        return Ok(());
    } else {
        Failure::new(Cause::NoisyLine, format!("{what} never came back as typed, so Enter was never pressed"))
    })
}

/// The console refused `line`, and the link was not at fault, so typing need not stay slow.
fn restore_pace(c: &mut Conversation, line: &mut TypedLine) {
    if let Some(pace) = line.first_pace.take() {
        *c.state_mut() = pace;
    }
}
