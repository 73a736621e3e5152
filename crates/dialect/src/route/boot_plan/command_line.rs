//! The kernel's command line: what it is now, and what it is when the board boots by itself.

use std::ops::Range;

use boardhand_console::{Cursor, Line};
use boardhand_profile::CommandSet;
use boardhand_session::{Cause, Failure};
use boardhand_triage::{State, is_banner};

use super::{commit_to_boot, not_applied, note, reach_goal};
use crate::{console::Goal, conversation::Conversation, dialects::run_internal};

/// U-Boot's words.
pub(super) const SAVING: &str = "Saving Environment";
const STARTING: &str = "Starting kernel";
const PRINTED: &str = "Kernel command line: ";
/// A shell that is the kernel's first process has no `/proc`.
const QUESTION: &str = r#"(cat /proc/cmdline >/dev/null&&echo -n 'Kernel command line: '&&cat /proc/cmdline||dmesg|grep 'Kernel command line: ') 2>/dev/null"#;
/// How far back the log is searched for a boot.
const SEARCHED_BYTES: Cursor = 1 << 20;
/// What follows this word is for `init`.
const END_OF_KERNELS: &str = " -- ";

/// What a boot does that nobody has changed.
#[derive(Clone)]
pub(super) struct Usual {
    pub(super) line: String,
    pub(super) saves: bool,
}

#[derive(Clone, Default)]
struct Known {
    usual: Option<Usual>,
    /// How far the log has been searched.
    searched: Cursor,
    /// What a running system has last answered, and where in the log. A quiet kernel prints nothing by itself.
    answer: Option<(String, Cursor)>,
}

/// The kernel's lines are among them.
pub(super) fn lines_in(c: &Conversation, range: Range<Cursor>) -> Vec<Line> {
    let (start, bytes) = c.session().with_log(|log| log.read(range));
    let mut transcript = c.session().transcript(start);
    transcript.push(&bytes);
    transcript.collect()
}

/// Asks the system for its line, if one is up.
pub(super) async fn read_running(c: &mut Conversation) -> Result<(), Failure> {
    c.refresh();
    if c.snapshot().state == State::Shell && c.dialect().is_some() { ask_kernel(c).await.map(drop) } else { Ok(()) }
}

pub(super) async fn ask_kernel(c: &mut Conversation) -> Result<Option<String>, Failure> {
    let Some(shell) = c.dialect().filter(|dialect| dialect.commands(None) == Some(CommandSet::Posix)) else {
        return Ok(None);
    };
    let asked_at = c.snapshot().line_start;
    let output = run_internal(c, shell, QUESTION).await;
    c.job().update(|progress| progress.output = None);
    let line = output?.lines.iter().find_map(|line| after_heading(line));
    c.state_mut::<Known>().answer = line.clone().map(|line| (line, asked_at));
    Ok(line)
}

/// The line that the first kernel among `lines` has printed.
pub(super) fn printed(lines: &[Line]) -> Option<String> {
    lines.iter().filter(|line| !line.text.contains("/proc/cmdline")).find_map(|line| after_heading(&line.text))
}

fn after_heading(text: &str) -> Option<String> {
    Some(text.split_once(PRINTED)?.1.trim().to_owned())
}

/// From the last boot at which nobody typed at the bootloader. The console must be at that prompt.
pub(super) fn usual(c: &mut Conversation) -> Option<Usual> {
    let (end, prompt) = (c.snapshot().end, c.known_prompt()?.trim_end().to_owned());
    let lines = lines_in(c, c.state::<Known>().searched.max(end.saturating_sub(SEARCHED_BYTES))..end);
    let boots = lines.chunk_by(|_, next| !is_banner(&next.text)).filter(|boot| is_banner(&boot[0].text));
    let found = boots.rev().find_map(|boot| {
        let (before, after) =
            boot.split_at(boot.iter().position(|line| line.text.starts_with(STARTING) || line.is_kernel())?);
        let is_typed_at = before.iter().any(|line| line.text.starts_with(&prompt));
        (!is_typed_at).then(|| usual_of(c, before, after)).flatten()
    });
    let known = c.state_mut::<Known>();
    (known.usual, known.searched) = (found.or(known.usual.take()), end);
    known.usual.clone()
}

fn usual_of(c: &Conversation, bootloaders: &[Line], systems: &[Line]) -> Option<Usual> {
    let range = systems.first()?.start..systems.last()?.end;
    let answer = c.state::<Known>().answer.clone().filter(|(_, at)| range.contains(at));
    let saves = bootloaders.iter().any(|line| line.text.starts_with(SAVING));
    Some(Usual { line: answer.map(|(line, _)| line).or_else(|| printed(systems))?, saves })
}

/// Lets the board boot as it is, and comes back to the bootloader.
pub(super) async fn learn_usual(c: &mut Conversation) -> Result<(), Failure> {
    note(c, "The board was first booted unchanged, to learn what its boot script does.");
    let since = c.snapshot().end;
    commit_to_boot(c);
    let booted = reach_goal(c, Goal::Shell, false).await;
    let answer = if booted.is_ok() { ask_kernel(c).await? } else { None };
    let lines = lines_in(c, since..c.snapshot().end);
    let saves = lines.iter().any(|line| line.text.starts_with(SAVING));
    let usual = answer.or_else(|| printed(&lines)).map(|line| Usual { line, saves });
    let (is_known, searched) = (usual.is_some(), c.snapshot().end);
    *c.state_mut::<Known>() = Known { usual, searched, answer: None };
    match booted {
        Ok(()) if !is_known => {
            Err(not_applied("the kernel's usual command line could not be read, so nothing was added"))
        }
        Ok(()) => reach_goal(c, Goal::Bootloader, true).await,
        Err(failure) if is_known && failure.cause != Cause::Cancelled => {
            note(c, "That boot had none of the arguments. After a reset, the same call needs no such boot.");
            Err(failure)
        }
        Err(failure) => Err(failure),
    }
}

/// A boot with our arguments has shown that the script now does something else.
pub(super) fn correct(c: &mut Conversation, change: impl FnOnce(&mut Usual)) {
    c.state_mut::<Known>().usual.as_mut().map(change);
}

pub(super) fn with_arguments(line: &str, arguments: &str) -> String {
    match line.split_once(END_OF_KERNELS) {
        Some((kernels, inits)) if arguments.contains(END_OF_KERNELS) => format!("{kernels} {arguments} {inits}"),
        Some((kernels, inits)) => format!("{kernels} {arguments}{END_OF_KERNELS}{inits}"),
        None => format!("{line} {arguments}").trim_start().into(),
    }
}

/// Whether `arguments` are in `line` as whole words, and start in the kernel's part of it.
pub(super) fn has_arguments(line: &str, arguments: &str) -> bool {
    let [line, arguments] =
        [line, arguments].map(|text| format!(" {} ", Vec::from_iter(text.split_whitespace()).join(" ")));
    line.find(&arguments).is_some_and(|at| line.find(END_OF_KERNELS).is_none_or(|end| at <= end))
}

pub(super) fn same_words(one: &str, other: &str) -> bool {
    one.split_whitespace().eq(other.split_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_count_only_as_whole_words_for_the_kernel() {
        assert_eq!(with_arguments("ro -- single", "quiet"), "ro quiet -- single");
        let has = |line| has_arguments(line, "a=1  b");
        assert_eq!(
            ["a=1 b", "x a=1 b -- y", "xa=1 b", "a=1 bc", "x -- a=1 b"].map(has),
            [true, true, false, false, false]
        );
    }
}
