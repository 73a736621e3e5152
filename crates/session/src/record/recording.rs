//! The sink that keeps every byte, in parts of which the oldest are deleted.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use boardhand_link::LinkFacts;
use jiff::Timestamp;

use super::{
    Piece, Sink, folder,
    format::{Content, Entry, Header, Setup, VERSION},
};
use crate::{Session, lock};

/// A folder's room is shared among this many parts, so that deleting one loses little.
const PARTS: u64 = 8;

pub struct Recording {
    folder: PathBuf,
    room_bytes: u64,
    name: String,
    header: Header,
    part: u64,
    part_bytes: u64,
}

impl Recording {
    /// Goes into its board's folder below `root`, which is kept within `room_bytes`.
    pub fn new(root: PathBuf, room_bytes: u64, session: &Session, board: Option<&str>) -> Self {
        let (started, size) = (Timestamp::now(), session.size());
        let link = session.snapshot().link;
        let port_memory = lock(&session.capture).port_file.contents();
        let header = Header {
            boardhand_recording: VERSION,
            board: board.map(Into::into),
            session: session.name().into(),
            target: session.endpoint().describe(),
            started,
            encoding: session.options().encoding.name().into(),
            cols: size.cols,
            rows: size.rows,
            setup: Some(Setup {
                seed: session.random.seed,
                link: LinkFacts::of(session.endpoint(), link.uart()),
                lifts_kernel_lines: session.options().lifts_kernel_lines,
                port_memory,
            }),
        };
        let name = format!("{}-{}-{}", started.strftime("%Y%m%dT%H%M%SZ"), session.name(), std::process::id());
        Self { folder: root.join(folder::of_board(board)), room_bytes, name, header, part: 0, part_bytes: 0 }
    }

    /// The file is opened for each write: no descriptor is held, and another process may delete it.
    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        let fits = self.part_bytes + lines.len() as u64 <= self.room_bytes / PARTS;
        let mut file = match folder::reopen(&self.path()) {
            Ok(file) if fits => file,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {
                self.part += 1;
                let mut file = folder::create(&self.path())?;
                folder::prune(&self.folder, self.room_bytes - self.room_bytes / PARTS, &self.path())?;
                let header = serde_json::to_string(&self.header)? + "\n";
                file.write_all(header.as_bytes())?;
                self.part_bytes = header.len() as u64;
                file
            }
        };
        self.part_bytes += lines.len() as u64;
        file.write_all(lines)
    }

    fn path(&self) -> PathBuf {
        folder::part(&self.folder, &self.name, self.part)
    }
}

impl Sink for Recording {
    fn place(&self) -> String {
        format!("the recording in {}", self.folder.display())
    }

    fn write(&mut self, pieces: &[(Timestamp, Piece)]) -> io::Result<()> {
        let mut lines = Vec::new();
        for (at, piece) in pieces {
            let ms = at.duration_since(self.header.started).as_millis().max(0) as u64;
            for content in Content::of(piece) {
                let start = lines.len();
                serde_json::to_writer(&mut lines, &Entry { ms, content })?;
                lines.push(b'\n');
                if start > 0 && lines.len() as u64 > self.room_bytes / PARTS / 2 {
                    self.append(&lines[..start])?;
                    lines.drain(..start);
                }
            }
        }
        if !lines.is_empty() {
            self.append(&lines)?;
        }
        for (_, piece) in pieces {
            if let Piece::Resize(size) = piece {
                (self.header.cols, self.header.rows) = (size.cols, size.rows);
            }
        }
        Ok(())
    }
}
