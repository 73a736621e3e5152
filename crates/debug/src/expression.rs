//! Expressions and locations from a caller, which may only read the target.
//!
//! gdb itself is kept from calling functions, from writing memory and from starting a shell. These checks give the
//! reason in words, and keep out what no setting forbids.

use crate::{Cause, Error, Result};

const MAX_BYTES: usize = 1024;
/// gdb's own functions, such as `$_shell`, all start as these harmless names do.
const OWN_VALUES: [&str; 4] = ["$_siginfo", "$_exitcode", "$_streq", "$_strlen"];

/// An expression, or a location as `break` takes it.
#[derive(Clone, Debug)]
pub struct Expression(String);

impl Expression {
    /// `name` is the argument's, for errors.
    pub fn new(name: &str, text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() || text.len() > MAX_BYTES || text.contains(char::is_control) {
            return Err(Error::invalid(format!("`{name}` must be one line of 1 to {MAX_BYTES} bytes")));
        }
        check(&format!("`{name}`"), text).map(|()| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What stands before and after ` if `.
    pub(crate) fn with_condition(&self) -> (&str, Option<&str>) {
        self.0.split_once(" if ").map_or((&self.0, None), |(first, condition)| (first.trim(), Some(condition)))
    }
}

/// Fails unless `text` only reads.
pub(crate) fn check(name: &str, text: &str) -> Result<()> {
    let refuse = |what: &str| Err(refusal(&format!("{name} {what}")));
    if OWN_VALUES.iter().fold(text.to_owned(), |text, value| text.replace(value, "")).contains("$_") {
        return refuse("uses one of gdb's own functions");
    }
    let without_comparisons = ["==", "!=", "<=", ">="].iter().fold(text.to_owned(), |text, it| text.replace(it, " "));
    if without_comparisons.contains('=') || ["++", "--", "<<=", ">>="].iter().any(|it| text.contains(it)) {
        return refuse("assigns a value");
    }
    Ok(())
}

pub(crate) fn refusal(why: &str) -> Error {
    Error::new(Cause::NotAllowed, format!("an expression may only read the target, and {why}"))
        .with_hint("Write it so that it only reads. Anything else takes a gdb command, and `allow.local`.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_reads_is_let_through() {
        for text in
            ["a == b && c <= 2", "*buf@16", "'a.c'::n", "p->x != -1", "$sp", "$_siginfo.si_code", "m.c:3 if i >= 2"]
        {
            assert!(Expression::new("x", text).is_ok(), "{text}");
        }
        let writes = ["a = 1", "a=1", "a += 1", "a <<= 1", "a>>=1", "a++", "--a", "$pc = 0", "a := 1", "a === b"];
        let reaches_out = [r#"$_shell("id")"#, r#"($_shell)("id")"#, "f if $_shell (\"id\")", "$_$_siginfoshell"];
        for text in writes.iter().chain(&reaches_out).chain(&["a\nshell id", "a\rb", " "]) {
            assert!(Expression::new("x", text).is_err(), "{text}");
        }
    }
}
