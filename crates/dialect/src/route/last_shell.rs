//! A command meant for one shell must not run in another, whose folder and variables differ.

use boardhand_console::MARKER;
use boardhand_session::{Cause, Executed, Failure, PortMemory};
use boardhand_triage::{
    Prompt,
    State::{self, Application, Bootloader, Busy, Crashed, Disconnected, Shell, Unknown},
};

use crate::{
    console::LastTold,
    conversation::{Conversation, crashed},
    dialects::{Dialect, is_outer},
    line_editor::{is_foreign, prompt_changed},
};

/// Where the last command ran.
#[derive(Clone)]
pub(crate) struct LastShell {
    /// A POSIX shell's id. Nothing else can be asked whether it is still the same.
    shell: Option<String>,
    epoch: u64,
    connection: u64,
    inputs: u64,
    /// Whether that command was one that starts or leaves a shell.
    is_left: bool,
}

/// Fails if the console has visibly changed since the caller was `told` where it is.
pub(super) fn check_unchanged(c: &mut Conversation, told: Option<LastTold>, state: State) -> Result<(), Failure> {
    if state == Crashed && told.is_none_or(|told| told.state != Crashed) {
        return Err(crashed());
    }
    let Some(told) = told.filter(|told| takes_commands(told.state)) else { return Ok(()) };
    let is_shell_proven = c.dialect().is_some_and(|dialect| dialect.is_shell());
    let change = match (told.state, state) {
        (_, Disconnected) if !c.session().endpoint().was_running() => "the link has been lost, and its shell with it",
        _ if told.epoch != c.snapshot().epoch => "the board has reset, or its link or shell is a new one",
        (Busy, Shell | Bootloader | Application) | (_, Unknown | Disconnected) => return Ok(()),
        // A shell's prompt that has lost its blank looks like a router's.
        (Shell | Application, Shell | Application) if is_shell_proven => return Ok(()),
        // What looked like a shell has turned out to be something else.
        _ if c.known_prompt().is_none() || told.state == state => return Ok(()),
        _ => "the console has changed state",
    };
    Err(fail_as_changed(c, change))
}

/// The prompt of the REPL that the caller believes it is at, if the console has printed more since.
pub(super) fn doubtful_repl(c: &Conversation, told: Option<LastTold>) -> Option<String> {
    let has_new_text = told.is_some_and(|told| told.state == Application && c.snapshot().text_at > told.at);
    c.repl_prompt().filter(|_| has_new_text)
}

/// Refuses if the prompt that has been found is not that of the REPL at `prompt`.
pub(super) fn check_same_repl(c: &mut Conversation, prompt: &str) -> Result<(), Failure> {
    let found = c.snapshot().line.clone();
    if is_foreign(c, &found, prompt, Some(Prompt::Application)) { Err(prompt_changed(c, &found)) } else { Ok(()) }
}

/// Whether the caller itself caused any change of shell, and has seen the result.
pub(super) fn is_callers_change(c: &Conversation, told: Option<LastTold>) -> bool {
    let (snapshot, last) = (c.snapshot(), c.state::<Option<LastShell>>().as_ref());
    let has_typed = |last: &LastShell| last.inputs != snapshot.inputs && !snapshot.has_printed_unasked;
    let has_acted = last.is_some_and(|last| last.is_left || has_typed(last));
    has_acted && told.is_some_and(|told| snapshot.text_at <= told.at)
}

/// Fails for a change that left no trace on the console: a respawned shell, or a reset while nobody was
/// listening.
pub(super) fn check_last_shell(
    c: &mut Conversation,
    dialect: &'static dyn Dialect,
    told: Option<LastTold>,
    is_expected_change: bool,
) -> Result<(), Failure> {
    let has_seen_reset = c.state::<Option<LastShell>>().as_ref().is_some_and(|last| last.epoch != c.snapshot().epoch);
    if has_seen_reset
        || told.is_some_and(|told| is_expected_change || !(takes_commands(told.state) || told.state == Unknown))
    {
        forget_shell(c);
    }
    match c.state::<Option<LastShell>>() {
        None | Some(LastShell { shell: Some(_), .. }) if let Some(id) = dialect.shell_id() => {
            check_same_shell(c, id.current(c))
        }
        _ if told.is_none() => Ok(()),
        Some(last) if last.connection != c.snapshot().connections => {
            c.session().count_replacement();
            Err(fail_as_changed(c, "the link has had a gap, in which the board may have reset,"))
        }
        Some(_) if dialect.is_shell() && has_nested_shell_ended(c) => {
            c.session().count_replacement();
            Err(fail_as_changed(c, "the shell has ended and left the one that started it"))
        }
        _ => Ok(()),
    }
}

/// When a nested shell ends, the outer one prints the closing marker of the command that started it.
fn has_nested_shell_ended(c: &Conversation) -> bool {
    let since = c.bytes_since(c.previous_job_end());
    String::from_utf8_lossy(&since)
        .split(MARKER)
        .skip(1)
        .any(|rest| rest.split_once('=').is_some_and(|(id, _)| is_outer(c, id)))
}

/// Refuses if the shell that has just given this `id` is not the one that the caller knows.
pub(crate) fn check_same_shell(c: &mut Conversation, id: Option<String>) -> Result<(), Failure> {
    let known = match c.state::<Option<LastShell>>() {
        Some(last) => last.shell.clone(),
        None => c.session().port_memory().set_up_shell(),
    };
    if known.is_none() || known == id {
        return Ok(());
    }
    c.session().count_replacement();
    Err(fail_as_changed(c, "the shell has been replaced by another"))
}

/// Records that the caller's command goes to the `shell` with this id. If it `sets_state` there,
/// later processes report the loss of that shell too.
pub(crate) fn record_shell(c: &mut Conversation, shell: Option<String>, sets_state: bool) {
    if let Some(shell) = shell.as_ref().filter(|_| sets_state) {
        c.session().remember(|port| port.note_setup(shell));
    }
    let (epoch, inputs) = (c.snapshot().epoch, c.snapshot().inputs);
    *c.state_mut::<Option<LastShell>>() =
        Some(LastShell { shell, epoch, connection: c.connection(), inputs, is_left: false });
}

/// Records that the command has started or left a shell, as it was meant to.
pub(crate) fn mark_shell_left(c: &mut Conversation) {
    c.state_mut::<Option<LastShell>>().iter_mut().for_each(|last| last.is_left = true);
    c.session().remember(PortMemory::forget_setup);
}

/// Stops comparing with the last shell, since the caller knows that its folder and variables are gone.
pub(crate) fn forget_shell(c: &mut Conversation) {
    *c.state_mut::<Option<LastShell>>() = None;
    c.session().remember(PortMemory::forget_setup);
}

pub(crate) fn fail_as_changed(c: &mut Conversation, change: &str) -> Failure {
    forget_shell(c);
    let message = match c.job().progress().executed {
        Executed::No => format!("{change} since the last reply, so the command was not run"),
        _ => format!("{change} before the command was seen to end"),
    };
    Failure::new(Cause::Changed, message)
}

fn takes_commands(state: State) -> bool {
    matches!(state, Shell | Bootloader | Application | Busy)
}
