//! Reading a recording back, in a form that other programs take.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use boardhand_console::{Encoding, Secrets, UTF_8};
use boardhand_link::Size;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    Piece,
    format::{Entry, Header, VERSION, What},
    masking::Masking,
    text_log::Lines,
};

/// Far more than any line that is written, so that a file of another kind is refused quickly.
const MAX_LINE: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExportFormat {
    /// Version 2 of asciinema's format.
    Asciicast,
    /// Lines without escape sequences, each after its time.
    Text,
    /// The bytes as they arrived.
    Raw,
}

type Sink<'a> = Box<dyn FnMut(u64, Piece) -> io::Result<()> + 'a>;

/// Writes out one session's parts, masked anew: a secret may not have been known when they were
/// recorded. Returns a remark about each line that had to be passed over.
pub fn export(
    parts: &[PathBuf],
    format: ExportFormat,
    secrets: Secrets,
    out: &mut dyn Write,
) -> io::Result<Vec<String>> {
    let Some(first) = parts.first() else { return Ok(Vec::new()) };
    let (header, _) = open(first)?;
    let encoding = Encoding::for_label(header.encoding.as_bytes()).unwrap_or(UTF_8);
    let mut sink = masked(sink(&header, encoding, format, out)?, secrets.also_in(encoding));
    let (mut remarks, mut last_ms) = (Vec::new(), 0);
    for path in parts {
        let (_, mut file) = open(path)?;
        for number in 2.. {
            let Some(line) = next_line(&mut file)? else { break };
            match serde_json::from_slice(&line).ok().and_then(|Entry { ms, what }| Some((ms, piece(what)?))) {
                Some((ms, piece)) => {
                    // Players refuse a time that goes back, as the clock may have.
                    last_ms = ms.max(last_ms);
                    sink(last_ms, piece)?;
                }
                None => remarks.push(format!("{}:{number} is cut short or damaged, and is left out", path.display())),
            }
        }
    }
    sink(last_ms, Piece::End)?;
    Ok(remarks)
}

fn open(path: &Path) -> io::Result<(Header, BufReader<File>)> {
    let fault = |what: String| io::Error::other(format!("{} {what}", path.display()));
    let mut file = BufReader::new(File::open(path).map_err(|error| fault(format!("cannot be read: {error}")))?);
    let line = next_line(&mut file)?.unwrap_or_default();
    let header: serde_json::Value = serde_json::from_str(&UTF_8.decode(&line).0).unwrap_or_default();
    match header["boardhand_recording"].as_u64() {
        Some(version) if version > VERSION.into() => {
            Err(fault(format!("has format version {version}, which needs a newer boardhand")))
        }
        _ => {
            Ok((serde_json::from_value(header).map_err(|_| fault("does not start as a recording does".into()))?, file))
        }
    }
}

fn next_line(file: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    Ok((file.take(MAX_LINE).read_until(b'\n', &mut line)? > 0).then_some(line))
}

fn piece(what: What) -> Option<Piece> {
    Some(match what {
        What::Text(text) => Piece::Bytes(text.into()),
        What::Hex(digits) => Piece::Bytes(hex::decode(digits).ok()?),
        What::LostBytes(bytes) => Piece::Lost(bytes),
        What::Note(text) => Piece::Note(text),
        What::Resize { cols, rows } => Piece::Resize(Size { cols, rows }),
    })
}

fn masked(mut sink: Sink, secrets: Secrets) -> Sink {
    let mut masking = Masking::default();
    Box::new(move |ms, mut piece| {
        let bytes = match &mut piece {
            Piece::Bytes(bytes) => {
                return masking.push(bytes, &secrets).map_or(Ok(()), |bytes| sink(ms, Piece::Bytes(bytes)));
            }
            Piece::Note(text) => {
                secrets.mask(text);
                masking.holds_little().then(|| masking.release()).flatten()
            }
            Piece::Lost(_) | Piece::Resize(_) => masking.holds_little().then(|| masking.release()).flatten(),
            Piece::End => masking.release(),
        };
        bytes.map_or(Ok(()), |bytes| sink(ms, Piece::Bytes(bytes)))?;
        sink(ms, piece)
    })
}

fn sink<'a>(
    header: &Header,
    encoding: &'static Encoding,
    format: ExportFormat,
    out: &'a mut dyn Write,
) -> io::Result<Sink<'a>> {
    let started = header.started;
    Ok(match format {
        ExportFormat::Raw => {
            Box::new(move |_, piece| if let Piece::Bytes(bytes) = piece { out.write_all(&bytes) } else { Ok(()) })
        }
        ExportFormat::Text => {
            let mut lines = Lines::new(encoding);
            Box::new(move |ms, piece| {
                let at = started.checked_add(SignedDuration::from_millis(ms as i64)).unwrap_or(Timestamp::MAX);
                out.write_all(lines.take(at, &piece).as_bytes())
            })
        }
        ExportFormat::Asciicast => {
            let Header { cols, rows, session, target, .. } = header;
            let title = format!("{session}: {target}");
            let head =
                json!({"version": 2, "width": cols, "height": rows, "timestamp": started.as_second(), "title": title});
            writeln!(out, "{head}")?;
            let mut decoder = encoding.new_decoder_without_bom_handling();
            Box::new(move |ms, piece| {
                let (code, data) = match piece {
                    Piece::Bytes(bytes) => {
                        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
                        let _ = decoder.decode_to_string(&bytes, &mut text, false);
                        ("o", text)
                    }
                    Piece::Lost(bytes) => ("m", format!("{bytes} bytes were not recorded")),
                    Piece::Note(text) => ("m", text),
                    Piece::Resize(Size { cols, rows }) => ("r", format!("{cols}x{rows}")),
                    Piece::End => return Ok(()),
                };
                writeln!(out, "{}", json!([ms as f64 / 1000.0, code, data]))
            })
        }
    })
}
