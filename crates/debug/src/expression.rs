//! Expressions and locations from a caller, which may only read the target.
//!
//! gdb itself is kept from calling functions, from writing memory and from starting a shell. These checks give the
//! reason in words, and keep out what no setting forbids.

use crate::{Cause, Error, Result};

const MAX_BYTES: usize = 1024;
/// gdb's own functions, such as `$_shell`, all start as these harmless names do.
const OWN_VALUES: [&str; 4] = ["$_siginfo", "$_exitcode", "$_streq", "$_strlen"];
const WRITING_OPERATIONS: [&str; 6] = [
    "BINOP_ASSIGN",
    "BINOP_ASSIGN_MODIFY",
    "UNOP_PREINCREMENT",
    "UNOP_POSTINCREMENT",
    "UNOP_PREDECREMENT",
    "UNOP_POSTDECREMENT",
];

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
    check_own_names(name, text)?;
    let without_comparisons = ["==", "!=", "<=", ">="].iter().fold(text.to_owned(), |text, it| text.replace(it, " "));
    if without_comparisons.contains('=') || ["++", "--", "<<=", ">>="].iter().any(|it| text.contains(it)) {
        return Err(refusal(&format!("{name} assigns a value")));
    }
    Ok(())
}

/// As [`check`], for what gdb prints of each expression that it parses while `debug expression` is on.
pub(crate) fn check_parsed(name: &str, dump: &str) -> Result<()> {
    // Before gdb 11 a raw table comes first, which shows every number as an operation too.
    let trees = String::from_iter(dump.split("Dump of expression").filter(|part| !part.contains("Hex Value")));
    check_own_names(name, &trees)?;
    let is_operation = |word: &&str| ["OP_", "UNOP_", "BINOP_"].iter().any(|it| word.starts_with(it));
    let operations = Vec::from_iter(trees.split_whitespace().filter(is_operation));
    let what = if operations.is_empty() {
        "cannot be checked with this gdb"
    } else if operations.iter().any(|it| WRITING_OPERATIONS.contains(it)) {
        "assigns a value"
    } else if operations.windows(2).any(|pair| pair[0] == "OP_FUNCALL" && pair[1] != "OP_INTERNALVAR") {
        "calls a function"
    } else {
        return Ok(());
    };
    Err(refusal(&format!("{name} {what}")))
}

fn check_own_names(name: &str, text: &str) -> Result<()> {
    if OWN_VALUES.iter().fold(text.to_owned(), |text, value| text.replace(value, "")).contains("$_") {
        return Err(refusal(&format!("{name} uses one of gdb's own functions")));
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

    #[test]
    fn a_parsed_expression_is_judged_by_its_tree() {
        let raw = "Dump of expression @ 0x1\n Index Opcode Hex Value String Value\n 0 BINOP_ASSIGN 22 ..\n";
        let old = format!("{raw}Dump of expression @ 0x1, after conversion to prefix form:\n 0 OP_LONG value 22\n");
        for dump in [
            &old,
            "Operation: OP_VAR_VALUE\n Symbol: OP_INCREMENT\n",
            "Operation: OP_FUNCALL\n Operation: OP_INTERNALVAR\n Internalvar: $_streq\n",
        ] {
            assert!(check_parsed("x", dump).is_ok(), "{dump}");
        }
        for (dump, why) in [
            ("", "cannot be checked"),
            ("Operation: BINOP_ASSIGN_MODIFY\n", "assigns"),
            ("Operation: UNOP_PREDECREMENT\n", "assigns"),
            ("Operation: OP_FUNCALL\n Operation: OP_VAR_VALUE\n", "calls"),
            ("Operation: OP_FUNCALL\n Operation: OP_INTERNALVAR\n Internalvar: $_shell\n", "gdb's own"),
        ] {
            assert!(check_parsed("x", dump).is_err_and(|error| error.message.contains(why)), "{dump}");
        }
    }
}
