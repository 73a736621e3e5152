//! As much of Python's syntax as it takes to find a script's statements. Where that is unclear, the text
//! stays as it is.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

/// What makes a simple statement no expression.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "assert|break|continue|del|for|from|global|import|nonlocal|pass|raise|return|yield";
    let first = "async|class|def|elif|else|except|finally|if|try|while|with";
    regex(&format!(r"\b({anywhere})\b|^(@|({first})\b)|(^|[^=!<>])=([^=]|$)|<<=|>>="))
});
static LATER_CLAUSE: LazyLock<Regex> = LazyLock::new(|| regex(r"^(elif|else|except|finally)\b"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("valid")
}

/// `text` as a string literal of printable ASCII.
pub fn python_literal(text: &str) -> String {
    format!("'{}'", String::from_iter(text.chars().map(escape)))
}

fn escape(char: char) -> String {
    match char {
        '\n' | '\t' | '\\' | '\'' => char.escape_default().collect(),
        ' '..='~' => char.into(),
        ..='\u{ffff}' => format!("\\u{:04x}", u32::from(char)),
        _ => format!("\\U{:08x}", u32::from(char)),
    }
}

/// Cuts `text` into pieces whose literals hold at most `most` characters. A word stays whole where it can,
/// so that a secret is still masked in the echo.
pub(super) fn pieces(mut text: &str, most: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let mut length = 0;
        let cut = text.find(|char| {
            length += escape(char).len();
            length > most
        });
        let end = cut.map_or(text.len(), |cut| text[..cut].rfind([' ', '\n']).map_or(cut, |blank| blank + 1));
        pieces.push(&text[..end]);
        text = &text[end..];
    }
    pieces
}

/// Without the indentation that all its statements share. The lines of a string keep theirs.
pub(super) fn dedent(text: &str) -> String {
    let lines = logical_lines(text);
    let indent = lines.first().map_or("", |first| &text[first.start..first.code.start]);
    if !lines.iter().all(|line| text[line.start..].starts_with(indent)) {
        return text.into();
    }
    let mut text = text.to_owned();
    lines.iter().rev().for_each(|line| text.replace_range(line.start..line.start + indent.len(), ""));
    text
}

/// Every statement keeps its line number.
pub(super) fn without_comments(text: &str) -> String {
    let (mut code, mut end) = (String::new(), 0);
    for line in logical_lines(text) {
        code.extend(text[end..line.start].matches('\n'));
        code += &text[line.start..line.code.end];
        end = line.code.end;
    }
    if code.is_empty() { text.into() } else { code + "\n" }
}

/// Where the last statement is, if it is an expression in no block.
pub(super) fn last_expression(text: &str) -> Option<Range<usize>> {
    let line = logical_lines(text).pop().filter(|line| line.is_outermost() && !line.outline.contains(':'))?;
    let last = line.outline.rsplit(';').next()?.trim_start();
    (!last.is_empty() && !STATEMENT.is_match(last)).then(|| line.code.end - last.len()..line.code.end)
}

/// Cuts `text` between statements that are in no block, into parts of at least `least` bytes but for the last.
pub(super) fn parts(text: &str, least: usize) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for pair in logical_lines(text).windows(2) {
        let (before, line) = (&pair[0], &pair[1]);
        let is_first = line.is_outermost() && !LATER_CLAUSE.is_match(&line.outline) && !before.outline.starts_with('@');
        if is_first && line.start - start >= least {
            parts.push(&text[start..line.start]);
            start = line.start;
        }
    }
    parts.push(&text[start..]);
    parts
}

struct LogicalLine {
    start: usize,
    /// Without its indentation and its comment.
    code: Range<usize>,
    outline: String,
}

impl LogicalLine {
    fn is_outermost(&self) -> bool {
        self.code.start == self.start
    }
}

