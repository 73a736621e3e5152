//! Emptying a firmware's line by the bytes that come back, where other text keeps its row from showing that.

use std::sync::{Arc, LazyLock};

use boardhand_profile::Profile;
use boardhand_session::Failure;
use regex::bytes::Regex;

use super::{
    editor::{EchoSource, LineEditor, key_timeout},
    pace::FIRST_PIECE,
    send::send_paced,
};
use crate::{BACKSPACE, conversation::Conversation, timing::ERASE_ECHO};

/// No firmware's line is longer than this many pieces.
const MAX_PIECES: usize = 32;

/// How editors erase a character: by moving back, or by drawing a blank between two jumps.
static ERASED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x08|\x1b\[1?D|H +\x1b\[").expect("valid"));

/// The profile for whose editor keys are meant, while it has yet to show itself.
#[derive(Clone, Default)]
pub(crate) struct ExpectedProfile(pub(crate) Option<Arc<Profile>>);

pub(super) fn keys_profile(c: &Conversation) -> Option<&Profile> {
    c.state::<ExpectedProfile>().0.as_deref().or(c.snapshot().profile.as_deref())
}

/// The key that erases the last character.
pub(crate) fn erase_key(c: &Conversation) -> Vec<u8> {
    let is_tty = c.state::<LineEditor>().echo_source == EchoSource::Tty;
    let own = keys_profile(c).filter(|_| !is_tty).and_then(|profile| profile.erase_key.clone());
    own.map_or(BACKSPACE.into(), String::into_bytes)
}

/// Types a blank, and erases until that has no more effect. Tells whether anything was erased, which
/// shows that an editor is listening.
pub(crate) async fn empty_line(c: &mut Conversation) -> Result<bool, Failure> {
    let (mut keys, mut limit) = ([b" ", &*erase_key(c).repeat(2)].concat(), key_timeout(c));
    for piece in 0..MAX_PIECES {
        c.refresh();
        let from = c.snapshot().end;
        send_paced(c, &keys).await?;
        let has_erased = |c: &Conversation| c.now(()).filter(|_| ERASED.is_match(&c.echo_since(from)));
        if c.until(limit, has_erased).await?.is_none() {
            return Ok(piece > 0);
        }
        (keys, limit) = (erase_key(c).repeat(FIRST_PIECE), c.scale(ERASE_ECHO));
    }
    Ok(true)
}
