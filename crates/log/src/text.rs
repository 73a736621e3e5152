//! Making any text safe for a log line.

use std::sync::{Arc, Mutex, PoisonError};

use boardhand_console::Secrets;

const MAX_LINE_CHARS: usize = 2000;

static SECRETS: Mutex<Vec<Arc<Mutex<Secrets>>>> = Mutex::new(Vec::new());

/// Masks these secrets in every later line, including those that are added to them later.
/// Nothing may be logged while they are locked.
pub fn mask_with(secrets: Arc<Mutex<Secrets>>) {
    SECRETS.lock().unwrap_or_else(PoisonError::into_inner).push(secrets);
}

/// `text` with its secrets masked, cut to 2,000 characters. Control characters are escaped, so
/// nothing in it can start another line, drive a terminal or reverse the direction of writing.
pub fn safe_line(text: &str) -> String {
    let mut text = text.to_owned();
    for secrets in SECRETS.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        let secrets = secrets.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let secrets = secrets.also_escaped();
        secrets.mask_excerpt(&mut text);
        // Quoted text may be an unfinished line, which ends in half a secret.
        let mut parts = Vec::from_iter(text.split('"').map(str::to_owned));
        parts.iter_mut().for_each(|part| secrets.mask_excerpt(part));
        text = parts.join("\"");
    }
    let mut line = String::with_capacity(text.len());
    for char in text.chars().take(MAX_LINE_CHARS) {
        if char.is_control() || matches!(char, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            line.extend(char.escape_default());
        } else {
            line.push(char);
        }
    }
    line + text.chars().nth(MAX_LINE_CHARS).map_or("", |_| "...")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_starts_a_line_or_drives_a_terminal() {
        assert_eq!(safe_line("a\r\nb\x1b[2J\u{9b}\u{202e}温"), r"a\r\nb\u{1b}[2J\u{9b}\u{202e}温");
    }

    #[test]
    fn a_secret_is_masked_however_it_is_quoted_or_cut() {
        let (secret, secrets) = ("qu\"o\\té-42", Arc::<Mutex<Secrets>>::default());
        mask_with(secrets.clone());
        secrets.lock().unwrap().add(secret);
        secrets.lock().unwrap().add("tr0ub4dor");
        assert_eq!(safe_line(r#"rests at "$ tr0ub4", and"#), r#"rests at "$ ******", and"#);
        let at_the_limit = " ".repeat(MAX_LINE_CHARS - 5) + secret;
        let twice = format!("{:?}", format!("{secret:?}"));
        let bytes = secret.as_bytes().escape_ascii().to_string();
        for text in [secret.into(), format!("{secret:?}"), twice, bytes, "qu\"o\\...".into(), at_the_limit] {
            let line = safe_line(&text);
            assert!(line.contains("*****") && !line.contains("qu") && !line.contains("42"), "{line}");
        }
    }
}
