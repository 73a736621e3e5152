//! A stretch of a session's log, or its screen.

use boardhand_console::{Cursor, Fitted, Secrets};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::{Masked, Note, OperationResult, Reply, text::Parts};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Output {
    /// A command's output or the log's lines, without the final newline.
    #[serde(rename = "output")]
    pub text: Option<Masked>,
    /// `true` if the output ended with a newline.
    pub final_newline: Option<bool>,
    /// How much did not fit.
    pub omitted: Option<u64>,
    /// Where that starts.
    pub omitted_cursor: Option<Cursor>,
    /// How much had been evicted from the log.
    pub lost_bytes: Option<u64>,
    /// How many earlier states of progress bars are left out.
    pub folded: Option<u64>,
    /// The size, cursor and highlights, when the output is the screen.
    pub screen: Option<ScreenInfo>,
}

/// Rows and columns count from 1.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ScreenInfo {
    pub cols: u16,
    pub rows: u16,
    pub cursor_row: u16,
    pub cursor_col: u16,
    pub cursor_visible: bool,
    /// Whether this is the screen that full-screen programs switch to.
    pub alternate: bool,
    pub highlights: Vec<Highlight>,
}

/// Cells in reverse video.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Highlight {
    pub row: u16,
    pub col: u16,
    pub width: u16,
}

impl Output {
    pub fn of(text: String, secrets: &Secrets) -> Self {
        Self { text: Some(Masked::new(text, secrets)), ..Self::default() }
    }

    /// Takes the text without `trailer`, and without the newline before that.
    pub fn set(&mut self, Fitted { text, omitted }: Fitted, trailer: &str, secrets: &Secrets) {
        let text = text.strip_suffix(trailer).unwrap_or(&text);
        self.final_newline = text.ends_with('\n').then_some(true);
        self.text = Some(Masked::new(text.strip_suffix('\n').unwrap_or(text).to_owned(), secrets));
        self.omitted = omitted.map(|omitted| omitted.chars);
        self.omitted_cursor = omitted.map(|omitted| omitted.cursor);
    }

    /// Empty if there is none.
    pub fn as_str(&self) -> &str {
        self.text.as_ref().map_or("", |text| text)
    }

    /// As it was printed, with its final newline.
    pub fn printed(&self) -> String {
        self.as_str().to_owned() + if self.final_newline == Some(true) { "\n" } else { "" }
    }
}

impl AsMut<Self> for Output {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl OperationResult for Output {
    fn describe(&self, parts: &mut Parts) {
        parts.after_notes.extend(self.screen.as_ref().map(ScreenInfo::line));
        parts.output = self.as_str().into();
    }
}

impl ScreenInfo {
    fn line(&self) -> String {
        let Self { cols, rows, cursor_row, cursor_col, cursor_visible, highlights, .. } = self;
        let cursor = if *cursor_visible { "cursor" } else { "hidden cursor" };
        let spans = highlights
            .iter()
            .map(|span| format!("; reversed: row {}, columns {}-{}", span.row, span.col, span.col + span.width - 1));
        format!("screen: {cols}x{rows}, {cursor} at row {cursor_row}, column {cursor_col}{}", String::from_iter(spans))
    }
}

impl<T: AsMut<Output>> Reply<T> {
    pub fn set_folded(&mut self, states: u64) {
        if states > 0 {
            self.result.as_mut().folded = Some(states);
            self.notes.push(Note::Folded);
        }
    }

    pub fn set_lost(&mut self, bytes: u64) {
        if bytes > 0 {
            self.result.as_mut().lost_bytes = Some(bytes);
            self.notes.push(Note::Gap { bytes });
        }
    }
}
