//! From words to text.

use super::run::{Shell, Stop};
use super::syntax::{Part, Value, Word};

impl Shell {
    /// As one string, as in an assignment.
    pub(super) fn text(&mut self, word: &Word) -> Result<String, Stop> {
        word.iter().map(|part| self.part(part)).collect()
    }

    /// As arguments: what is not quoted is split at blanks.
    pub(super) fn fields(&mut self, words: &[Word]) -> Result<Vec<String>, Stop> {
        let mut fields = Vec::new();
        for word in words {
            let mut field: Option<String> = None;
            for part in word {
                if part.is_quoted {
                    field.get_or_insert_default();
                }
                for char in self.part(part)?.chars() {
                    if !part.is_quoted && char.is_ascii_whitespace() {
                        fields.extend(field.take());
                    } else {
                        field.get_or_insert_default().push(char);
                    }
                }
            }
            fields.extend(field);
        }
        Ok(fields)
    }

    /// Where each suffix of `text` that matches `pattern` starts, the longest first.
    pub(super) fn matching_suffixes(&mut self, text: &str, pattern: &Word) -> Result<Vec<usize>, Stop> {
        let mut starts = vec![text.len()];
        for part in pattern.iter().rev() {
            for wanted in self.part(part)?.chars().rev() {
                self.spend(text.len())?;
                let is_wild = |wildcard| wanted == wildcard && !part.is_quoted;
                let step_back = |&start: &usize| {
                    let (start, char) = text[..start].char_indices().next_back()?;
                    (char == wanted || is_wild('?')).then_some(start)
                };
                starts = match starts.last() {
                    Some(&last) if is_wild('*') => (0..=last).filter(|&at| text.is_char_boundary(at)).collect(),
                    _ => starts.iter().filter_map(step_back).collect(),
                };
            }
        }
        Ok(starts)
    }

    fn part(&mut self, part: &Part) -> Result<String, Stop> {
        let text = self.nested(|shell| match &part.value {
            Value::Text(text) => Ok(text.clone()),
            Value::Parameter { name, operation: None } => Ok(shell.parameter(name).unwrap_or_default()),
            Value::Parameter { name, operation: Some((operator, word)) } => shell.operate(name, operator, word),
            Value::Length(name) => Ok(shell.parameter(name).unwrap_or_default().chars().count().to_string()),
            Value::Output(list) => shell.output_of(list),
            Value::Arithmetic(text) => product(text).ok_or(Stop::Error("its only arithmetic is to multiply numbers")),
        })?;
        self.spend(text.len()).map(|()| text)
    }

    fn parameter(&self, name: &str) -> Option<String> {
        match (name, name.parse::<usize>()) {
            ("?", _) => Some(self.status.to_string()),
            (_, Ok(number)) => self.arguments.get(number.checked_sub(1)?).cloned(),
            _ => self.variables.get(name).map(|value| value.to_string()),
        }
    }

    fn operate(&mut self, name: &str, operator: &str, word: &Word) -> Result<String, Stop> {
        match (operator, self.parameter(name)) {
            ("-" | ":-", None) | ("+", Some(_)) => self.text(word),
            (":-", Some(value)) if value.is_empty() => self.text(word),
            ("%" | "%%", Some(mut value)) => {
                let starts = self.matching_suffixes(&value, word)?;
                let start = if operator == "%" { starts.last() } else { starts.first() };
                value.truncate(start.copied().unwrap_or(value.len()));
                Ok(value)
            }
            ("#", Some(value)) => {
                for end in (0..=value.len()).filter(|end| value.is_char_boundary(*end)) {
                    if self.matching_suffixes(&value[..end], word)?.contains(&0) {
                        return Ok(value[end..].into());
                    }
                }
                Ok(value)
            }
            (_, value) => Ok(value.unwrap_or_default()),
        }
    }
}

fn product(text: &str) -> Option<String> {
    let product = text.split('*').try_fold(1, |product: i64, factor| product.checked_mul(factor.trim().parse().ok()?));
    Some(product?.to_string())
}
