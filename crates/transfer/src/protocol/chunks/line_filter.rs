//! Taking our lines out of a console's bytes, also where a kernel line has landed inside one.

const MAX_LINE: usize = 16 * 1024;
/// Foreign text with no stamp is noticed only at its first blank, so this many bytes before that are given
/// back.
const FIRST_WORD: usize = 16;

#[derive(Default)]
pub struct LineFilter {
    /// One of our lines so far, with its `#`.
    line: Vec<u8>,
    /// Other text has begun, and lasts until a newline.
    is_in_text: bool,
}

impl LineFilter {
    /// The lines that `bytes` complete, without their `#`.
    pub fn filter(&mut self, bytes: &[u8], text: &mut Vec<u8>) -> Vec<String> {
        let mut lines = Vec::new();
        for &byte in bytes {
            let is_ours = !self.is_in_text && !self.line.is_empty();
            match byte {
                b'#' if !self.is_in_text => self.line = vec![byte],
                b'\n' if is_ours => lines.push(self.line.drain(..).skip(1).map(char::from).collect()),
                b'\r' if is_ours => {}
                _ if is_ours && (byte.is_ascii_alphanumeric() || br"+/=:.\".contains(&byte)) => {
                    self.line.extend((self.line.len() < MAX_LINE).then_some(byte));
                }
                _ => {
                    if is_ours && byte == b' ' {
                        text.extend(self.line.drain(self.line.len().saturating_sub(FIRST_WORD)..));
                    }
                    text.push(byte);
                    self.is_in_text = byte != b'\n';
                }
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_line_is_lifted_from_any_byte_of_ours() {
        let (ours, kernel) = ("#1:96:QUJD\r\n", "[   12.000500] usb 1-1: #2 is new\r\n");
        for at in 0..ours.len() {
            let (bytes, mut text) = ([&ours[..at], kernel, &ours[at..], "# "].concat(), Vec::new());
            assert_eq!(LineFilter::default().filter(bytes.as_bytes(), &mut text), ["1:96:QUJD"]);
            assert_eq!(String::from_utf8_lossy(&text), format!("{kernel}# "));
        }
    }
}
