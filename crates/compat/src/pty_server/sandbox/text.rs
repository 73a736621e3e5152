//! A text file's content apart from its form: its byte order mark, encoding and line ending.

use boardhand_api::{Code, Error};
use boardhand_lab::{files, limits};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

pub(super) struct TextFile {
    /// With its own line endings, and no byte order mark.
    pub(super) content: String,
    /// The encoding that the byte order mark names, if there is one.
    marked: Option<&'static Encoding>,
    /// Whether most lines end in CRLF.
    is_crlf: bool,
}

impl TextFile {
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let (content, marked) = files::decode(bytes)?;
        let is_crlf = 2 * content.matches("\r\n").count() > content.matches('\n').count();
        Ok(Self { content, marked, is_crlf })
    }

    pub(super) fn line_ending(&self) -> &'static str {
        if self.is_crlf { "\r\n" } else { "\n" }
    }

    /// `content` with this file's mark and encoding.
    pub(super) fn encode(&self, content: &str) -> Vec<u8> {
        let marked = || format!("\u{feff}{}", content.trim_start_matches('\u{feff}'));
        match self.marked {
            None => content.into(),
            Some(encoding) if encoding == UTF_16LE => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(encoding) if encoding == UTF_16BE => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some(_) => marked().into(),
        }
    }

    /// A whole new `content` in this file's form.
    pub(super) fn rewritten(&self, content: &str) -> Vec<u8> {
        if self.is_crlf { self.encode(&crlf(content)) } else { self.encode(content) }
    }

    pub(super) fn replace(&self, replacements: &[(String, String)]) -> Result<String, Error> {
        if replacements.is_empty() || replacements.iter().any(|(old, _)| old.is_empty()) {
            return Err(Error::invalid("`replacements` needs at least one entry, and no `oldText` may be empty"));
        }
        limits::check("the number of replacements", replacements.len() as u64, 1000)?;
        let mut content = self.content.clone();
        for (number, (old, new)) in (1..).zip(replacements) {
            // Models write LF, whatever the file has.
            let mut forms = [(old.clone(), new.clone()), (crlf(old), crlf(new))];
            if self.is_crlf {
                forms.reverse();
            }
            let found = forms.into_iter().find(|(old, _)| content.contains(old));
            let (old, new) = found.ok_or_else(|| mismatch(format!("oldText not found, in replacement {number}")))?;
            let growth = content.matches(&old).count() as u64 * new.len().saturating_sub(old.len()) as u64;
            limits::check("the edited file's size in bytes", content.len() as u64 + growth, limits::FILE_BYTES as u64)?;
            content = content.replace(&old, &new);
        }
        Ok(content)
    }
}

fn crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// The error for an edit that does not fit the file, which is left as it was.
pub(super) fn mismatch(message: String) -> Error {
    Error::new(Code::NotFound, message).with_hint("The file is unchanged. Read it again, and correct the edit.")
}
