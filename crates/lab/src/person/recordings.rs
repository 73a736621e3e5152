//! Reading recordings back. One may hold what another caller did.

use std::io::Write;

use boardhand_api::{Code, Error};
use boardhand_session::record::{self, ExportFormat, Recorded};

use crate::{lab::Lab, sessions::recordings_folder};

/// Those of `board`, or all; the latest last.
pub fn list(lab: &Lab, board: Option<&str>) -> Result<Vec<Recorded>, Error> {
    let folder = recordings_folder(&lab.environment);
    let unreadable = |error| Error::new(Code::Io, format!("cannot read {}: {error}", folder.display()));
    let mut recordings = record::recorded(&folder).map_err(unreadable)?;
    recordings.retain(|recording| board.is_none() || recording.board.as_deref() == board);
    Ok(recordings)
}

/// Writes out the recording that `which` names: by its name, as its board's latest, or as a
/// file. Returns remarks about what was left out.
pub fn export(lab: &Lab, which: &str, format: ExportFormat, out: &mut dyn Write) -> Result<Vec<String>, Error> {
    let is_meant = |recording: &Recorded| recording.name == which || recording.board.as_deref() == Some(which);
    let (hint, file) = ("`boardhand recordings` lists what there is.", lab.environment.cwd.join(which));
    let parts = match list(lab, None)?.into_iter().rfind(is_meant) {
        Some(recording) => recording.parts,
        None if file.is_file() => vec![file],
        None => return Err(Error::new(Code::NotFound, format!("there is no recording of {which}")).with_hint(hint)),
    };
    lab.add_secrets_of(&lab.config());
    match record::export(&parts, format, lab.secrets(), out).and_then(|remarks| out.flush().map(|()| remarks)) {
        // As after `| head`.
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(Vec::new()),
        result => result.map_err(|error| Error::new(Code::Io, error.to_string()).with_hint(hint)),
    }
}
