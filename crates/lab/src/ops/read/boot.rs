//! Where a boot's lines are: in the session's log, in the board's recordings, or only in the boot's own record.

use std::ops::Range;

use boardhand_api::{Code, Error, Note};
use boardhand_console::Cursor;
use boardhand_triage::Boot;

use crate::{boards, boots::BootList, context::Context, registry::Entry, sessions};

/// A board's time from one boot's start to another's. With no `start` it is all before `end`.
#[derive(Default)]
pub(super) struct Period {
    pub(super) start: Option<Boot>,
    pub(super) end: Option<Boot>,
    /// What the boot's record has kept for comparing.
    pub(super) kept_lines: Vec<String>,
}

impl Period {
    /// `word` names a boot as for a comparison, or is `all`.
    pub(super) fn named(cx: &mut Context<'_>, name: Option<&str>, word: &str) -> Result<Self, Error> {
        let word = word.trim().to_lowercase();
        if word == "all" {
            return Ok(Self::default());
        }
        let mut notes: Vec<Note> = Vec::new();
        let board = boards::find(cx, name).ok();
        let console = board.as_ref().and_then(|board| sessions::open_console(cx, board));
        let list = match console.or_else(|| sessions::already_open(cx, name)) {
            Some(entry) => sessions::boot_history(cx, &entry).list(&mut notes),
            None => BootList::read(sessions::boots_folder(cx, &boards::find(cx, name)?), &mut notes),
        };
        notes.into_iter().for_each(|note| cx.note(note));
        let first = list.boots.values().next().map(|log| log.boot.clone());
        match (list.choose("boot", &word, u64::MAX), list.boots.len(), word.as_str()) {
            (Ok(log), ..) => {
                let end = list.boots.range(log.boot.boot + 1..).next().map(|(_, next)| next.boot.clone());
                let kept_lines = [&log.lines.bootloader[..], &log.lines.system].concat();
                Ok(Self { start: Some(log.boot.clone()), end, kept_lines })
            }
            // The board was running already when it was first heard.
            (Err(_), 0, "latest" | "last" | "current") | (Err(_), 0 | 1, "previous") => {
                cx.note("The start of that boot was not seen.");
                Ok(Self { end: first, ..Self::default() })
            }
            (Err(error), ..) if error.code == Code::InvalidArgument => {
                Err(Error::invalid("`boot` must be a number, latest, previous, pinned, good or all"))
            }
            (Err(error), ..) => Err(error),
        }
    }

    /// Its part of the log, if it has begun in this session.
    pub(super) fn in_log(&self, entry: &Entry) -> Option<Range<Cursor>> {
        // An earlier server's session on the same port had the same name.
        let is_own = |boot: &&Boot| {
            boot.session.as_deref() == Some(entry.session().name()) && boot.timestamp >= Some(entry.opened_at)
        };
        let start = self.start.as_ref().filter(is_own)?.cursor;
        Some(start..self.end.as_ref().filter(is_own).map_or(Cursor::MAX, |next| next.cursor))
    }
}
