//! A script at Python's prompt.
//!
//! Its text is stored in a list, by lines of ours that hold string literals, and one more line runs it. So no
//! editor indents it or drops a character, and nothing runs before all of it has arrived.

mod plan;
mod source;

use boardhand_console::Cursor;
use boardhand_profile::{CommandSet, Language, Profile};
use boardhand_session::{Cause, Executed, Failure, JobKind, abridge};

use self::plan::{DROP_LIST, Names, Plan};
pub use self::source::python_literal;
use super::{
    MAX_LINE, prepare_prompt,
    query::{enter_own_line, query},
};
use crate::{
    conversation::Conversation,
    debug,
    dialects::CommandOutput,
    line_editor::{LineEditor, abandon_line, limit_bursts},
};

/// Less than the 64 bytes that a micro:bit buffers.
const MICROPYTHON_BURST: usize = 48;
const FREE_HEAP: &str = "print([__import__('gc').collect(),__import__('gc').mem_free()][1])";

/// What each REPL calls to show a value. With no banner, MicroPython may pass for Python.
const MICROPYTHON_SHOW: &str = "__repl_print__";
const PYTHON_SHOW: &str = "(getattr(__import__('sys'),'displayhook',0)or __repl_print__)";

/// A line that the wire has cut short by an Enter does nothing, so it is typed again.
const ATTEMPTS: usize = 5;

/// Whether a script that never ran has left its list behind.
#[derive(Clone, Default)]
struct IsListLeft(bool);

/// If `command` is Python that cannot be typed as one line, stores it and returns the line that runs it.
pub(super) async fn store_script(c: &mut Conversation, command: &str) -> Result<Option<String>, Failure> {
    let profile = c.session().profiles().at(c.known_prompt().unwrap_or(&c.snapshot().line));
    let Some(profile) = profile.filter(|profile| profile.language == Some(Language::Python)) else { return Ok(None) };
    if is_micropython(&profile) {
        limit_bursts(c, MICROPYTHON_BURST);
    }
    if c.state::<IsListLeft>().0 {
        prepare_prompt(c, DROP_LIST).await?;
        drop_list(c).await?;
    }
    let is_typable = command.is_ascii() || !profile.ascii_only;
    if is_typable && !command.contains(char::is_control) && command.len() <= MAX_LINE {
        return Ok(None);
    }
    prepare_prompt(c, FREE_HEAP).await?;
    let script = prepare_script(command, &profile);
    // Any other job's script is our own.
    let names = if c.job().kind == JobKind::Command { Names::Shared } else { Names::Private };
    let free = if is_micropython(&profile) { free_heap(c).await? } else { None };
    let Plan { lines, start } = match free {
        Some(free) => Plan::for_heap(&script, names, free).ok_or_else(no_memory)?,
        None => Plan::whole(&script, names),
    };
    debug!("storing a script of {} bytes by {} lines; the free heap is {free:?}", script.len(), lines.len());
    c.state_mut::<IsListLeft>().0 = true;
    for line in lines {
        store(c, &line, &profile).await?;
    }
    Ok(Some(start))
}

/// Has history show `command` in place of the line that has started it, from `typed_at` to `answer`.
pub(super) fn note_script_started(c: &mut Conversation, command: &str, typed_at: Cursor, answer: Cursor) {
    c.state_mut::<IsListLeft>().0 = false;
    let shown = format!("{}{}", c.state::<LineEditor>().prompt, abridge(command.trim_start(), 200));
    c.session().annotate(typed_at..answer, Some(shown));
}

fn is_micropython(profile: &Profile) -> bool {
    profile.commands == Some(CommandSet::MicroPython)
}

fn prepare_script(command: &str, profile: &Profile) -> String {
    let mut script = source::dedent(&command.replace("\r\n", "\n").replace('\r', "\n"));
    if let Some(range) = source::last_expression(&script) {
        let show = if is_micropython(profile) { MICROPYTHON_SHOW } else { PYTHON_SHOW };
        script.replace_range(range.clone(), &format!("{show}(({}))", &script[range]));
    }
    script + "\n"
}

async fn free_heap(c: &mut Conversation) -> Result<Option<usize>, Failure> {
    Ok(query(c, FREE_HEAP).await?.iter().find_map(|line| line.text.parse().ok()))
}

async fn store(c: &mut Conversation, line: &str, profile: &Profile) -> Result<(), Failure> {
    let mut attempt = 1;
    let lines = loop {
        let result = enter_own_line(c, line).await;
        c.job().update(|progress| progress.executed = Executed::No);
        match result {
            Err(failure) if failure.cause == Cause::DamagedLine && attempt < ATTEMPTS => abandon_line(c).await?,
            Err(failure) if failure.cause == Cause::DamagedLine => {
                return Err(Failure::new(Cause::NoisyLine, "the script never arrived as typed, so none of it has run"));
            }
            result => break result?,
        }
        attempt += 1;
    };
    let answer = CommandOutput { exit_code: None, lines: lines.into_iter().map(|line| line.text).collect() };
    let failure = if answer.mentions("MemoryError") {
        no_memory()
    } else if answer.lines.iter().any(|line| profile.errors.is_match(line)) {
        answer.explain(Cause::Changed, "the script could not be stored on the board")
    } else {
        return Ok(());
    };
    drop_list(c).await.and(Err(failure))
}

fn no_memory() -> Failure {
    Failure::new(Cause::LineTooLong, "the board has too little free memory to hold the script")
}

async fn drop_list(c: &mut Conversation) -> Result<(), Failure> {
    query(c, DROP_LIST).await?;
    c.state_mut::<IsListLeft>().0 = false;
    Ok(())
}
