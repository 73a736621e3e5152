//! Finding a prompt that another program's output has buried.
//!
//! Any text may start as a prompt does, so each use needs more evidence than this.

use boardhand_console::Cursor;
use boardhand_triage::{Prompt, leading_prompt};

use crate::conversation::Conversation;

/// How far back in the log a prompt is looked for.
const TAIL_BYTES: Cursor = 4096;

pub(crate) struct ShownPrompt {
    pub(crate) kind: Prompt,
    pub(crate) text: String,
    pub(crate) start: Cursor,
    /// The lines before it.
    pub(crate) above: Vec<String>,
    pub(crate) is_buried: bool,
}

/// Where the log ended when a buried prompt was last acted on. That is done only once.
#[derive(Clone, Default)]
struct SpentUpTo(Cursor);

/// The prompt that is showing, or else the last buried one that starts at or after `from`.
pub(crate) fn last_prompt(c: &Conversation, from: Cursor) -> Option<ShownPrompt> {
    let snapshot = c.snapshot();
    let tail = snapshot.end.saturating_sub(TAIL_BYTES).max(c.session().with_log(|log| log.start()));
    let mut transcript = c.session().transcript(tail);
    transcript.push(&c.bytes_since(tail));
    let mut lines = Vec::from_iter(transcript.filter(|line| !line.is_kernel()).map(|line| (line.start, line.text)));
    lines.push((snapshot.line_start, snapshot.line.clone()));
    let leading = |(at, (start, text)): (usize, &(Cursor, String))| {
        let is_new = *start >= from.max(c.state::<SpentUpTo>().0);
        let (kind, text) = is_new.then(|| leading_prompt(text, |it| c.session().classify_by_itself(it)))??;
        Some((at, kind, text.to_owned()))
    };
    let (at, kind, text) = match snapshot.prompt {
        Some(kind) => (lines.len() - 1, kind, snapshot.line.clone()),
        None => lines.iter().enumerate().rev().find_map(leading)?,
    };
    let start = lines[at].0;
    let above = lines.into_iter().take(at).map(|(_, text)| text).collect();
    Some(ShownPrompt { kind, text, start, above, is_buried: snapshot.prompt.is_none() })
}

/// A buried prompt at which nobody has entered a line since.
pub(crate) fn unanswered_prompt(c: &Conversation) -> Option<ShownPrompt> {
    last_prompt(c, 0).filter(|prompt| prompt.is_buried && !c.snapshot().is_answering)
}

/// No prompt so far will be found buried again.
pub(crate) fn spend_prompts(c: &mut Conversation) {
    c.state_mut::<SpentUpTo>().0 = c.snapshot().end;
}
