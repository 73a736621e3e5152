//! What a read asks for.

use boardhand_console::{Cursor, Excerpt, Line};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::report::Selection;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum View {
    #[default]
    Text,
    Screen,
    Hex,
}

/// Which lines are wanted, and how.
pub(super) struct Wanted {
    pub(super) selection: Selection,
    pub(super) cursor: Option<Cursor>,
    /// The lines from `cursor` on, as far as they fit. Otherwise the head and the tail of all are wanted.
    pub(super) is_page: bool,
    pub(super) timestamps: bool,
    pub(super) budget: usize,
}

impl Wanted {
    pub(super) fn excerpt(&self) -> Excerpt {
        if self.selection.tail.is_some() { Excerpt::tail(self.budget) } else { Excerpt::new(self.budget) }
    }

    pub(super) fn dated(&self, line: Line, time: Option<Timestamp>) -> Line {
        match time.filter(|_| self.timestamps) {
            Some(time) => Line { text: format!("{time:.3} {}", line.text), ..line },
            None => line,
        }
    }
}
