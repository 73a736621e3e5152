//! The toolkit's transcript: lines without escape sequences, each after its time.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use boardhand_session::{
    Session,
    record::{self, Piece, Sink, TextLines},
};
use jiff::Timestamp;

pub struct TextLog {
    path: PathBuf,
    head: String,
    file: Option<File>,
    lines: TextLines,
}

impl TextLog {
    pub fn new(path: PathBuf, session: &Session) -> Self {
        let target = session.endpoint().describe().replace(char::is_control, " ");
        // Without the mark, Windows editors take the file for the local code page.
        let head = format!("\u{feff}=== {} on {target}, from {:.3} ===\n", session.name(), Timestamp::now());
        Self { path, head, file: None, lines: TextLines::new(session.options().encoding) }
    }
}

impl Sink for TextLog {
    fn place(&self) -> String {
        self.path.display().to_string()
    }

    fn write(&mut self, pieces: &[(Timestamp, Piece)]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(record::create(&self.path)?),
        };
        let mut text = std::mem::take(&mut self.head);
        text.extend(pieces.iter().map(|(at, piece)| self.lines.take(*at, piece)));
        file.write_all(text.as_bytes())
    }
}
