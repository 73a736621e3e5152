//! Quoting a value for its place in a POSIX shell's command.

use std::sync::LazyLock;

use regex::Regex;

/// After these the quoting follows other rules, or the text is read a second time as code.
static UNKNOWN_GROUND: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r#"`|<<|\(\(|\[\[|\$[\['"]|\$\{[^}]*(?:$|['"\\$])|\b(?:eval|case|trap|let|alias|ssh|watch)\s|(?:sh|su)\b[^;&|]*\s-\w*c\b"#;
    Regex::new(forms).expect("valid")
});

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Brackets,
    SingleQuotes,
    DoubleQuotes,
    Comment,
}

/// `text` as it is written after `before` to stand for itself. `None` if that is not certain.
pub(super) fn quote(text: &str, before: &str) -> Option<String> {
    if UNKNOWN_GROUND.is_match(before) || before.ends_with('$') {
        return None;
    }
    let word = format!("'{}'", text.replace('\'', r"'\''"));
    match place_after(before)? {
        Within::Brackets => Some(word),
        Within::SingleQuotes => Some(format!("'{word}'")),
        Within::DoubleQuotes => Some(format!("\"{word}\"")),
        Within::Comment => None,
    }
}

/// `None` right after a backslash.
fn place_after(command: &str) -> Option<Within> {
    let (mut open, mut chars, mut previous) = (Vec::new(), command.chars(), ' ');
    while let Some(char) = chars.next() {
        match (open.last().copied().unwrap_or(Within::Brackets), char) {
            (Within::SingleQuotes, '\'') | (Within::DoubleQuotes, '"') | (Within::Comment, '\n') => _ = open.pop(),
            (Within::SingleQuotes | Within::Comment, _) => {}
            (_, '\\') => _ = chars.next()?,
            (Within::DoubleQuotes, '(') if previous == '$' => open.push(Within::Brackets),
            (Within::DoubleQuotes, _) => {}
            (_, '(') => open.push(Within::Brackets),
            (_, ')') => _ = open.pop(),
            (_, '\'') => open.push(Within::SingleQuotes),
            (_, '"') => open.push(Within::DoubleQuotes),
            (_, '#') if previous.is_whitespace() || ";&|()".contains(previous) => open.push(Within::Comment),
            _ => {}
        }
        previous = char;
    }
    Some(open.pop().unwrap_or(Within::Brackets))
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_real_shell_reads_the_value_back() {
        let value = "a  b'c\"d $(echo no) `echo no` \\ * ; # $HOME\nnext)";
        for (before, after) in [
            ("printf %s ", ""),
            ("printf %s '", "'"),
            ("printf %s \"", "\""),
            ("printf %s \"$(printf %s ", ")\""),
            ("printf %s \"$(printf %s \"", "\")\""),
            (": \"(\" '\"' \\' ${PWD} # it's\n(printf %s ", ")"),
            ("v=", "; printf %s \"$v\""),
        ] {
            let command = format!("{before}{}{after}", quote(value, before).unwrap());
            let printed = Command::new("sh").args(["-c", &command]).output().unwrap().stdout;
            assert_eq!(String::from_utf8(printed).unwrap(), value, "{command}");
        }
    }

    #[test]
    fn where_quotes_do_not_hold_nothing_is_written() {
        for before in
            ["cat <<E\n", "echo `echo ", "eval echo ", "sh -c 'echo ", "echo $(( ", "echo ${a:-", "a \\", ": # ", "$"]
        {
            assert_eq!(quote("a;b", before), None, "{before}");
        }
    }
}
