//! The bootloaders' command language. Commands are parsed one at a time, because each may change
//! what the next expands to.

use std::collections::BTreeMap;
use std::iter::{Peekable, from_fn};
use std::str::Chars;

/// When the next command runs.
#[derive(Clone, Copy)]
pub enum Then {
    Always,
    OnSuccess,
    OnFailure,
}

impl Then {
    pub fn is_due(self, success: bool) -> bool {
        match self {
            Then::Always => true,
            Then::OnSuccess => success,
            Then::OnFailure => !success,
        }
    }
}

pub struct Parser<'a> {
    rest: Peekable<Chars<'a>>,
    /// Without hush, `$?`, `$name`, `&&`, `||`, `#` and double quotes are ordinary text.
    hush: bool,
}

pub struct OpenQuote;

impl Parser<'_> {
    pub fn new(line: &str, hush: bool) -> Parser<'_> {
        Parser { rest: line.chars().peekable(), hush }
    }

    pub fn is_done(&mut self) -> bool {
        self.rest.peek().is_none()
    }

    pub fn command(&mut self, env: &BTreeMap<String, String>, status: u8) -> Result<(Vec<String>, Then), OpenQuote> {
        let mut words = Vec::new();
        let mut word: Option<String> = None;
        let mut quote = None;
        let mut then = Then::Always;
        while let Some(c) = self.rest.next() {
            match (c, quote) {
                _ if quote == Some(c) => quote = None,
                (_, Some('\'')) => word.get_or_insert_default().push(c),
                ('\\', _) => word.get_or_insert_default().extend(self.rest.next()),
                ('$', _) => word.get_or_insert_default().push_str(&self.expansion(env, status)),
                (_, Some(_)) => word.get_or_insert_default().push(c),
                ('\'' | '"', _) if self.hush || c == '\'' => {
                    quote = Some(c);
                    word.get_or_insert_default();
                }
                (' ', _) => words.extend(word.take()),
                (';', _) => break,
                ('&' | '|', _) if self.hush && self.rest.next_if_eq(&c).is_some() => {
                    then = if c == '&' { Then::OnSuccess } else { Then::OnFailure };
                    break;
                }
                ('#', _) if self.hush && word.is_none() => self.rest.by_ref().for_each(drop),
                _ => word.get_or_insert_default().push(c),
            }
        }
        words.extend(word);
        if self.hush && quote.is_some() { Err(OpenQuote) } else { Ok((words, then)) }
    }

    fn expansion(&mut self, env: &BTreeMap<String, String>, status: u8) -> String {
        let in_name = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
        let name: String = if self.rest.next_if_eq(&'{').is_some() {
            self.rest.by_ref().take_while(|&c| c != '}').collect()
        } else if self.hush && self.rest.next_if_eq(&'?').is_some() {
            return status.to_string();
        } else if self.hush && self.rest.peek().is_some_and(in_name) {
            from_fn(|| self.rest.next_if(in_name)).collect()
        } else {
            return "$".into();
        };
        env.get(&name).cloned().unwrap_or_default()
    }
}

pub fn has_open_quote(line: &str) -> bool {
    let mut parser = Parser::new(line, true);
    while !parser.is_done() {
        if parser.command(&BTreeMap::new(), 0).is_err() {
            return true;
        }
    }
    false
}
