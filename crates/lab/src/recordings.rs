//! Which sessions are recorded and where, and reading recordings back.

use std::{io::Write, path::PathBuf, sync::Arc};

use boardhand_session::{
    Session,
    record::{self, ExportFormat, Recorded, Recorder, Recording, TextLog},
};
use jiff::Timestamp;

use crate::{Code, Error, Lab, lab::Visit};

/// What a session is being written to.
#[derive(Default)]
pub(crate) struct Tapes {
    recorders: Vec<Recorder>,
    pub(crate) transcript: Option<PathBuf>,
}

impl Tapes {
    pub(crate) async fn catch_up(&self) {
        for recorder in &self.recorders {
            recorder.catch_up().await;
        }
    }
}

impl Visit<'_> {
    pub(crate) fn start_tapes(&self, session: &Arc<Session>, board: Option<&str>) -> Tapes {
        let (settings, secrets, mut tapes) = (&self.config.recording, &self.lab.secrets, Tapes::default());
        let own = board.and_then(|name| self.config.board(name)?.record);
        if own.or(settings.all).unwrap_or(board.is_some()) {
            let recording = Recording::new(self.lab.recordings_folder(), settings.room_bytes, session, board);
            tapes.recorders.push(Recorder::start(session, recording, secrets.clone()));
        }
        if let Some(folder) = &boardhand_compat::config::Settings::of(&self.config).transcripts {
            // To the millisecond, since every process counts its sessions from 1.
            let name = format!("{}_{}.log", session.name(), Timestamp::now().strftime("%Y-%m-%d_%H%M%S%3f"));
            let path = folder.join(record::file_name(board.unwrap_or("local"))).join(name);
            tapes.recorders.push(Recorder::start(session, TextLog::new(path.clone(), session), secrets.clone()));
            tapes.transcript = Some(path);
        }
        tapes
    }
}

/// For a person only: a recording may hold what another caller did.
impl Lab {
    /// Those of `board`, or all; the latest last.
    pub fn recordings(&self, board: Option<&str>) -> Result<Vec<Recorded>, Error> {
        let folder = self.recordings_folder();
        let unreadable = |error| Error::new(Code::Io, format!("cannot read {}: {error}", folder.display()));
        let mut recordings = record::recorded(&folder).map_err(unreadable)?;
        recordings.retain(|recording| board.is_none() || recording.board.as_deref() == board);
        Ok(recordings)
    }

    /// Writes out the recording that `which` names: by its name, as its board's latest, or as a
    /// file. Returns remarks about what was left out.
    pub fn export(&self, which: &str, format: ExportFormat, out: &mut dyn Write) -> Result<Vec<String>, Error> {
        let is_meant = |recording: &Recorded| recording.name == which || recording.board.as_deref() == Some(which);
        let (hint, file) = ("`boardhand recordings` lists what there is.", self.environment.cwd.join(which));
        let parts = match self.recordings(None)?.into_iter().rfind(is_meant) {
            Some(recording) => recording.parts,
            None if file.is_file() => vec![file],
            None => return Err(Error::new(Code::NotFound, format!("there is no recording of {which}")).with_hint(hint)),
        };
        self.keep_secrets_of(&self.config());
        match record::export(&parts, format, self.secrets(), out).and_then(|remarks| out.flush().map(|()| remarks)) {
            // As after `| head`.
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(Vec::new()),
            result => result.map_err(|error| Error::new(Code::Io, error.to_string()).with_hint(hint)),
        }
    }

    fn recordings_folder(&self) -> PathBuf {
        self.environment.state_dir.join("recordings")
    }
}
