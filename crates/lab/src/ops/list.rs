//! What exists, and what has happened.

use boardhand_config::Board;
use boardhand_triage::Prompt;

use crate::{
    BoardInfo, Error, Reply, SessionInfo, Status,
    entry::Entry,
    host,
    lab::Visit,
    limits,
    request::{Events, List, ListKind},
};

impl Visit<'_> {
    pub(crate) async fn list(&mut self, List { kind, session }: List) -> Result<Reply, Error> {
        if kind == Some(ListKind::Buses) {
            return self.bus(boardhand_bus::Request::Describe { session }).await;
        }
        let wants = |wanted| kind.is_none_or(|kind| kind == wanted);
        let mut reply = Reply::of(Status::Done);
        if wants(ListKind::Boards) {
            reply.boards = Some(self.config.boards.iter().map(|board| self.board_info(board)).collect());
            reply.notes.clone_from(&self.config.warnings);
            reply.error.clone_from(&self.config_error);
        }
        if kind == Some(ListKind::Adb) {
            reply.adb = Some(self.lab.adb()?.devices().await?.into_iter().map(Into::into).collect());
        }
        let sessions = || self.lab.registry.entries().iter().map(|entry| self.session_info(entry)).collect();
        reply.sessions = wants(ListKind::Sessions).then(sessions);
        match kind {
            None | Some(ListKind::Ports) => reply.ports = Some(host::ports().await?),
            Some(ListKind::Places) => reply.places = Some(self.farm()?.places().await?),
            Some(ListKind::Usb) => reply.usb = Some(self.lab.usb().await?),
            Some(ListKind::Network) => reply.network = Some(host::network().await?),
            Some(_) => {}
        }
        Ok(reply)
    }

    fn board_info(&self, board: &Board) -> BoardInfo {
        let entries = self.lab.registry.entries().into_iter().filter(|entry| entry.origin.board() == Some(&board.name));
        BoardInfo {
            name: board.name.clone(),
            default: self.config.default.as_ref() == Some(&board.name),
            links: board.links().filter_map(|link| Some(format!("{link}: {}", board.place(link)?))).collect(),
            power: super::power::actions(board),
            recipes: board.recipes.iter().map(|recipe| recipe.name.clone()).collect(),
            sessions: entries.map(|entry| entry.session().name().to_owned()).collect(),
        }
    }

    fn session_info(&self, entry: &Entry) -> SessionInfo {
        SessionInfo {
            session: entry.session().name().to_owned(),
            board: entry.origin.board().map(Into::into),
            transcript: entry.tapes.transcript.as_ref().map(|path| path.display().to_string()),
            target: entry.session().endpoint().describe(),
            state: entry.state(),
            job: entry.running_job().map(|job| job.label.clone()),
            unread_bytes: entry.unread_bytes(self.caller),
            opened_at: entry.opened_at,
            ended: entry.has_ended(),
            is_unasked: entry.origin.is_unasked(),
            at_password: entry.session().snapshot().prompt == Some(Prompt::Password),
        }
    }

    /// The news itself is added to every reply; this only waits for some.
    pub(crate) async fn events(&self, Events { wait_ms }: Events) -> Result<Reply, Error> {
        let wait = limits::wait("wait_ms", wait_ms.unwrap_or(0))?;
        let has_news = tokio::time::timeout(wait, self.lab.feed.wait_for_unread(&self.caller.name)).await.is_ok();
        let status = if has_news || wait.is_zero() { Status::Done } else { Status::Timeout };
        if has_news {
            return Ok(Reply::of(status));
        }
        let mut reply = Reply::of(status).note("No alerts or events.");
        if let Some(Err(error)) = self.lab.usb_watch.get() {
            reply.notes.push(format!("USB events are unsupported: {}.", error.message));
        }
        Ok(reply)
    }
}
