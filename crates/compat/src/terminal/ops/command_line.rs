//! Telling a whole command from the start of one, and from keys meant for a line editor.

use std::path::Path;

use boardhand_lab::is_posix_shell;

/// The shells that a command can be run in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ShellKind {
    Posix,
    PowerShell,
    Cmd,
}

impl ShellKind {
    pub(super) fn of(program: &str) -> Option<Self> {
        match Path::new(program).file_stem()?.to_str()?.to_ascii_lowercase().as_str() {
            "pwsh" | "powershell" => Some(Self::PowerShell),
            "cmd" => Some(Self::Cmd),
            _ => is_posix_shell(program).then_some(Self::Posix),
        }
    }
}

/// The command, if `input` is one line and Enter, after which no shell would ask for more. In doubt it is not.
pub(super) fn whole_command(input: &str) -> Option<&str> {
    let line = input.strip_suffix('\r').filter(|line| !line.trim().is_empty() && !line.contains(char::is_control))?;
    let code = unquoted(line)?;
    let code = code.trim();
    let words: Vec<_> = code.split([' ', ';', '&', '|', '(', ')']).collect();
    let count = |wanted: &[&str]| words.iter().filter(|word| wanted.contains(word)).count();
    let blocks: [(&[&str], _); 3] =
        [(&["if"], "fi"), (&["for", "while", "until", "select"], "done"), (&["case"], "esac")];
    let is_open = blocks.iter().any(|(openers, closer)| count(openers) > count(&[closer]))
        || [('(', ')'), ('{', '}')]
            .iter()
            .any(|&(left, right)| code.matches(left).count() > code.matches(right).count())
        || (count(&["function"]) > 0 && !code.ends_with('}'))
        || code.matches("[[").count() > code.matches("]]").count()
        || code.contains("<<")
        || ["|", "&&", "()", "^", ","].iter().any(|end| code.ends_with(end));
    // These work on the shell's history, which only its line editor has.
    let recalls = code.starts_with('^') || code.split('!').skip(1).any(|rest| !rest.starts_with([' ', '=']));
    (!is_open && !recalls).then_some(line)
}

/// `line` with `_` for whatever is quoted, and without its comment. `None` if a quote stays open.
fn unquoted(line: &str) -> Option<String> {
    let (mut code, mut quote, mut chars) = (String::new(), None, line.chars());
    while let Some(char) = chars.next() {
        match (quote, char) {
            (Some(open), _) if open == char => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => code.push(chars.next().map(|_| '_')?),
            (Some(_), _) => {}
            (None, '\'' | '"' | '`') => {
                quote = Some(char);
                code.push('_');
            }
            (None, '#') if code.is_empty() || code.ends_with(' ') => break,
            (None, _) => code.push(char),
        }
    }
    quote.is_none().then_some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_surely_whole_is_a_command() {
        let whole = [
            "ls -l",
            r#"echo "it's" 'a "b' \" # don't"#,
            "for i in 1 2; do echo $i; done",
            "f() { echo 'if'; }; sleep 9 &",
            "[ ! -e x ] && [ a != b ]",
            "case a in a) ls;; esac",
            r"dir C:\Users",
        ];
        for line in whole {
            assert_eq!(whole_command(&format!("{line}\r")), Some(line));
        }
        let open = "echo 'a|echo \"a|ls \\|a &&|for i in 1; do|if true; then|f() {|f()|function f|cat <<E|x=$(|!!|sudo !$|^a^b";
        for line in open.split('|').chain(["ls |", "ls | # more", "ls\t", "a\rb", " ", "\x1b[A"]) {
            assert_eq!(whole_command(&format!("{line}\r")), None, "{line}");
        }
        assert_eq!(whole_command("ls"), None);
    }
}
