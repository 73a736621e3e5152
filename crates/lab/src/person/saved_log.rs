//! The analysis of a log that is in a file.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use boardhand_api::{Code, Error, Masked};
use boardhand_console::{Encoding, UTF_8};
use boardhand_triage::{Boot, Finding, Findings, SavedLog, text_share};
use serde::Serialize;

use crate::{lab::Lab, symbols};

const PIECE_BYTES: u64 = 64 * 1024;
/// A compressed file reads as about half text. A log may begin with noise, from a wrong baud rate.
const MIN_TEXT_SHARE: f32 = 0.6;

#[derive(Serialize)]
pub struct Analysis {
    pub alerts: Vec<Masked<Finding>>,
    pub boots: Vec<Masked<Boot>>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// What a log holds; `-` is stdin. The patterns and ELF files of `board`, or of
/// the default board, apply after those in `elf`. Only a person may ask, since any file is read.
pub fn triage(lab: &Lab, path: &Path, board: Option<&str>, elf: &[PathBuf]) -> Result<Analysis, Error> {
    let config = lab.source.current()?;
    let unknown = |name| Error::invalid(format!("the config has no board `{name}`")).with_hint("See `boardhand list`.");
    let board = board.or(config.default.as_deref()).map(|name| config.board(name).ok_or_else(|| unknown(name)));
    let board = board.transpose()?;

    let unreadable = |error: io::Error| {
        let code = if error.kind() == io::ErrorKind::NotFound { Code::NotFound } else { Code::Io };
        Error::new(code, format!("cannot read {}: {error}", path.display())).with_hint("Check the file's name.")
    };
    let mut file: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(unreadable)?) };
    let mut next_piece = || {
        let mut piece = Vec::new();
        file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece).map(|_| piece).map_err(unreadable)
    };
    let start = next_piece()?;
    let mut log = SavedLog::new(board.map_or(&config.alerts, |board| &board.alerts).clone(), &start);
    while let piece = next_piece()?
        && !piece.is_empty()
    {
        log.push(&piece);
    }
    let mut findings = log.finish();
    let is_text =
        Encoding::for_bom(&start).is_some() || text_share(&start, UTF_8).is_none_or(|share| share >= MIN_TEXT_SHARE);
    if !is_text && findings.alerts.is_empty() && findings.boots.is_empty() {
        return Err(Error::invalid(format!("{} is not text", path.display()))
            .with_hint("Unpack it if it is compressed, or check the baud rate at which it was captured."));
    }

    let Findings { alerts, boots, dropped } = &mut findings;
    let faults = alerts.iter_mut().chain(boots.iter_mut().flat_map(|boot| &mut boot.faults));
    let elf = [elf, board.map_or(&[], |board| &board.elf)].concat();
    let mut notes = symbols::resolve(&elf, faults.filter_map(|fault| fault.crash.as_mut()));
    notes.extend((*dropped > 0).then(|| format!("{dropped} of the least grave alerts are left out.")));
    lab.add_secrets_of(&config);
    let secrets = lab.secrets();
    Ok(Analysis {
        alerts: Masked::each(findings.alerts, &secrets),
        boots: Masked::each(findings.boots, &secrets),
        notes,
    })
}
