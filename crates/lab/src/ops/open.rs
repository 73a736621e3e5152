//! Finding, opening and closing sessions.

use std::sync::Arc;

use boardhand_compat::config::SetName;
use boardhand_config::{Target, TargetError};
use boardhand_link::{Endpoint, Size};
use boardhand_session::Session;

use crate::{
    Code, Error, Reply, Status,
    entry::Entry,
    lab::Visit,
    limits,
    plan::Origin,
    request::{Close, Open},
    speech::Speech,
};

/// Whether a session that has ended will do, as it does for reading.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Link,
    Log,
}

pub(super) fn terminal_size(cols: u16, rows: u16) -> Result<Size, Error> {
    let fits = [cols, rows].iter().all(|side| (2..=limits::TERMINAL_SIDE).contains(side));
    let message = || format!("a terminal has 2 to {} columns and rows, not {cols} by {rows}", limits::TERMINAL_SIDE);
    if fits { Ok(Size { cols, rows }) } else { Err(Error::invalid(message())) }
}

fn has_moved(entry: &Entry) -> bool {
    entry.origin.has_moved(entry.session().endpoint())
}

impl Visit<'_> {
    pub(crate) async fn open(&mut self, open: Open) -> Result<Reply, Error> {
        let (mut entry, mut is_new) = self.connect(&open, false).await?;
        // The first to ask for a console gets the settings asked for, though it was captured before.
        if entry.origin.is_unasked() {
            Speech::new(&self.origin(entry.origin.target.clone(), &open), &self.config)?;
            let Open { encoding, kernel_lines, cols, rows, .. } = &open;
            if encoding.is_none() && kernel_lines.is_none() && cols.or(*rows).is_none() {
                is_new = entry.origin.later_request.set(open).is_ok();
            } else if entry.running_job().is_none() {
                entry.session().close().await;
                (entry, is_new) = self.connect(&open, false).await?;
            }
        }
        let place = entry.session().endpoint().describe();
        let note = if is_new && entry.session().endpoint().listener().is_some() {
            format!("Listening on {place}.")
        } else if let Some(process) = entry.session().host_process() {
            format!("Capturing {place} through process {process}, which has the port and keeps its settings.")
        } else if is_new {
            format!("Capturing {place}.")
        } else {
            format!("{place} was already open, and keeps its settings.")
        };
        Ok(entry.session().endpoint().limitation().into_iter().fold(Reply::of(Status::Done).note(note), Reply::note))
    }

    /// The session that `name` stands for: itself, or a target's, which is opened if need be.
    pub(crate) async fn session(&mut self, name: Option<&str>, need: Need) -> Result<Arc<Entry>, Error> {
        let open = Open { target: name.map(Into::into), ..Open::default() };
        let found = match name.and_then(|name| self.lab.registry.named(name)) {
            None if need == Need::Log => self.existing(&self.origin(self.target(name)?, &open), need),
            named => named,
        };
        let entry = match found {
            Some(entry) => {
                if need == Need::Link {
                    self.tell_broken_config(&entry);
                }
                if !entry.has_ended() {
                    self.watch_board(&entry.origin.target, need).await;
                }
                entry
            }
            None => self.connect(&open, true).await?.0,
        };
        entry.keep_unread(self.caller);
        let speech = Speech::new(&entry.origin, &self.config)?;
        entry.session().set_prompts(speech.prompts());
        entry.session().set_alert_rules(speech.alerts());
        Ok(self.entry.insert(entry).clone())
    }

    /// A session's own name means its own link whatever the config says, so that one can still be used.
    fn tell_broken_config(&mut self, entry: &Entry) {
        if let (Some(error), Some(_)) = (&self.config_error, entry.origin.board()) {
            let (name, place) = (entry.session().name(), entry.session().endpoint().describe());
            self.remark(format!("The config cannot be read, and {name} is still on {place}: {}", error.message));
        }
    }

    pub(crate) fn target(&self, name: Option<&str>) -> Result<Target, Error> {
        let sessions: Vec<_> =
            self.lab.registry.entries().iter().map(|entry| entry.session().name().to_owned()).collect();
        let open = if sessions.is_empty() {
            "no session is open".into()
        } else {
            format!("open sessions: {}", sessions.join(", "))
        };
        let unknown = |why: String| {
            self.config_error.clone().unwrap_or(Error::new(Code::UnknownSession, format!("{why}; {open}")))
        };
        let name = name.or(self.config.default.as_deref());
        let name =
            name.ok_or_else(|| unknown("no session or board was named, and there is no default board".into()))?;
        Target::parse(name, &self.config).map_err(|error| match error {
            TargetError::Unknown(why) => unknown(why),
            TargetError::Invalid(why) => Error::invalid(why),
            TargetError::Unsupported(why) => {
                Error::new(Code::Unsupported, why).with_hint("Use another kind of target.")
            }
        })
    }

    /// A session that serves `origin`: the oldest that is alive, or else the last that ended.
    fn existing(&self, origin: &Origin, need: Need) -> Option<Arc<Entry>> {
        let serves = |entry: &Arc<Entry>| {
            // A replugged adapter's name no longer resolves as it did.
            let is_same_name = origin.unresolved.is_some() && entry.origin.unresolved == origin.unresolved;
            let is_same_board = origin.board().is_none() || entry.origin.board() == origin.board();
            is_same_board && (is_same_name || entry.origin.identity == origin.identity && !has_moved(entry))
        };
        let (ended, alive): (Vec<_>, Vec<_>) =
            self.lab.registry.entries().into_iter().filter(serves).partition(|entry| entry.has_ended());
        alive.into_iter().next().or(ended.into_iter().last().filter(|_| need == Need::Log))
    }

    /// A session for `open`, and whether it is new. A port's one session is always reused.
    pub(crate) async fn connect(&mut self, open: &Open, reuses: bool) -> Result<(Arc<Entry>, bool), Error> {
        let origin = self.origin(self.target(open.target.as_deref())?, open);
        if let Some(board) = origin.board() {
            // The edit that broke the config may have moved the board.
            self.check_config()?;
            if self.lab.errands.take_cut_cycle(board) {
                self.remark(format!("boardhand exited during a power cycle, so {board} may have been left off."));
            }
        }
        // First, since what the console prints may be why this link cannot be had.
        self.watch_board(&origin.target, Need::Link).await;
        let (entry, is_new) = self.find_or_start(origin, reuses).await?;
        Ok((self.entry.insert(entry).clone(), is_new))
    }

    pub(crate) async fn find_or_start(&self, origin: Origin, reuses: bool) -> Result<(Arc<Entry>, bool), Error> {
        let reuses = reuses || origin.port.is_some();
        let _turn = if reuses { self.lab.registry.turn(origin.place()).await } else { None };
        let existing = self.existing(&origin, Need::Link).filter(|_| reuses);
        let is_new = existing.is_none();
        let entry = match existing {
            Some(entry) => entry,
            None => self.start(origin).await?,
        };
        self.history(&entry);
        Ok((entry, is_new))
    }

    pub(crate) async fn start(&self, mut origin: Origin) -> Result<Arc<Entry>, Error> {
        self.check_config()?;
        let Size { cols, rows } = Size::default();
        // Windows breaks lines at the terminal's edge, and PowerShell cuts its tables there.
        let is_cut = origin.target == Target::PowerShell || (cfg!(windows) && origin.target == Target::Shell);
        let cols = if is_cut { 200 } else { cols };
        let size = terminal_size(origin.request.cols.unwrap_or(cols), origin.request.rows.unwrap_or(rows))?;
        let endpoint = self.endpoint(&origin, size)?;
        origin.has_terminal = endpoint.has_terminal();
        let options = Speech::new(&origin, &self.config)?.options(
            size,
            endpoint.is_serial_like(),
            &self.lab.environment.state_dir,
        );
        self.free_port(&origin).await?;
        let place = self.lab.registry.make_room().await?;
        let link = match endpoint.listener() {
            Some(listener) => listener.bind().await.map(|()| None)?,
            None => Some(boardhand_session::open(&*endpoint, &options, true).await?),
        };
        let board = origin.board().map(str::to_owned);
        let kind = match (self.caller.set, &origin.target) {
            (SetName::Toolkit, Target::PowerShell) => "power",
            (SetName::Toolkit, _) if origin.unresolved.is_some() => "serial",
            _ => endpoint.kind(),
        };
        let name = self.new_name(kind, &origin, &*endpoint);
        Ok(self.lab.registry.add(place, &name, board.as_deref(), &self.lab.feed, |board| {
            let session = Session::start(&name, endpoint, link, board, options);
            let tapes = self.start_tapes(&session, origin.board());
            Entry::new(session, origin, tapes)
        }))
    }

    /// `endpoint` has been opened, and so knows which adapter or ADB device it leads to.
    fn new_name(&self, kind: &str, origin: &Origin, endpoint: &dyn Endpoint) -> String {
        let Open { command, cwd, env, .. } = &origin.request;
        let is_local = matches!(origin.target, Target::Shell | Target::PowerShell | Target::Pty | Target::Pipe);
        let folder = is_local.then(|| self.caller.cwd.join(cwd.as_deref().unwrap_or_default()));
        let link = (origin.board(), endpoint.describe(), &origin.port, endpoint.fingerprint());
        let target = format!("{link:?} {command:?} {folder:?} {env:?}");
        loop {
            let name = self.lab.names.give(kind, &target);
            if self.config.board(&name).is_none() {
                return name;
            }
        }
    }

    /// A board whose serial settings have been edited gives its port up to the new ones.
    async fn free_port(&self, origin: &Origin) -> Result<(), Error> {
        let is_same_link = |entry: &Entry| {
            origin.board().is_some() && entry.origin.board() == origin.board() && entry.origin.port.is_some()
        };
        let is_in_the_way = |entry: &Arc<Entry>| {
            let is_same_port = entry.origin.port == origin.port && !has_moved(entry);
            origin.port.is_some() && !entry.has_ended() && (is_same_port || is_same_link(entry))
        };
        for holder in self.lab.registry.entries().into_iter().filter(is_in_the_way) {
            if !is_same_link(&holder) || holder.running_job().is_some() {
                let (name, place) = (holder.session().name(), holder.session().endpoint().describe());
                return Err(Error::new(Code::PortBusy, format!("session {name} has this port open, as {place}"))
                    .with_hint("Use that session, or close it with console_close."));
            }
            holder.session().close().await;
        }
        Ok(())
    }

    pub(crate) async fn close(&mut self, Close { session, all }: Close) -> Result<Reply, Error> {
        let registry = &self.lab.registry;
        let named = session.as_deref().and_then(|name| registry.named(name));
        let entries = match (named, session.as_deref()) {
            _ if all == Some(true) => registry.entries(),
            (Some(entry), _) => vec![entry],
            (None, Some("all")) if self.config.board("all").is_none() => registry.entries(),
            (None, name) => {
                let origin = self.origin(self.target(name)?, &Open::default());
                let is_whole_board = name.is_none() || name == origin.board();
                let is_meant = |entry: &Arc<Entry>| match origin.board() {
                    Some(board) if is_whole_board => entry.origin.board() == Some(board),
                    _ => entry.origin.identity == origin.identity,
                };
                registry.entries().into_iter().filter(is_meant).collect()
            }
        };
        let names: Vec<_> = entries.iter().map(|entry| entry.session().name().to_owned()).collect();
        if let [entry] = entries.as_slice() {
            self.entry = Some(entry.clone());
        }
        registry.close(entries).await;
        let note = if names.is_empty() { "Nothing was open.".into() } else { format!("Closed {}.", names.join(", ")) };
        Ok(self.lab.await_releases().await.into_iter().fold(Reply::of(Status::Closed).note(note), Reply::note))
    }
}
