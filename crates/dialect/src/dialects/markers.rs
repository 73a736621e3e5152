//! The markers that shells print around a command. All dialects read them, since one shell may start another.

use boardhand_console::{Cursor, Line, MARKER, SHORT_ID_LENGTH, Stamp};
use boardhand_triage::State;

use super::{DEFAULT_SHELL, Dialect};
use crate::conversation::Conversation;

const MAX_OUTER_IDS: usize = 32;
const HEX_ID_LENGTH: usize = 6;

/// The ids of the last commands that started another shell, whose end they report.
#[derive(Clone, Default)]
struct OuterIds(Vec<String>);

pub(super) fn note_outer(c: &mut Conversation, id: &str) {
    let OuterIds(ids) = c.state_mut();
    ids.insert(0, id.to_owned());
    ids.truncate(MAX_OUTER_IDS);
}

pub(crate) fn is_outer(c: &Conversation, id: &str) -> bool {
    c.state::<OuterIds>().0.iter().any(|outer| outer == id)
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Marker {
    Start {
        uptime: Option<Stamp>,
    },
    End {
        exit_code: i32,
    },
    /// The command did not arrive whole.
    Refused,
}

/// The marker that `line` ends with, and its id.
pub(super) fn marker(line: &str) -> Option<(&str, Marker)> {
    let text = line.rsplit_once(MARKER)?.1;
    let length = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    let (id, rest) = matches!(length, SHORT_ID_LENGTH | HEX_ID_LENGTH).then(|| text.split_at(length))?;
    let marker = match rest.split_at_checked(1).or(rest.is_empty().then_some((" ", "")))? {
        (" ", uptime) => {
            // A kernel's stamp has ten digits of seconds at most.
            let seconds = uptime.parse::<f64>().ok().filter(|seconds| *seconds < 1e10);
            Marker::Start { uptime: seconds.map(Stamp::from_secs_f64) }
        }
        ("=", codes) => {
            let mut codes = codes.strip_suffix('.')?.split('.');
            let code = codes.next()?;
            Marker::End { exit_code: code.parse().ok().filter(|_| codes.next().is_none_or(|again| again == code))? }
        }
        ("!", "") => Marker::Refused,
        _ => return None,
    };
    Some((id, marker))
}

/// Ends a command at the closing marker in `line`, and waits for the prompt. `shell` printed the marker.
/// With `None` it was an outer shell, whose dialect is not known.
pub(super) async fn close_frame(c: &mut Conversation, line: &Line, since: Cursor, shell: Option<&'static dyn Dialect>) {
    c.end_output(line.start, "\n", line.end);
    c.session().annotate(line.start..line.end, None);
    c.session().confirm(State::Shell, since..line.end);
    c.claim_output(false);
    c.clear_nested();
    if shell.is_none() {
        c.set_known_prompt(None);
    }
    // The command has its result, whatever happens to the link now.
    if c.await_prompt().await.is_ok() && matches!(c.snapshot().state, State::Shell | State::Application) {
        c.learn_prompt(shell.unwrap_or(DEFAULT_SHELL));
    }
    if shell.is_none() {
        c.forget_dialect();
    }
}
