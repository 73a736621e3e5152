//! The debugger's part in a power job.

use std::{fs, io::Write, path::PathBuf, sync::Arc, time::Duration};

use boardhand_api::{Error, Mask};
use boardhand_config::HostCommand;
use boardhand_console::Secrets;
use boardhand_debug::{Debugger, Query, ServerSetup, Setup, View, report::Detail};
use boardhand_link::OrLog;
use boardhand_session::{EventKind, Feed, JobKind, Session, record};
use tokio::time::timeout;

use crate::registry::Entry;

/// A debugger that takes longer must not keep a hung board from being reset.
const BACKTRACE_LIMIT: Duration = Duration::from_secs(15);
const SUMMARY_FRAMES: usize = 5;

#[derive(Clone)]
pub(crate) struct Probe {
    pub(crate) debugger: Arc<Debugger>,
    /// The commands for which the server is stopped.
    pub(crate) lent_to: Vec<HostCommand>,
    /// The server, if a command needs it running.
    pub(crate) needed_server: Option<ServerSetup>,
    pub(crate) witness: Option<Witness>,
}

/// What it takes to save a backtrace.
#[derive(Clone)]
pub(crate) struct Witness {
    /// Or why there can be none.
    pub(crate) setup: Result<Setup, Error>,
    pub(crate) file: PathBuf,
    pub(crate) feed: Arc<Feed>,
    pub(crate) secrets: Secrets,
}

impl Probe {
    /// Before the board is touched: gdb would hold a chip that is to be reset, and a flasher wants its place.
    pub(super) async fn step_aside(&self, console: Option<&Session>) -> Result<(), Error> {
        if let Some(witness) = &self.witness {
            let detail =
                witness.save(&self.debugger, console).await.unwrap_or_else(|why| format!("none could be had: {why}"));
            witness.feed.post(EventKind::Backtrace, console.map(Session::name), detail);
        }
        self.debugger.clone().detach().await;
        if let Some(setup) = &self.needed_server {
            self.debugger.server.start(setup).await?;
        }
        Ok(())
    }

    /// Runs `command`, with the probe free if that wants it.
    pub(super) async fn around<T>(&self, command: &HostCommand, run: impl Future<Output = T>) -> T {
        if !self.lent_to.contains(command) {
            return run.await;
        }
        let loan = self.debugger.server.lend().await;
        let result = run.await;
        loan.end().await;
        result
    }

    pub(super) async fn reset(&self, setup: Setup) -> Result<(), Error> {
        Ok(self.debugger.clone().restart(setup).await?)
    }
}

impl Witness {
    /// Puts the whole stop into the console's log and into a file, and returns a line about it.
    async fn save(&self, debugger: &Arc<Debugger>, console: Option<&Session>) -> Result<String, String> {
        let setup = self.setup.clone().map_err(|error| error.message)?;
        let findings = timeout(BACKTRACE_LIMIT, debugger.clone().inspect(setup, Query::Where, View::default())).await;
        let findings = findings.map_err(|_| "the debugger has not answered")?.map_err(|error| error.message)?;
        let mut stop = findings.stop.unwrap_or_default();
        stop.mask(&self.secrets);
        stop.fit(Detail::FULL);
        let lines = stop.lines().into_iter().chain(stop.notes.iter().map(|note| format!("note: {note}")));
        let text = Vec::from_iter(lines.map(boardhand_api::text::one_line)).join("\n");

        if let Some(console) = console {
            let end = console.snapshot().end;
            console.annotate(end..end, Some(format!("[boardhand: the backtrace before the reset]\n{text}")));
        }
        _ = fs::remove_file(&self.file);
        let saved =
            record::create(&self.file).and_then(|mut file| writeln!(file, "{text}")).or_log("save the backtrace");
        let frames = Vec::from_iter(
            stop.frames.iter().skip(stop.faulting_frame.unwrap_or(0)).take(SUMMARY_FRAMES).map(|it| it.brief()),
        );
        let parts = stop.fault.iter().map(ToString::to_string).chain([format!("it was in {}", frames.join(" < "))]);
        let parts = parts.chain(stop.notes.iter().map(|note| note.trim_end_matches('.').into()));
        Ok(Vec::from_iter(parts.chain(saved.map(|()| format!("saved in {}", self.file.display())))).join("; "))
    }
}

/// Tells a board's sessions that the debugger has just reset it, and that it has not run since.
pub(crate) fn mark_reset(entries: &[Arc<Entry>]) {
    for session in entries.iter().map(|entry| entry.session().clone()) {
        if session.endpoint().was_running() {
            session.went_down(true);
            session.expect_reset(session.snapshot().end);
            session.job().filter(|job| job.kind == JobKind::Command).inspect(|job| job.abandoned.cancel());
        } else {
            tokio::spawn(async move { session.drop_link("the debugger has reset the board".into()).await });
        }
    }
}
