//! Reading a recording back, in a form that other programs take.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use boardhand_console::{Encoding, Secrets};
use boardhand_link::Size;
use encoding_rs::Decoder;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    Piece, Recorded, TextLines,
    folder::part,
    format::{Header, Reader},
    masking::Masker,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExportFormat {
    /// Version 2 of asciinema's format. What was sent is input, and each call is a marker.
    Asciicast,
    /// Lines without escape sequences, each after its time.
    Text,
    /// The bytes as they arrived.
    Raw,
    /// Each read, write and call on a line of its own, after its time.
    Trace,
}

type Printer<'a> = Box<dyn FnMut(u64, Piece) -> io::Result<()> + 'a>;

/// Writes out one session's parts, masked again: a secret may not have been known when they were
/// recorded. Returns a remark about each line that had to be skipped.
pub fn export(
    parts: &[PathBuf],
    format: ExportFormat,
    secrets: Secrets,
    out: &mut dyn Write,
) -> io::Result<Vec<String>> {
    let Some(first) = parts.first() else { return Ok(Vec::new()) };
    let header = Reader::open(first)?.header;
    read_masked(parts, &secrets.also_in(header.encoding()), &mut printer(&header, format, out)?)
}

/// A recording whose header has been read.
pub struct Opened {
    pub session: String,
    pub started: Timestamp,
    pub encoding: &'static Encoding,
    pub size: Size,
    /// None of its parts has been deleted, so its bytes count as the session's cursors did.
    pub is_whole: bool,
    parts: Vec<PathBuf>,
    secrets: Secrets,
}

impl Recorded {
    pub fn open(&self, secrets: &Secrets) -> io::Result<Opened> {
        let header = Reader::open(self.parts.first().ok_or(io::ErrorKind::NotFound)?)?.header;
        let (encoding, Header { session, started, cols, rows, .. }) = (header.encoding(), header);
        let is_whole = self
            .parts
            .last()
            .is_some_and(|last| last.ends_with(part("".as_ref(), &self.name, self.parts.len() as u64)));
        let (parts, secrets) = (self.parts.clone(), secrets.clone().also_in(encoding));
        Ok(Opened { session, started, encoding, size: Size { cols, rows }, is_whole, parts, secrets })
    }
}

impl Opened {
    /// Gives `take` each piece, masked again. Returns a remark about each line that had to be skipped.
    pub fn read(&self, mut take: impl FnMut(Timestamp, Piece)) -> io::Result<Vec<String>> {
        read_masked(&self.parts, &self.secrets, &mut |ms, piece| {
            take(time_after(self.started, ms), piece);
            Ok(())
        })
    }
}

/// A time that leaves room for sums, whatever a damaged file says.
fn time_after(started: Timestamp, ms: u64) -> Timestamp {
    let latest = Timestamp::MAX - SignedDuration::from_hours(1);
    started.checked_add(SignedDuration::from_millis(ms as i64)).map_or(latest, |time| time.min(latest))
}

/// Gives `print` each piece, with its time in milliseconds.
pub(super) fn read_masked(
    parts: &[PathBuf],
    secrets: &Secrets,
    print: &mut dyn FnMut(u64, Piece) -> io::Result<()>,
) -> io::Result<Vec<String>> {
    let (mut masker, mut remarks, mut last_ms) = (Masker::default(), Vec::new(), 0);
    for path in parts {
        let mut reader = Reader::open(path)?;
        while let Some((line, entry)) = reader.next()? {
            let Some((ms, piece)) = entry else {
                remarks.push(format!("{}:{line} is cut short or damaged, and is left out", path.display()));
                continue;
            };
            // Players refuse a time that goes back, as the clock may have.
            last_ms = ms.max(last_ms);
            masker.mask(vec![(last_ms, piece)], secrets).into_iter().try_for_each(|(ms, piece)| print(ms, piece))?;
        }
    }
    masker.mask(vec![(last_ms, Piece::End)], secrets).into_iter().try_for_each(|(ms, piece)| print(ms, piece))?;
    Ok(remarks)
}

fn printer<'a>(header: &Header, format: ExportFormat, out: &'a mut dyn Write) -> io::Result<Printer<'a>> {
    let (started, encoding) = (header.started, header.encoding());
    let time = move |ms: u64| time_after(started, ms);
    let [mut received, mut sent] = [(); 2].map(|()| encoding.new_decoder_without_bom_handling());
    Ok(match format {
        ExportFormat::Raw => {
            Box::new(move |_, piece| if let Piece::Received(bytes) = piece { out.write_all(&bytes) } else { Ok(()) })
        }
        ExportFormat::Text => {
            let mut lines = TextLines::new(encoding);
            Box::new(move |ms, piece| out.write_all(lines.take(time(ms), &piece).as_bytes()))
        }
        ExportFormat::Trace => Box::new(move |ms, piece| {
            let line = match piece {
                Piece::Received(bytes) => format!("< {}", quoted(&bytes)),
                Piece::Sent(bytes) => format!("> {}", quoted(&bytes)),
                Piece::Secret => "> (a secret)".into(),
                Piece::SentCount(bytes) => format!("> ({bytes} bytes)"),
                other => match remark(other) {
                    Some(remark) => format!("# {}", remark.replace(char::is_control, " ")),
                    None => return Ok(()),
                },
            };
            writeln!(out, "[{:.3}] {line}", time(ms))
        }),
        ExportFormat::Asciicast => {
            let Header { cols, rows, session, target, .. } = header;
            let title = format!("{session}: {target}");
            let head =
                json!({"version": 2, "width": cols, "height": rows, "timestamp": started.as_second(), "title": title});
            writeln!(out, "{head}")?;
            Box::new(move |ms, piece| {
                let (code, data) = match piece {
                    Piece::Received(bytes) => ("o", Some(decode(&mut received, &bytes))),
                    Piece::Sent(bytes) => ("i", Some(decode(&mut sent, &bytes))),
                    Piece::Secret => ("i", Some("***".into())),
                    Piece::Resize(Size { cols, rows }) => ("r", Some(format!("{cols}x{rows}"))),
                    other => ("m", remark(other)),
                };
                data.map_or(Ok(()), |data| writeln!(out, "{}", json!([ms as f64 / 1000.0, code, data])))
            })
        }
    })
}

/// As a string literal, in which a byte that is not UTF-8 is `\xff`.
fn quoted(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks().map(|chunk| {
        let text = format!("{:?}", chunk.valid());
        format!("{}{}", &text[1..text.len() - 1], chunk.invalid().escape_ascii())
    });
    format!("\"{}\"", String::from_iter(chunks))
}

fn decode(decoder: &mut Decoder, bytes: &[u8]) -> String {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
    let (_is_all_read, _read, _has_replaced) = decoder.decode_to_string(bytes, &mut text, false);
    text
}

/// The words for a piece that is not bytes on the link.
fn remark(piece: Piece) -> Option<String> {
    match piece {
        Piece::Call { operation, arguments, .. } => Some(format!("{operation} {arguments}")),
        Piece::Lost(bytes) => Some(format!("{bytes} bytes were not recorded")),
        Piece::Note(text) => Some(text),
        Piece::Resize(Size { cols, rows }) => Some(format!("the terminal is now {cols}x{rows}")),
        Piece::Received(_)
        | Piece::Shown { .. }
        | Piece::Sent(_)
        | Piece::Secret
        | Piece::SentCount(_)
        | Piece::Reply(_)
        | Piece::End => None,
    }
}
