//! A recording's file: JSON, one value a line. `docs/recordings.md` describes it for users, whose
//! files every later version has to open.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use boardhand_console::{Encoding, UTF_8};
use boardhand_link::{LinkFacts, Size};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallOutcome, Piece};
use crate::PortMemory;

pub(super) const VERSION: u32 = 2;
/// Small enough for a line to fit into the smallest part, though JSON may take six bytes for one.
const ENTRY_BYTES: usize = 1024;
/// Far more than any line that is written, so that a file of another kind is refused quickly.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// The first line of each part.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Header {
    /// The format's version.
    pub(super) boardhand_recording: u32,
    pub(super) board: Option<String>,
    pub(super) session: String,
    pub(super) target: String,
    /// When the session began. Times count from here in every part.
    pub(super) started: Timestamp,
    pub(super) encoding: String,
    pub(super) cols: u16,
    pub(super) rows: u16,
    /// From version 2 on.
    #[serde(flatten)]
    pub(super) setup: Option<Setup>,
}

/// What else a replay needs to start as the session did.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Setup {
    pub(super) seed: u32,
    pub(super) link: LinkFacts,
    pub(super) lifts_kernel_lines: bool,
    pub(super) port_memory: Option<PortMemory>,
}

impl Header {
    pub(super) fn encoding(&self) -> &'static Encoding {
        Encoding::for_label(self.encoding.as_bytes()).unwrap_or(UTF_8)
    }
}

/// Every other line.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) ms: u64,
    #[serde(flatten)]
    pub(super) content: Content,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    /// Bytes that are valid UTF-8, whatever the session's encoding.
    Text(String),
    Hex(String),
    Sent(String),
    SentHex(String),
    SentSecret(bool),
    SentBytes(u64),
    Call {
        operation: String,
        arguments: Value,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<u64>,
    },
    Reply(CallOutcome),
    LostBytes(u64),
    Note(String),
    Shown {
        back: u64,
        bytes: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
    },
    Resize {
        cols: u16,
        rows: u16,
    },
}

impl Content {
    /// The entries that stand for `piece`.
    pub(super) fn of(piece: &Piece) -> Vec<Self> {
        let split = |bytes: &[u8], text: fn(String) -> Self, digits: fn(String) -> Self| {
            let spell = |chunk| str::from_utf8(chunk).map_or_else(|_| digits(hex::encode(chunk)), |it| text(it.into()));
            bytes.chunks(ENTRY_BYTES).map(spell).collect()
        };
        vec![match piece {
            Piece::Received(bytes) => return split(bytes, Self::Text, Self::Hex),
            Piece::Sent(bytes) => return split(bytes, Self::Sent, Self::SentHex),
            Piece::End => return Vec::new(),
            Piece::Secret => Self::SentSecret(true),
            Piece::SentCount(bytes) => Self::SentBytes(*bytes),
            Piece::Call { operation, arguments, id } => {
                Self::Call { operation: operation.clone(), arguments: arguments.clone(), id: *id }
            }
            Piece::Reply(outcome) => Self::Reply(outcome.clone()),
            Piece::Lost(bytes) => Self::LostBytes(*bytes),
            Piece::Note(text) => Self::Note(text.clone()),
            Piece::Shown { back, bytes, text } => Self::Shown { back: *back, bytes: *bytes, text: text.clone() },
            Piece::Resize(size) => Self::Resize { cols: size.cols, rows: size.rows },
        }]
    }

    fn into_piece(self) -> Option<Piece> {
        Some(match self {
            Self::Text(text) => Piece::Received(text.into()),
            Self::Hex(digits) => Piece::Received(hex::decode(digits).ok()?),
            Self::Sent(text) => Piece::Sent(text.into()),
            Self::SentHex(digits) => Piece::Sent(hex::decode(digits).ok()?),
            Self::SentSecret(_) => Piece::Secret,
            Self::SentBytes(bytes) => Piece::SentCount(bytes),
            Self::Call { operation, arguments, id } => Piece::Call { operation, arguments, id },
            Self::Reply(outcome) => Piece::Reply(outcome),
            Self::LostBytes(bytes) => Piece::Lost(bytes),
            Self::Note(text) => Piece::Note(text),
            Self::Shown { back, bytes, text } => Piece::Shown { back, bytes, text },
            Self::Resize { cols, rows } => Piece::Resize(Size { cols, rows }),
        })
    }
}

/// A line's number, and its time and content unless it is damaged.
type NumberedEntry = (usize, Option<(u64, Piece)>);

/// Reads one part, of any version up to this one.
pub(super) struct Reader {
    pub(super) header: Header,
    file: BufReader<File>,
    line: usize,
}

impl Reader {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let fault = |what: String| io::Error::other(format!("{} {what}", path.display()));
        let mut file = BufReader::new(File::open(path).map_err(|error| fault(format!("cannot be read: {error}")))?);
        let line = next_line(&mut file)?.unwrap_or_default();
        let header: Value = serde_json::from_str(&UTF_8.decode(&line).0).unwrap_or_default();
        if let Some(version) = header["boardhand_recording"].as_u64().filter(|version| *version > VERSION.into()) {
            return Err(fault(format!("has format version {version}, which needs a newer boardhand")));
        }
        let header = serde_json::from_value(header).map_err(|_| fault("does not start as a recording does".into()))?;
        Ok(Self { header, file, line: 1 })
    }

    pub(super) fn next(&mut self) -> io::Result<Option<NumberedEntry>> {
        let Some(line) = next_line(&mut self.file)? else { return Ok(None) };
        self.line += 1;
        let entry = serde_json::from_slice(&line).ok();
        Ok(Some((self.line, entry.and_then(|Entry { ms, content }| Some((ms, content.into_piece()?))))))
    }
}

fn next_line(file: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    Ok((file.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0).then_some(line))
}
