//! What a console's profile says of a command: whether it can be typed, and whether it has failed.

use boardhand_console::{Cursor, Line};
use boardhand_profile::Profile;
use boardhand_session::{Cause, Failure, Output, log_form};

use crate::conversation::Conversation;

/// How much of an output is looked at in one piece.
const STRIDE: Cursor = 64 * 1024;

/// Fails if `profile` says that its console would not take `line` as it is written.
pub(crate) fn check_fits(c: &Conversation, profile: &Profile, line: &str) -> Result<(), Failure> {
    let (name, length) = (&profile.name, c.session().options().encoding.encode(line).0.len());
    let limit = profile.line_limit.or(profile.line_limit_without_echo.filter(|_| !c.settings().has_echo));
    let too_long = |count, limit, unit| {
        Failure::new(Cause::LineTooLong, format!("the command has {count} {unit}, and `{name}` takes at most {limit}"))
    };
    if let Some(limit) = limit.filter(|limit| length > *limit) {
        return Err(too_long(length, limit, "bytes"));
    }
    if let Some(limit) = profile.word_limit.filter(|limit| count_words(line) > *limit) {
        return Err(too_long(count_words(line), limit, "words"));
    }
    if profile.ascii_only && !line.is_ascii() {
        return Err(crate::line_editor::only_ascii());
    }
    match profile.hot_keys.iter().flat_map(|keys| keys.chars()).find(|key| line.contains(*key)) {
        Some(key) => {
            let message =
                format!("`{name}` acts on `{key}` at once, so it cannot be part of a command; send it as raw input");
            Err(Failure::new(Cause::InvalidCommand, message))
        }
        None => Ok(()),
    }
}

/// Text in double quotes is one word.
fn count_words(line: &str) -> usize {
    let count = |(at, part): (usize, &str)| if at % 2 == 1 { 1 } else { part.split_whitespace().count() };
    line.split('"').enumerate().map(count).sum()
}

/// Notes whether the command has failed, and returns its exit code unless the output belies that.
pub(crate) fn judge(c: &Conversation, profile: &Profile, exit_code: Option<i32>) -> Option<i32> {
    // Any other code is a bootloader's, or that of the program as a whole.
    if exit_code.is_some() && profile.exit_code_command.is_none() {
        return exit_code;
    }
    let has_error = || c.job().progress().output.is_some_and(|output| has_error(c, profile, &output));
    let has_failed = exit_code.is_some_and(|code| code != 0) || has_error();
    c.job().update(|progress| progress.has_failed = has_failed);
    exit_code.filter(|code| *code != 0 || !has_failed)
}

/// A line is tried as it is shown, and with its colours.
fn has_error(c: &Conversation, profile: &Profile, output: &Output) -> bool {
    // Where an answer ends in a result, the lines before that are data.
    if profile.is_promptless() {
        let tail = output.range.end.saturating_sub(STRIDE).max(output.range.start)..output.range.end;
        let text = String::from_utf8_lossy(&c.session().with_log(|log| log.read(tail)).1).into_owned();
        return text.trim_end().lines().next_back().is_some_and(|result| profile.errors.is_match(result.trim()));
    }
    let [mut shown, mut verbatim] = [(); 2].map(|()| c.session().transcript(output.range.start));
    verbatim = verbatim.verbatim();
    let is_error = |line: Line| !line.is_kernel() && profile.errors.is_match(line.text.trim_end_matches('\r'));
    [&mut shown, &mut verbatim].into_iter().any(|transcript| {
        transcript.lift_log_lines(log_form(output.profile.as_ref()));
        output.range.clone().step_by(STRIDE as usize).any(|at| {
            transcript.push(&c.session().with_log(|log| log.read(at..output.range.end.min(at + STRIDE))).1);
            transcript.any(is_error)
        }) || is_error(transcript.rest().line)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_make_one_word() {
        assert_eq!(["", " a  b ", r#"a "b c" d"#, r#"a "b c"#].map(count_words), [0, 2, 3, 2]);
    }
}
