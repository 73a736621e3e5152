//! Listing a board's boots, and comparing two.

use async_trait::async_trait;
use boardhand_api::{
    Error, Masked, Note, OperationResult, Reply,
    text::{self, Parts},
};
use boardhand_triage::{Boot, BootLog, Comparison};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    boards,
    boots::{BootList, NO_BOOTS},
    context::Context,
    operation::Operation,
    sessions::{self, Need},
    symbols,
};

/// A list shows this many boots, and of all but the last so many faults.
const LISTED_BOOTS: usize = 10;
const LISTED_FAULTS: usize = 1;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Boots {
    /// Or a board.
    pub session: Option<String>,
    /// A boot's number, latest (default) or previous.
    pub boot: Option<String>,
    /// Compare with a number, previous, pinned, or good (pinned, else the last that came up).
    pub against: Option<String>,
    /// Pin it as the good boot; false unpins.
    pub pin: Option<bool>,
    /// Reads only what is stored, since opening a port may reset its board.
    #[serde(skip)]
    pub is_offline: bool,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct BootsResult {
    /// Each with its stages and faults, the oldest first.
    pub boots: Option<Vec<Masked<Boot>>>,
    /// The number of the boot that is pinned as the good one.
    pub pinned: Option<u64>,
    /// How the boot differs from the one that `against` names.
    pub comparison: Option<Masked<Comparison>>,
}

#[async_trait]
impl Operation for Boots {
    const NAME: &'static str = "boots";
    type Output = BootsResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        sessions::check_name(cx, self.session.as_deref())
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<BootsResult>, Error> {
        let Self { session, boot, against, pin, is_offline } = self;
        let mut notes = Vec::new();
        let found = if is_offline { None } else { Some(sessions::find(cx, session.as_deref(), Need::Log).await) };
        let (mut list, history) = match found {
            None => {
                let board = boards::find(cx, session.as_deref())?;
                (BootList::read(sessions::boots_folder(cx, &board), &mut notes), None)
            }
            Some(Ok(entry)) => {
                let history = sessions::boot_history(cx, &entry).clone();
                if against.is_some() {
                    history.await_late_lines().await;
                }
                (history.list(&mut notes), Some(history))
            }
            // What a board did before it went missing is worth the most then.
            Some(Err(error)) => {
                let name = session.as_deref().or(cx.config.default.as_deref()).and_then(|it| it.split('/').next());
                let folder = name.and_then(|name| sessions::boots_folder(cx, cx.config.board(name)?));
                let list = BootList::read(folder, &mut notes);
                notes.push(format!("These boots are from before; the link is not open: {}.", error.message).into());
                (Some(list).filter(|list| !list.boots.is_empty()).ok_or(error)?, None)
            }
        };
        if list.boots.is_empty() && boot.is_none() && against.is_none() && pin != Some(true) {
            return Ok(Reply::done(BootsResult { boots: Some(Vec::new()), ..BootsResult::default() })
                .with_notes(notes)
                .note(NO_BOOTS));
        }

        let chosen = list.choose("boot", boot.as_deref().unwrap_or("latest"), u64::MAX)?.clone();
        let other = against.map(|against| list.choose("against", &against, chosen.boot.boot).cloned()).transpose()?;
        if let Some(pin) = pin {
            list.pin(pin.then_some(chosen.boot.boot))?;
            history.iter().for_each(|history| history.pin(list.pinned));
        }
        let comparison = other.as_ref().map(|other| compare(&chosen, other, &mut notes));
        let mut boots = match other {
            Some(other) if other.boot.boot != chosen.boot.boot => vec![other.boot, chosen.boot],
            _ if boot.is_some() || pin.is_some() || comparison.is_some() => vec![chosen.boot],
            _ => Vec::from_iter(list.boots.into_values().map(|log| log.boot)),
        };
        if let Some(unlisted @ 1..) = boots.len().checked_sub(LISTED_BOOTS) {
            notes.push(format!("{unlisted} earlier boots are kept too, from boot {}.", boots[0].boot).into());
            boots.drain(..unlisted);
        }
        abridge(&mut boots, &mut notes);
        let opened_at = cx.selected().map(|entry| entry.opened_at);
        if boots.iter().any(|boot| boot.timestamp < opened_at && !boot.faults.is_empty()) {
            notes.push(Note::EarlierCursors);
        }
        let secrets = cx.secrets();
        let (boots, comparison) = (Masked::each(boots, &secrets), comparison.map(|it| Masked::new(it, &secrets)));
        Ok(Reply::done(BootsResult { boots: Some(boots), pinned: list.pinned, comparison }).with_notes(notes))
    }
}

impl OperationResult for BootsResult {
    fn describe(&self, parts: &mut Parts) {
        parts.listing = text::boots(self.boots.as_deref().unwrap_or_default(), self.pinned, self.comparison.as_deref());
    }
}

fn compare(boot: &BootLog, against: &BootLog, notes: &mut Vec<Note>) -> Comparison {
    let comparison = Comparison::of(boot, against);
    if !comparison.bootloader_compared && [boot, against].iter().any(|it| !it.lines.bootloader.is_empty()) {
        notes.push("The bootloaders are not compared: one was stopped at its prompt, or not seen.".into());
    }
    let cut = [boot, against].into_iter().filter(|it| it.lines.cut);
    notes.extend(
        cut.map(|it| format!("Boot {} printed more than is kept; only its start is compared.", it.boot.boot).into()),
    );
    comparison
}

/// The last boot is the one in question. The others keep only their gravest faults, with one frame.
fn abridge(boots: &mut [Boot], notes: &mut Vec<Note>) {
    let Some((last, others)) = boots.split_last_mut() else { return };
    let mut gravest = Vec::from_iter(&mut last.faults);
    gravest.sort_by_key(|fault| std::cmp::Reverse(fault.severity));
    symbols::shorten(gravest.into_iter().filter_map(|fault| fault.crash.as_mut()));
    if others.iter().any(|boot| boot.faults.len() > LISTED_FAULTS) {
        notes.push("Only the last boot here has all of its faults; name another as `boot` for its own.".into());
    }
    for boot in others {
        boot.faults.sort_by_key(|fault| std::cmp::Reverse((fault.severity, fault.crash.is_some())));
        boot.faults.truncate(LISTED_FAULTS);
        boot.faults.iter_mut().filter_map(|fault| fault.crash.as_mut()).for_each(|crash| crash.frames.truncate(1));
    }
}
