//! `recordings` and `export`.

use std::io::{self, BufWriter};

use boardhand_lab::{Error, ExportFormat};
use clap::{Args, ValueEnum};

use super::{Desk, show, tell};

#[derive(Args)]
pub struct Export {
    /// A recording's name, a board for its latest, or a recording's file
    recording: String,
    #[arg(long, default_value = "asciicast", ignore_case = true)]
    format: Format,
}

#[derive(Clone, ValueEnum)]
enum Format {
    /// For asciinema
    Asciicast,
    /// Plain lines, each after its time
    Text,
    /// The bytes as they arrived
    Raw,
    /// Each read, write and call, after its time
    Trace,
}

impl Desk {
    pub(super) fn recordings(&self, board: Option<String>) -> Result<u8, Error> {
        let recordings = self.lab.recordings(board.as_deref())?;
        if self.is_json {
            show(format_args!("{}\n", serde_json::json!({"recordings": recordings})));
        } else if recordings.is_empty() {
            tell("There are no recordings.");
        } else {
            for recording in recordings {
                let board = recording.board.as_deref().unwrap_or("-");
                show(format_args!("{}  {board}  {} bytes\n", recording.name, recording.size_bytes));
            }
        }
        Ok(0)
    }

    pub(super) fn export(&self, Export { recording, format }: Export) -> Result<u8, Error> {
        let format = match format {
            Format::Asciicast => ExportFormat::Asciicast,
            Format::Text => ExportFormat::Text,
            Format::Raw => ExportFormat::Raw,
            Format::Trace => ExportFormat::Trace,
        };
        let remarks = self.lab.export(&recording, format, &mut BufWriter::new(io::stdout().lock()))?;
        remarks.iter().for_each(|remark| tell(format_args!("warning: {remark}")));
        Ok(0)
    }
}
