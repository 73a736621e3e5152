//! The exit code of a firmware's command, where its profile says how to ask for it.

use boardhand_session::Failure;

use super::query::query;
use crate::{
    conversation::Conversation,
    debug,
    line_editor::{LineEditor, saw_damage},
};

/// What is known of the exit code, until the board resets or someone else types.
#[derive(Clone, Default)]
struct ExitCodes {
    /// The epoch in which the question turned out to be no command of this build.
    unknown_in: Option<u64>,
    /// The epoch in which it was last answered.
    answered_in: Option<u64>,
    /// The epoch and the count of raw inputs when the code was last 0.
    zero_at: Option<(u64, u64)>,
}

/// Makes sure that a command which leaves the code alone is not given its predecessor's.
pub(super) async fn reset_exit_code(c: &mut Conversation) -> Result<(), Failure> {
    let command = c.state::<LineEditor>().profile.as_ref().and_then(|profile| profile.exit_code_reset.clone());
    let is_zero = c.state_mut::<ExitCodes>().zero_at.take() == Some(moment(c));
    match command.filter(|_| !is_zero) {
        Some(command) => query(c, &command).await.map(drop),
        None => Ok(()),
    }
}

pub(super) async fn ask_exit_code(c: &mut Conversation, command: &str) -> Result<Option<i32>, Failure> {
    let profile = c.state::<LineEditor>().profile.as_ref().filter(|profile| !profile.open_commands.is_match(command));
    let question = profile.and_then(|profile| profile.exit_code_command.clone());
    let is_known = c.settings().has_echo && c.state::<ExitCodes>().unknown_in != Some(c.snapshot().epoch);
    let Some(question) = question.filter(|_| is_known) else { return Ok(None) };
    let unread = |why: Failure| {
        Failure::new(why.cause, format!("the command has run, but its exit code could not be read: {}", why.message))
    };
    let lines = query(c, &question).await.map_err(unread)?;
    let answers = Vec::from_iter(lines.iter().filter_map(|line| read(&line.text)));
    debug!("the answer to {question:?} is {answers:?}");
    let epoch = Some(c.snapshot().epoch);
    let exit_code = match answers[..] {
        [Answer { code, copies, is_damaged }] => {
            c.state_mut::<ExitCodes>().answered_in = epoch;
            if is_damaged {
                saw_damage(c);
            }
            // A single copy cannot show its own damage.
            Some(code).filter(|_| copies > 1 || !c.session().is_damaging())
        }
        [] if !c.session().is_damaging() && lines.len() == 1 && c.state::<ExitCodes>().answered_in != epoch => {
            c.state_mut::<ExitCodes>().unknown_in = epoch;
            None
        }
        _ => None,
    };
    c.state_mut::<ExitCodes>().zero_at = (exit_code == Some(0)).then(|| moment(c));
    Ok(exit_code)
}

fn moment(c: &Conversation) -> (u64, u64) {
    (c.snapshot().epoch, c.snapshot().inputs)
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Answer {
    code: i32,
    copies: usize,
    is_damaged: bool,
}

/// The number that most words of `line` are.
fn read(line: &str) -> Option<Answer> {
    let words = Vec::from_iter(line.split_whitespace());
    let count = |word: &str| words.iter().filter(|other| **other == word).count();
    let word = words.iter().find(|word| 2 * count(word) > words.len())?;
    let code = match word.strip_prefix("0x") {
        // UEFI's top bit only says that it is an error.
        Some(digits) => (u64::from_str_radix(digits, 16).ok()? & 0x7fff_ffff) as i32,
        None => word.parse().ok()?,
    };
    Some(Answer { code, copies: count(word), is_damaged: count(word) < words.len() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_the_majority_of_its_line() {
        let code = |line| read(line).map(|answer| answer.code);
        assert_eq!(["-22", "1 1 1", "0xE 0xE 0xA", "0x800000000000000E"].map(code), [-22, 1, 14, 14].map(Some));
        assert_eq!(["", "$? $? $?", "11 1", "tick 5", "retval: command not found"].map(code), [None; 5]);
    }
}
