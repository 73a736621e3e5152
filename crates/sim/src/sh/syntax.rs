//! From one line to its commands.

use std::rc::Rc;

use crate::board::Then;

/// Keeps a line of brackets from overflowing the stack.
const MAX_NESTING: usize = 16;
/// The longer of two that start alike comes first.
const OPERATORS: [&str; 6] = [":-", "-", "+", "%%", "%", "#"];

/// Each command, with when it runs.
pub type List = Vec<(Then, Command)>;
pub type Word = Vec<Part>;

pub struct Command {
    pub kind: Kind,
    pub redirections: Vec<Redirection>,
}

pub enum Kind {
    Simple { assignments: Vec<(String, Word)>, words: Vec<Word> },
    Group(List),
    Subshell(List),
    Function { name: String, body: Rc<Command> },
    For { name: String, words: Vec<Word>, body: List },
    Case { word: Word, arms: Vec<(Word, List)> },
}

pub struct Redirection {
    pub stream: usize,
    /// With `>&`, the target is another stream and no file.
    pub is_copy: bool,
    pub target: Word,
}

pub struct Part {
    pub value: Value,
    pub is_quoted: bool,
}

pub enum Value {
    Text(String),
    Parameter { name: String, operation: Option<(&'static str, Word)> },
    Length(String),
    Output(List),
    Arithmetic(String),
}

/// `None` for a syntax error, and for syntax that this shell lacks.
pub fn parse(line: &str) -> Option<List> {
    let mut parser = Parser { rest: line, nesting: 0 };
    parser.list().filter(|_| parser.rest.is_empty())
}

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
}

impl Parser<'_> {
    fn list(&mut self) -> Option<List> {
        let (mut list, mut when) = (List::new(), Then::Always);
        while !self.is_at_end_of_list() {
            list.push((when, self.nested(Self::command)?));
            when = match () {
                () if self.token("&&") => Then::OnSuccess,
                () if self.token("||") => Then::OnFailure,
                () if !self.rest.starts_with(";;") && self.token(";") => Then::Always,
                () => return Some(list),
            };
        }
        matches!(when, Then::Always).then_some(list)
    }

    fn is_at_end_of_list(&mut self) -> bool {
        self.skip_blanks();
        self.rest.is_empty()
            || [")", ";;"].iter().any(|end| self.rest.starts_with(end))
            || ["}", "done", "esac"].iter().any(|end| self.is_at_keyword(end))
    }

    fn command(&mut self) -> Option<Command> {
        let kind = if self.keyword("{") {
            Kind::Group(self.list().filter(|_| self.keyword("}"))?)
        } else if self.token("(") {
            Kind::Subshell(self.list().filter(|_| self.token(")"))?)
        } else if self.keyword("for") {
            self.for_loop()?
        } else if self.keyword("case") {
            self.case()?
        } else if let Some(name) = self.name_before("()") {
            Kind::Function { name, body: Rc::new(self.nested(Self::command)?) }
        } else {
            return self.simple();
        };
        let mut redirections = Vec::new();
        self.redirections(&mut redirections)?;
        Some(Command { kind, redirections })
    }

    fn simple(&mut self) -> Option<Command> {
        let (mut assignments, mut words, mut redirections) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(name) = self.name_before("=") {
            assignments.push((name, self.parts(ends_word, false)?));
        }
        loop {
            self.redirections(&mut redirections)?;
            match self.word()? {
                word if word.is_empty() => break,
                word => words.push(word),
            }
        }
        // Variables for one command alone are of use only to programs.
        (assignments.is_empty() != words.is_empty())
            .then_some(Command { kind: Kind::Simple { assignments, words }, redirections })
    }

    fn for_loop(&mut self) -> Option<Kind> {
        let (name, mut words) = (self.name_before(" ").filter(|_| self.keyword("in"))?, Vec::new());
        while !self.token(";") {
            words.push(self.word().filter(|word| !word.is_empty())?);
        }
        self.keyword("do").then_some(())?;
        Some(Kind::For { name, words, body: self.list().filter(|_| self.keyword("done"))? })
    }

    fn case(&mut self) -> Option<Kind> {
        let (word, mut arms) = (self.word().filter(|_| self.keyword("in"))?, Vec::new());
        while !self.keyword("esac") {
            arms.push((self.word().filter(|_| self.token(")"))?, self.list()?));
            (self.token(";;") || self.is_at_keyword("esac")).then_some(())?;
        }
        Some(Kind::Case { word, arms })
    }

