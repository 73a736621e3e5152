//! `recordings` and `export`.

use std::{
    io::{self, BufWriter},
    time::Duration,
};

use boardhand_api::Error;
use boardhand_lab::person::recordings;
use boardhand_session::record::ExportFormat;
use boardhand_testing::{Draft, draft};
use clap::{Args, ValueEnum};

use super::{
    context::{Cli, show},
    wording::Person,
};
use crate::{mcp, stderr::tell};

#[derive(Args)]
pub struct Export {
    /// A recording's name, a board for its latest, or a recording's file
    recording: String,
    #[arg(long, default_value = "asciicast", ignore_case = true)]
    format: Format,
    /// For a test: take the calls of all the board's sessions in the last so many minutes
    #[arg(long, value_name = "N")]
    minutes: Option<u32>,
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
    /// A draft for `boardhand test`, of the calls that have led somewhere
    Test,
}

pub(super) fn list(cli: &Cli, board: Option<String>) -> Result<u8, Error> {
    let recordings = recordings::list(&cli.lab, board.as_deref())?;
    if cli.is_json {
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

pub(super) fn export(cli: &Cli, Export { recording, format, minutes }: Export) -> Result<u8, Error> {
    let format = match format {
        Format::Test => return export_test(cli, &recording, minutes),
        _ if minutes.is_some() => return Err(Error::invalid("--minutes goes with --format test")),
        Format::Asciicast => ExportFormat::Asciicast,
        Format::Text => ExportFormat::Text,
        Format::Raw => ExportFormat::Raw,
        Format::Trace => ExportFormat::Trace,
    };
    let remarks = recordings::export(&cli.lab, &recording, format, &mut BufWriter::new(io::stdout().lock()))?;
    remarks.iter().for_each(|remark| tell(format_args!("warning: {remark}")));
    Ok(0)
}

fn export_test(cli: &Cli, recording: &str, minutes: Option<u32>) -> Result<u8, Error> {
    let within = minutes.map(|minutes| Duration::from_mins(minutes.into()));
    let tools = mcp::step_tools(&Person, Box::new(|_| None));
    let Draft { yaml, remarks } = draft(&cli.lab, &cli.caller, Some(recording), within, &tools)?;
    show(yaml);
    remarks.iter().for_each(|remark| tell(format_args!("note: {remark}")));
    Ok(0)
}
