//! Telling text from what a UART makes of text at the wrong baud rate.

use boardhand_console::Encoding;

/// Fewer bytes than this say nothing: a board may send as much garbage when it is switched on.
const MIN_BYTES: usize = 8;

/// The share of `bytes`, from 0 to 1, that reads as text. `None` if there are too few to tell.
pub fn text_share(bytes: &[u8], encoding: &'static Encoding) -> Option<f32> {
    let text = encoding.decode_without_bom_handling(bytes).0;
    let is_text = |char: &char| match char {
        '\r' | '\n' | '\t' | '\x08' | '\x1b' => true,
        _ => !char.is_control() && *char != char::REPLACEMENT_CHARACTER,
    };
    (bytes.len() >= MIN_BYTES).then(|| text.chars().filter(is_text).count() as f32 / text.chars().count() as f32)
}
