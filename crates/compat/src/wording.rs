//! The wording for a set that has no tools with which to follow the lab's hints.

use boardhand_api::{Hint, Note, Reader};

/// Passes on only the hints and notes that call for no tool.
pub struct WithoutTools;

impl Reader for WithoutTools {
    fn advice(&self, hint: &Hint) -> Option<String> {
        if let Hint::Text(text) = hint { Some(text.clone()) } else { None }
    }

    fn note(&self, note: &Note) -> Option<String> {
        note.hint().is_none().then(|| note.to_string())
    }
}
