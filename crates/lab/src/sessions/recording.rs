//! What is kept of a session on disk: its recording, and its board's boots.

use std::{path::PathBuf, sync::Arc};

use boardhand_config::{Board, Environment};
use boardhand_session::{
    Session,
    record::{Recorder, Recording},
};

use crate::{
    boots::{Folder, History},
    context::Context,
    registry::{Entry, Recorders},
};

pub(super) fn start_recorders(cx: &Context<'_>, session: &Arc<Session>, board: Option<&str>) -> Recorders {
    let (settings, secrets, mut recorders) = (&cx.config.recording, &cx.lab.secrets, Recorders::default());
    let own = board.and_then(|name| cx.config.board(name)?.record);
    if own.or(settings.all).unwrap_or(board.is_some()) {
        let recording = Recording::new(recordings_folder(cx.environment()), settings.room_bytes, session, board);
        recorders.all.push(Recorder::start(session, recording, secrets.clone()));
    }
    if let Some((path, recorder)) = (cx.lab.start_transcript)(&cx.config, session, board, secrets.clone()) {
        recorders.all.push(recorder);
        recorders.transcript = Some(path);
    }
    recorders
}

pub(crate) fn recordings_folder(environment: &Environment) -> PathBuf {
    environment.state_dir.join("recordings")
}

/// The session's history, which from now on is kept by the config as it is.
pub(crate) fn boot_history<'a>(cx: &Context<'_>, entry: &'a Entry) -> &'a Arc<History> {
    let board = entry.origin.board().and_then(|name| cx.config.board(name));
    let history = entry.history.get_or_init(|| History::start(entry.session(), cx.lab.secrets.clone()));
    history.configure(board.and_then(|board| boots_folder(cx, board)), board.map_or(&[], |board| &board.elf));
    history
}

pub(crate) fn boots_folder(cx: &Context<'_>, board: &Board) -> Option<Folder> {
    let is_stored = board.record.or(cx.config.recording.all).unwrap_or(true);
    is_stored.then(|| Folder::of(&cx.lab.environment.state_dir, &board.name))
}
