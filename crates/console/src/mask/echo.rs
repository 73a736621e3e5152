//! Masking a secret as it comes back, however simple it is.

use super::MASK;

/// Hides one secret's echo: a console that was slow to turn its echo off repeats a password.
pub struct EchoMask {
    /// What has not come back yet.
    expected: Vec<u8>,
    in_kernel_line: bool,
    /// Whether the last character was not in the secret. One such character may be damage on the wire; two mean
    /// other text.
    was_other: bool,
}

impl EchoMask {
    pub fn new(secret: &[u8]) -> Self {
        Self { expected: secret.to_vec(), in_kernel_line: false, was_other: false }
    }

    /// Masks the bytes that arrived next. `false` once the line has ended or other text has come.
    pub fn apply(&mut self, bytes: &mut [u8]) -> bool {
        for byte in bytes {
            if self.in_kernel_line {
                self.in_kernel_line = *byte != b'\n';
            } else if *byte == b'\n' {
                return false;
            } else if *byte == b'[' && self.expected.first() != Some(&b'[') {
                self.in_kernel_line = true;
            } else if let Some(at) = memchr::memchr(*byte, &self.expected) {
                // Not always the next one: the wire may have dropped some.
                self.expected.drain(..=at);
                (*byte, self.was_other) = (MASK, false);
            } else if byte.is_ascii_graphic() && std::mem::replace(&mut self.was_other, true) {
                return false;
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_echo_is_masked() {
        let mut bytes = b"ro[    1.000000] root mounted\r\not\r\nroot login".to_vec();
        assert!(!EchoMask::new(b"root").apply(&mut bytes));
        assert_eq!(bytes, b"**[    1.000000] root mounted\r\n**\r\nroot login");
    }

    #[test]
    fn a_damaged_echo_is_masked_and_other_text_is_not() {
        for (arrived, kept) in [("huXter2", "**X****"), ("got: there", "got: there")] {
            let mut bytes = arrived.as_bytes().to_vec();
            EchoMask::new(b"hunter2").apply(&mut bytes);
            assert_eq!(bytes, kept.as_bytes());
        }
    }
}
