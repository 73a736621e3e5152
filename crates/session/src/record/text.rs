//! A session's output for people: lines without escape sequences, each after its time.

use boardhand_console::{Cursor, Encoding, Line, Page, Transcript};
use jiff::Timestamp;

use super::Piece;

/// Turns the pieces of one session into text.
pub struct TextLines {
    transcript: Transcript,
    /// The last line's start and length. Should it turn out to be wrapped, only its rest is new.
    written: (Cursor, usize),
}

impl TextLines {
    pub fn new(encoding: &'static Encoding) -> Self {
        Self { transcript: Transcript::new(encoding, 0).verbatim(), written: (0, 0) }
    }

    /// The lines that `piece` ends.
    pub fn take(&mut self, at: Timestamp, piece: &Piece) -> String {
        let lines = match piece {
            Piece::Received(bytes) => {
                self.transcript.push(bytes);
                self.transcript.by_ref().flat_map(|line| shown(unwritten(line, &mut self.written))).collect()
            }
            Piece::Lost(bytes) => vec![format!("[boardhand: {bytes} bytes were not recorded]")],
            Piece::Note(text) => vec![text.replace(char::is_control, " ")],
            Piece::Resize(_)
            | Piece::Shown { .. }
            | Piece::Sent(_)
            | Piece::Secret
            | Piece::SentCount(_)
            | Piece::Call { .. }
            | Piece::Reply(_) => Vec::new(),
            Piece::End => shown(unwritten(self.transcript.rest().line, &mut self.written)),
        };
        lines.iter().map(|line| format!("[{at:.3}] {line}\n")).collect()
    }
}

fn unwritten(mut line: Line, written: &mut (Cursor, usize)) -> Line {
    let (start, length) = std::mem::replace(written, (line.start, line.text.trim_end_matches('\r').len()));
    if start == line.start {
        line.text.drain(..line.text.floor_char_boundary(length));
    }
    line
}

/// As a reply would show `line` by itself. Earlier lines are written by now, and stay as they are.
fn shown(line: Line) -> Vec<String> {
    let (mut page, mut texts) = (Page::new(u16::MAX, 1), Vec::new());
    page.push(line, |line| texts.push(line.text));
    page.finish(|line| texts.push(line.text));
    texts
}
