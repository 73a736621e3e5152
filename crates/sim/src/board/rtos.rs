//! The line editors of three RTOS shells, which differ in what they do with a line that does not fit.

use super::cli::{Cli, CliFlavour};
use crate::terminal::{BACKSPACE, CTRL_C, CTRL_U, DELETE, Terminal};

const COLUMNS: usize = 80;
/// The width of Zephyr's prompt, without its colours.
const ZEPHYR_PROMPT: usize = 8;

impl Cli {
    /// Reads a line, after the prompt.
    pub(super) async fn read_rtos_line(&self, terminal: &mut Terminal<'_>) -> Vec<u8> {
        use CliFlavour::{Msh, Nsh, Zephyr};
        let mut line = Vec::new();
        loop {
            let key = terminal.key().await;
            let is_row_full =
                |line: &[u8]| self.flavour == Zephyr && (ZEPHYR_PROMPT + line.len()).is_multiple_of(COLUMNS);
            let mut has_ended = matches!(key, b'\r' | b'\n');
            let echo = match (key, self.flavour) {
                _ if has_ended && is_row_full(&line) => Vec::new(),
                _ if has_ended => b"\r\n".to_vec(),
                (BACKSPACE | DELETE, _) => b"\x08 \x08".repeat(usize::from(line.pop().is_some())),
                (CTRL_C, Zephyr) => {
                    line.clear();
                    has_ended = true;
                    b"\r\n".to_vec()
                }
                (CTRL_U, Zephyr) => {
                    let length = std::mem::take(&mut line).len();
                    if length == 0 { Vec::new() } else { format!("\x1b[{length}D\x1b[J").into_bytes() }
                }
                (0, _) | (..b' ' | 0x80.., Nsh | Zephyr) => Vec::new(),
                (_, Zephyr) if line.len() + 1 == self.line_buffer => Vec::new(),
                _ => {
                    line.push(key);
                    has_ended = self.flavour == Nsh && line.len() + 1 == self.line_buffer;
                    if self.flavour == Msh && line.len() == self.line_buffer {
                        line.clear();
                    }
                    if is_row_full(&line) { vec![key, b'\r', b'\n'] } else { vec![key] }
                }
            };
            if self.has_echo {
                terminal.line.write(&echo).await;
            }
            if has_ended {
                return line;
            }
        }
    }
}
