//! A script's or a program's arguments, from one line to words. Nothing is expanded, and no sign is an operator.

/// A batch file pastes its arguments into its own lines, where cmd.exe acts on these.
const BATCH_SIGNS: &str = "\"&|<>^%!";

/// For a shell script, quotes and backslashes group as in `sh`. For a batch file only double quotes
/// do, so that a Windows path needs no care.
pub(crate) fn split(line: &str, is_batch: bool) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = line.chars().peekable();
    while let Some(char) = chars.next() {
        match (quote, char) {
            (None, _) if char.is_ascii_whitespace() => words.extend(word.take()),
            (None, '"' | '\'') if char == '"' || !is_batch => {
                word.get_or_insert_default();
                quote = Some(char);
            }
            (Some(open), _) if open == char => quote = None,
            (None | Some('"'), '\\') if !is_batch => {
                let escaped = chars.next_if(|next| quote.is_none() || "\"\\$`".contains(*next));
                word.get_or_insert_default().push(escaped.unwrap_or(char));
            }
            _ => word.get_or_insert_default().push(char),
        }
    }
    words.extend(word);
    let is_refused = |char: &char| *char == '\0' || (is_batch && (BATCH_SIGNS.contains(*char) || char.is_control()));
    match (quote, words.iter().flat_map(|word| word.chars()).find(is_refused)) {
        (Some(quote), _) => Err(format!("`arguments` has a {quote} that is not closed")),
        (_, Some(char)) => Err(format!("`arguments` has {char:?}, which cannot be passed to this script as text")),
        _ => Ok(words),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_and_nothing_else_acts() {
        let words = split(r#" a;b $(c) 'd "e' "f\"\g" h\ i '' #j *"#, false).unwrap();
        assert_eq!(words, ["a;b", "$(c)", "d \"e", "f\"\\g", "h i", "", "#j", "*"]);
        assert!(split("it's", false).is_err());
    }

    #[test]
    fn a_batch_file_gets_paths_and_no_operators() {
        assert_eq!(split(r#"C:\a\b "D:\x y\" it's a;b"#, true).unwrap(), [r"C:\a\b", r"D:\x y\", "it's", "a;b"]);
        for line in ["a&calc", "\"a|b\"", "%PATH%", "a>b", "\"a\nb\"", "!x!"] {
            assert!(split(line, true).is_err(), "{line}");
        }
    }
}