    fn redirections(&mut self, found: &mut Vec<Redirection>) -> Option<()> {
        while let Some((_, stream)) = [("<", 0), (">", 1), ("1>", 1), ("2>", 2)].iter().find(|it| self.token(it.0)) {
            let is_copy = self.take("&");
            found.push(Redirection { stream: *stream, is_copy, target: self.word().filter(|it| !it.is_empty())? });
        }
        Some(())
    }

    /// It is empty where no word starts.
    fn word(&mut self) -> Option<Word> {
        self.skip_blanks();
        self.parts(ends_word, false)
    }

    fn parts(&mut self, is_end: fn(char) -> bool, is_quoted: bool) -> Option<Word> {
        let mut word = Word::new();
        let text = |text: String, is_quoted| Part { value: Value::Text(text), is_quoted };
        while let Some(char) = self.char_if(|char| !is_end(char)) {
            match char {
                '$' => word.push(Part { value: self.nested(Self::expansion)?, is_quoted }),
                '\\' if !is_quoted || self.rest.starts_with(['$', '"', '\\', '`']) => {
                    word.push(text(self.char_if(|_| true)?.into(), true));
                }
                '\'' if !is_quoted => word.push(text(self.up_to("'")?, true)),
                '"' => {
                    // Even empty quotes make an argument.
                    word.push(text(String::new(), true));
                    word.extend(self.parts(|char| char == '"', true).filter(|_| self.take("\""))?);
                }
                '`' => return None,
                _ => word.push(text(char.into(), is_quoted)),
            }
        }
        Some(word)
    }

    /// What follows a `$`.
    fn expansion(&mut self) -> Option<Value> {
        if self.take("((") {
            self.up_to("))").map(Value::Arithmetic)
        } else if self.take("(") {
            self.list().filter(|_| self.token(")")).map(Value::Output)
        } else if self.take("{#") {
            self.parameter().filter(|_| self.take("}")).map(Value::Length)
        } else if self.take("{") {
            let name = self.parameter()?;
            let operation = match OPERATORS.into_iter().find(|operator| self.take(operator)) {
                Some(operator) => Some((operator, self.parts(|char| char == '}', false)?)),
                None => None,
            };
            self.take("}").then_some(Value::Parameter { name, operation })
        } else {
            Some(self.parameter().map_or(Value::Text("$".into()), |name| Value::Parameter { name, operation: None }))
        }
    }

    fn parameter(&mut self) -> Option<String> {
        let special = self.char_if(|char| char.is_ascii_digit() || "?-$@".contains(char));
        special.map(String::from).or_else(|| self.name(""))
    }

    fn name_before(&mut self, end: &str) -> Option<String> {
        self.skip_blanks();
        self.name(end)
    }

    /// Takes a name and `end`, or nothing.
    fn name(&mut self, end: &str) -> Option<String> {
        let after = self.rest.trim_start_matches(|char: char| char.is_ascii_alphanumeric() || char == '_');
        let name =
            self.rest.strip_suffix(after).filter(|name| name.starts_with(|char: char| !char.is_ascii_digit()))?;
        self.rest = after.strip_prefix(end)?;
        Some(name.into())
    }

    fn nested<T>(&mut self, parse: fn(&mut Self) -> Option<T>) -> Option<T> {
        self.nesting += 1;
        let parsed = if self.nesting <= MAX_NESTING { parse(self) } else { None };
        self.nesting -= 1;
        parsed
    }

    fn is_at_keyword(&self, keyword: &str) -> bool {
        self.rest.strip_prefix(keyword).is_some_and(|after| after.chars().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.is_at_keyword(keyword) && self.take(keyword)
    }

    fn token(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.take(token)
    }

    /// And a comment after them.
    fn skip_blanks(&mut self) {
        self.rest = Some(self.rest.trim_start_matches(' ')).filter(|rest| !rest.starts_with('#')).unwrap_or_default();
    }

    fn take(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn up_to(&mut self, end: &str) -> Option<String> {
        let text;
        (text, self.rest) = self.rest.split_once(end)?;
        Some(text.into())
    }

    fn char_if(&mut self, is_wanted: impl Fn(char) -> bool) -> Option<char> {
        let char = self.rest.chars().next().filter(|&char| is_wanted(char))?;
        self.rest = &self.rest[char.len_utf8()..];
        Some(char)
    }
}

fn ends_word(char: char) -> bool {
    " ;&|()<>".contains(char)
}
