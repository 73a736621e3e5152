//! The values that `${{name}}` stands for, and how one stays text where it is put.

mod shell;

use std::{collections::BTreeMap, sync::LazyLock};

use boardhand_api::{Code, Error};
use regex::Regex;

/// A further `$` before it makes it plain text.
const OPENING: &str = "${{";
pub(crate) const SECRET_PREFIX: &str = "secret.";
/// The runner sets these.
pub(crate) const BUILT_IN: [&str; 3] = ["board", "round", "session"];

static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\s*((?:secret\.)?[A-Za-z_]\w*)\s*\}\}").expect("valid"));

#[derive(Clone, Default)]
pub(crate) struct Values(BTreeMap<String, Value>);

#[derive(Clone)]
struct Value {
    text: String,
    /// A board has chosen it, and not the user.
    is_captured: bool,
}

/// How the text around a value is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Usage {
    /// As it is.
    Text,
    Pattern,
    PosixCommand,
    /// By something whose quoting is not known: another console's command, an expression or a target.
    Code,
    /// As raw input, which may be a command too.
    Input,
    /// As a path on this machine.
    LocalPath,
}

enum Part<'a> {
    Text(&'a str),
    Name(&'a str),
}

fn parts(mut template: &str) -> Result<Vec<Part<'_>>, Error> {
    let mut parts = Vec::new();
    while let Some((before, after)) = template.split_once(OPENING) {
        if let Some(before) = before.strip_suffix('$') {
            parts.extend([Part::Text(before), Part::Text(OPENING)]);
            template = after;
            continue;
        }
        let (whole, [name]) = NAME.captures(after).map(|found| found.extract()).ok_or_else(|| {
            Error::invalid("`${{` is not followed by a name and `}}`")
                .with_hint("Write $${{ for those signs themselves.")
        })?;
        parts.extend([Part::Text(before), Part::Name(name)]);
        template = &after[whole.len()..];
    }
    parts.push(Part::Text(template));
    Ok(parts)
}

/// The names that `template` uses.
pub(crate) fn names(template: &str) -> Result<Vec<&str>, Error> {
    Ok(parts(template)?
        .into_iter()
        .filter_map(|part| if let Part::Name(name) = part { Some(name) } else { None })
        .collect())
}

pub(crate) fn is_name(name: &str) -> bool {
    !name.contains('.') && names(&placeholder(name)).is_ok_and(|names| names == [name])
}

pub(crate) fn placeholder(name: &str) -> String {
    format!("{OPENING}{name}}}}}")
}

/// The template that stands for `text` itself.
pub(crate) fn escape(text: &str) -> String {
    text.replace(OPENING, &format!("${OPENING}"))
}

/// Whether it is one word with no meaning of its own at any console.
fn is_plain(text: &str) -> bool {
    !text.is_empty() && !text.starts_with('=') && text.chars().all(|it| it.is_alphanumeric() || "_.:/+=-".contains(it))
}

impl Values {
    pub(crate) fn set(&mut self, name: &str, text: impl Into<String>) {
        self.0.insert(name.into(), Value { text: text.into(), is_captured: false });
    }

    pub(crate) fn capture(&mut self, name: &str, text: &str) {
        self.0.insert(name.into(), Value { text: text.into(), is_captured: true });
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn is_empty(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value.text.is_empty())
    }

    pub(crate) fn is_captured(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value.is_captured)
    }

    /// Whether filling `template` into a command depends on what reads that.
    pub(crate) fn needs_quoting(&self, template: &str) -> bool {
        names(template).into_iter().flatten().filter_map(|name| self.0.get(name)).any(|value| !is_plain(&value.text))
    }

    pub(crate) fn fill(&self, template: &str, usage: Usage) -> Result<String, Error> {
        // A value leaves the quoting around it as it was, so a word in its place is enough to follow that.
        let (mut filled, mut outline) = (String::new(), String::new());
        for part in parts(template)? {
            match part {
                Part::Text(text) => [&mut filled, &mut outline].into_iter().for_each(|it| *it += text),
                Part::Name(name) => {
                    filled += &self.spell(name, usage, &outline)?;
                    outline += "x";
                }
            }
        }
        Ok(filled)
    }

    /// `template` for a message, with its values unless a secret is among them.
    pub(crate) fn shown(&self, template: &str) -> String {
        let has_secret = names(template).into_iter().flatten().any(|name| name.starts_with(SECRET_PREFIX));
        self.fill(template, Usage::Text).ok().filter(|_| !has_secret).unwrap_or_else(|| template.into())
    }

    /// The value of `name`, as it must be written after `before`.
    fn spell(&self, name: &str, usage: Usage, before: &str) -> Result<String, Error> {
        let missing = || Error::new(Code::NotFound, format!("`{name}` has no value, since no step has captured one"));
        let Value { text, is_captured } = self.0.get(name).ok_or_else(|| missing().with_hint(""))?;
        let spelled = match usage {
            Usage::Text => Some(text.clone()),
            Usage::Pattern => Some(format!("(?:{})", regex::escape(text))),
            _ if text.contains(char::is_control) && usage != Usage::PosixCommand => None,
            Usage::PosixCommand if !is_plain(text) => shell::quote(text, before),
            Usage::Input if text.split(' ').all(is_plain) => Some(text.clone()),
            Usage::LocalPath if *is_captured && (text.contains(['/', ':']) || text.trim_matches('.').is_empty()) => {
                None
            }
            _ => (!is_captured || is_plain(text)).then(|| text.clone()),
        };
        spelled.ok_or_else(|| {
            let shown =
                if name.starts_with(SECRET_PREFIX) { String::new() } else { format!(", {:?},", format!("{text:.80}")) };
            Error::invalid(format!(
                "the value of `{name}`{shown} would not stay text in this place, so nothing was sent"
            ))
            .with_hint(
                "Capture less, such as (?<name>\\w+); or in a POSIX shell, assign it first: v=${{name}}; ... \"$v\"",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(template: &str, value: &str, usage: Usage) -> Option<String> {
        let mut values = Values::default();
        values.capture("v", value);
        values.fill(template, usage).ok()
    }

    #[test]
    fn a_value_is_put_in_once_and_an_escape_is_text() {
        assert_eq!(filled("a ${{ v }} $${{v}} ${v}", "${{v}}", Usage::Text).unwrap(), "a ${{v}} ${{v}} ${v}");
        for text in ["${{v}}", "$${{", "$$${{a}} ${{"] {
            assert_eq!(filled(&escape(text), "", Usage::Text).unwrap(), text);
        }
        assert!(names("${{a b}}").is_err() && names("${{a").is_err());
    }

    #[test]
    fn a_captured_value_cannot_act() {
        assert_eq!(filled("^${{v}}+$", "1.5|x", Usage::Pattern).unwrap(), r"^(?:1\.5\|x)+$");
        assert_eq!(filled("set ${{v}}", "-21.5", Usage::Code).unwrap(), "set -21.5");
        assert_eq!(filled("${{v}}", "Living Room", Usage::Input).unwrap(), "Living Room");
        for (value, usage) in [
            ("1; reset", Usage::Code),
            ("a b", Usage::Code),
            ("", Usage::Code),
            ("%PATH%", Usage::Code),
            ("y\rreboot", Usage::Input),
            ("$(reboot)", Usage::Input),
            ("..", Usage::LocalPath),
            ("a/b", Usage::LocalPath),
            (r"a\b", Usage::LocalPath),
        ] {
            assert_eq!(filled("x ${{v}}", value, usage), None, "{value}");
        }
    }
}
