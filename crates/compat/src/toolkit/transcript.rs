//! The toolkit's transcript: lines without escape sequences, each after its time.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex},
};

use boardhand_config::Config;
use boardhand_console::Secrets;
use boardhand_session::{
    Session,
    record::{self, Piece, Recorder, Sink, TextLines},
};
use jiff::Timestamp;

use crate::config::Settings;

/// Starts to copy a new session into a text file, if `SAVE2FILE_PATH` asks for that.
pub fn start_transcript(
    config: &Config,
    session: &Arc<Session>,
    board: Option<&str>,
    secrets: Arc<Mutex<Secrets>>,
) -> Option<(PathBuf, Recorder)> {
    let folder = Settings::of(config).transcripts.as_ref()?;
    // To the millisecond, since another process may have a session of the same name.
    let name = format!("{}_{}.log", session.name(), Timestamp::now().strftime("%Y-%m-%d_%H%M%S%3f"));
    let path = folder.join(record::file_name(board.unwrap_or("local"))).join(name);
    Some((path.clone(), Recorder::start(session, Transcript::new(path, session), secrets)))
}

struct Transcript {
    path: PathBuf,
    head: String,
    file: Option<File>,
    lines: TextLines,
}

impl Transcript {
    fn new(path: PathBuf, session: &Session) -> Self {
        let target = session.endpoint().describe().replace(char::is_control, " ");
        // Without a byte order mark, Windows editors take the file for the local code page.
        let head = format!("\u{feff}=== {} on {target}, from {:.3} ===\n", session.name(), Timestamp::now());
        Self { path, head, file: None, lines: TextLines::new(session.options().encoding) }
    }
}

impl Sink for Transcript {
    fn place(&self) -> String {
        self.path.display().to_string()
    }

    fn write(&mut self, pieces: &[(Timestamp, Piece)]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            #[expect(clippy::disallowed_methods, reason = "the user's SAVE2FILE_PATH names the folder")]
            none => none.insert(record::create(&self.path)?),
        };
        let mut text = std::mem::take(&mut self.head);
        text.extend(pieces.iter().map(|(at, piece)| self.lines.take(*at, piece)));
        file.write_all(text.as_bytes())
    }
}
