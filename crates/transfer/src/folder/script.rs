//! Scripts that name many files. They reach the board as files, so they may be long and hold any bytes.

use std::fs::File;

use boardhand_session::Failure;

use super::name::Name;
use crate::local;

/// The least that a kernel takes as a program's arguments is 128 KiB.
const MAX_ARGUMENT_BYTES: usize = 32 * 1024;

#[derive(Default)]
pub(super) struct Script(Vec<u8>);

impl Script {
    pub(super) fn line(&mut self, pieces: &[&[u8]]) {
        self.0.extend(pieces.concat());
        self.0.push(b'\n');
    }

    pub(super) fn text(&mut self, text: &str) {
        self.line(&[text.as_bytes()]);
    }

    /// Runs `command` with all of `names` as its last arguments, as few times as they allow.
    pub(super) fn each(&mut self, command: impl AsRef<[u8]>, names: impl IntoIterator<Item = impl AsRef<Name>>) {
        let mut words = Vec::new();
        let mut names = names.into_iter().peekable();
        while let Some(name) = names.next() {
            words.push(b' ');
            words.extend(name.as_ref().word());
            if words.len() > MAX_ARGUMENT_BYTES || names.peek().is_none() {
                self.line(&[command.as_ref(), &words]);
                words.clear();
            }
        }
    }

    /// In braces, so that none of it runs if it is cut short, and no command reads the rest as its input.
    pub(super) fn bytes(&self) -> Vec<u8> {
        [&b"{ :\n"[..], &self.0, b"} </dev/null\n"].concat()
    }

    pub(super) fn file(&self) -> Result<File, Failure> {
        local::temporary(&self.bytes())
    }
}

impl AsRef<Name> for Name {
    fn as_ref(&self) -> &Name {
        self
    }
}