/// Those that hold code. There are none if a quote or bracket is open.
fn logical_lines(text: &str) -> Vec<LogicalLine> {
    let (mut lines, mut start) = (Vec::new(), 0);
    for line in outline(text).unwrap_or_default().split('\n') {
        let (outline, code_start) = (line.trim().to_owned(), start + line.len() - line.trim_start().len());
        if !outline.is_empty() {
            lines.push(LogicalLine { start, code: code_start..code_start + outline.len(), outline });
        }
        start += line.len() + 1;
    }
    lines
}

/// `text` byte for byte, but with blanks for its comments, and `~` for its strings and all in brackets.
fn outline(text: &str) -> Option<String> {
    let (mut outline, mut depth) = (String::new(), 0_usize);
    while let rest @ [first, ..] = &text.as_bytes()[outline.len()..] {
        let (shown, length) = match first {
            b'#' => (' ', rest.iter().take_while(|byte| **byte != b'\n').count()),
            b'\'' | b'"' => ('~', string_length(rest)?),
            b'\\' => ('~', rest.len().min(2)),
            b'(' | b'[' | b'{' => {
                depth += 1;
                ('~', 1)
            }
            b')' | b']' | b'}' => {
                depth = depth.checked_sub(1)?;
                ('~', 1)
            }
            0x80.. => ('_', 1),
            _ => (char::from(*first), 1),
        };
        outline.extend(std::iter::repeat_n(if depth > 0 { '~' } else { shown }, length));
    }
    (depth == 0).then_some(outline)
}

/// The length of the string that `text` starts with, if it ends.
fn string_length(text: &[u8]) -> Option<usize> {
    let quote = &text[..if text.starts_with(&[text[0]; 3]) { 3 } else { 1 }];
    let mut at = quote.len();
    while !text.get(at..)?.starts_with(quote) {
        at += match text.get(at)? {
            b'\\' => 2,
            b'\n' if quote.len() == 1 => return None,
            _ => 1,
        };
    }
    Some(at + quote.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_expression_in_no_block_is_shown() {
        let last = |text: &'static str| last_expression(text).map(|range| &text[range]);
        for (text, expression) in [
            ("x = 1\nx == 1  # a = b\n\n# end", "x == 1"),
            ("x = 1; f(a=1,\n  b={1: '°'})", "f(a=1,\n  b={1: '°'})"),
            ("if x:\n  y\n温 if x <= 1 else '''\nimport a'''", "温 if x <= 1 else '''\nimport a'''"),
        ] {
            assert_eq!(last(text), Some(expression));
        }
        for text in ["x >>= 1", "x: int", "if x:\n  y", "if x: a; b", "x = \\\n1", "del x", "f(\nx", "'a\nb'", "x;", ""]
        {
            assert_eq!(last(text), None, "{text}");
        }
    }

    #[test]
    fn shared_indentation_goes_but_not_from_strings() {
        assert_eq!(dedent("\n# a\n\tif x:\n\t\ts = '''\n\tb'''\n \n\ty"), "\n# a\nif x:\n\ts = '''\n\tb'''\n \ny");
        assert_eq!(dedent("  x\ny"), "  x\ny");
    }

    #[test]
    fn comments_go_and_their_lines_stay() {
        assert_eq!(without_comments("# a\nif x:  # b\n  # c\n  y = '#'\n# d"), "\nif x:\n\n  y = '#'\n");
    }

    #[test]
    fn a_part_holds_whole_statements() {
        let whole =
            ["@a\n@b\ndef f():\n  x\n\n  y\n", "try: x\nexcept E: y\nelse: z\n", "s = '''\nx'''\n", "elsewhere"];
        assert_eq!(parts(&whole.concat(), 1), whole);
    }

    #[test]
    fn pieces_are_short_ascii_and_keep_words_whole() {
        let literals = Vec::from_iter(pieces("ab 'secret'\n°😀\\", 12).into_iter().map(python_literal));
        assert_eq!(literals, ["'ab '", r"'\'secret\'\n'", r"'\u00b0'", r"'\U0001f600\\'"]);
    }
}
