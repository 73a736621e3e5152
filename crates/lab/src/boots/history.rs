//! Keeping a session's boots as they happen.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_api::Note;
use boardhand_console::{Cursor, Secrets};
use boardhand_link::OrLog;
use boardhand_session::{Session, lock};
use boardhand_triage::{Boot, BootLog, Finding, Outcome};
use tokio::{
    task::{block_in_place, spawn_blocking},
    time::{Instant, sleep, sleep_until},
};

use super::{
    folder::{Folder, MAX_BOOTS},
    list::BootList,
};
use crate::symbols;

/// A boot that is under way is stored no more often than this.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);
/// The kernel goes on for a moment after the login, with lines that in another boot came before it.
const AFTER_LOGIN: Duration = Duration::from_secs(3);

pub(crate) struct History {
    session: Arc<Session>,
    secrets: Arc<Mutex<Secrets>>,
    /// Apart from `kept`, which is held while files are read and written.
    settings: Mutex<(Option<Folder>, Vec<PathBuf>)>,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// This session's own, which is all there is if they are not stored.
    boots: BTreeMap<u64, BootLog>,
    pinned: Option<u64>,
    /// The last boot's cursor and number, and its faults as the board told them.
    last: Option<(Cursor, u64, Vec<Finding>)>,
    /// The last boot that has come up, and when.
    came_up: Option<(u64, Instant)>,
    /// Why a boot could not be stored. It stays, since that boot is then only in `boots`.
    problem: Option<String>,
}

impl History {
    /// Goes on until the history is dropped.
    pub(crate) fn start(session: &Arc<Session>, secrets: Arc<Mutex<Secrets>>) -> Arc<Self> {
        let (settings, kept) = Default::default();
        let history = Arc::new(Self { session: session.clone(), secrets, settings, kept });
        let (mut changed, weak) = (session.boots_changed(), Arc::downgrade(&history));
        tokio::spawn(async move {
            while let (Ok(()), Some(history)) = (changed.changed().await, weak.upgrade()) {
                spawn_blocking(move || history.save_now()).await.or_log("store the boots");
                sleep(SAVE_INTERVAL).await;
            }
        });
        history
    }

    pub(crate) fn configure(&self, folder: Option<Folder>, elf: &[PathBuf]) {
        *lock(&self.settings) = (folder, elf.to_vec());
    }

    /// Stores what has happened up to now.
    pub(crate) fn save(&self) {
        if self.session.has_changed_boots() {
            block_in_place(|| self.save_now());
        }
    }

    /// The last that this session has seen.
    pub(crate) fn last_boot(&self) -> Option<Boot> {
        self.save();
        lock(&self.kept).boots.values().next_back().map(|log| log.boot.clone())
    }

    /// When a boot has last come up.
    pub(crate) fn came_up_at(&self) -> Option<Instant> {
        self.save();
        lock(&self.kept).came_up.map(|(_, at)| at)
    }

    /// Waits until a boot that has just come up can be compared fairly.
    pub(crate) async fn await_late_lines(&self) {
        let came_up = block_in_place(|| {
            self.save_now();
            lock(&self.kept).came_up
        });
        if let Some((_, at)) = came_up {
            sleep_until(at + AFTER_LOGIN).await;
        }
    }

    /// The board's boots, this session's among them.
    pub(crate) fn list(&self, notes: &mut Vec<Note>) -> BootList {
        block_in_place(|| {
            self.save_now();
            let (kept, folder) = (lock(&self.kept), lock(&self.settings).0.clone());
            let pinned = kept.pinned.filter(|_| folder.is_none());
            let is_all_stored = folder.is_some() && kept.problem.is_none();
            let mut list = BootList::read(folder, notes);
            list.boots.extend(kept.boots.clone().into_iter().filter(|_| !is_all_stored));
            list.pinned = list.pinned.or(pinned);
            notes.extend(kept.problem.clone().map(Note::from));
            list
        })
    }

    pub(crate) fn pin(&self, number: Option<u64>) {
        lock(&self.kept).pinned = number;
    }

    fn save_now(&self) {
        let kept = &mut *lock(&self.kept);
        let (folder, elf) = lock(&self.settings).clone();
        let mut logs = self.session.take_boots();
        if folder.is_some()
            && self.session.is_hosts_board()
            && let Some(log) = std::mem::take(&mut logs).pop()
        {
            kept.came_up = (log.boot.outcome == Outcome::Up).then(|| (0, Instant::now()));
        }
        for mut log in logs {
            let known = kept.last.take().filter(|(cursor, ..)| *cursor == log.boot.cursor);
            let stored = folder.as_ref().and_then(|folder| folder.numbers().pop());
            let next = stored.max(kept.boots.keys().next_back().copied()).unwrap_or(0) + 1;
            let (number, told) = known.map_or((next, Vec::new()), |(_, number, told)| (number, told));
            (log.boot.boot, log.boot.session) = (number, Some(self.session.name().to_owned()));
            kept.last = Some((log.boot.cursor, number, log.boot.faults.clone()));
            if log.boot.outcome == Outcome::Up && kept.came_up.is_none_or(|(last, _)| last != number) {
                kept.came_up = Some((number, Instant::now()));
            }

            // Frames are resolved once and at once, since the next build replaces the ELF files.
            let resolved = kept.boots.remove(&number).map(|log| log.boot.faults).unwrap_or_default();
            let new_crashes = log.boot.faults.iter_mut().filter_map(|fault| {
                let Some(at) = told.iter().position(|told| told.crash == fault.crash) else {
                    return fault.crash.as_mut();
                };
                fault.crash = resolved[at].crash.clone();
                None
            });
            symbols::resolve(&elf, new_crashes);
            let secrets = lock(&self.secrets).clone();
            log.texts().for_each(|text| secrets.mask_excerpt(text));

            if let Some(Err(error)) = folder.as_ref().map(|folder| folder.write(&log)) {
                kept.problem = Some(format!("Boot {number} could not be stored, and ends with this session: {error}."));
            }
            kept.boots.insert(number, log);
            let oldest = kept.boots.keys().rev().skip(MAX_BOOTS).copied().find(|it| Some(*it) != kept.pinned);
            oldest.and_then(|number| kept.boots.remove(&number));
        }
    }
}
