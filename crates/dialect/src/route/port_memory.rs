//! Keeping the port's memory up to date, so that the next process knows what the console was left doing.

use std::sync::LazyLock;

use boardhand_session::{Activity, Cause, Executed, Failure, Owner, abridge};
use boardhand_triage::Prompt;
use regex::Regex;

use super::{Waypoint, find::locate};
use crate::{conversation::Conversation, dialects::Dialect};

const LABEL_CHARS: usize = 60;

/// Whether the port's memory says that this job's command is running.
#[derive(Clone, Default)]
struct HasMarkedPort(bool);

/// Records `command` as running. Call it before typing, since this process may be killed at any moment.
pub fn remember_running(c: &mut Conversation, command: &str, dialect: &'static dyn Dialect) {
    c.job_state::<HasMarkedPort>().0 = true;
    let activity = Activity::Running(abridge(command, LABEL_CHARS));
    c.session().remember(|port| {
        (port.activity, port.prompt) = (activity, c.known_prompt().map(str::to_owned));
        port.profile = c.snapshot().profile.as_ref().map(|profile| profile.name.clone());
        if dialect.shell_id().is_none() {
            port.owner = Owner::Other;
        }
    });
}

pub(crate) fn remember_end(c: &mut Conversation, failure: Option<Cause>) {
    let has_marked_port = c.job_state::<HasMarkedPort>().0;
    let progress = c.job().progress();
    let may_be_running = progress.exit_code.is_none()
        && failure.is_some_and(|cause| !matches!(cause, Cause::Changed | Cause::Crashed | Cause::Reset));
    let is_back = failure != Some(Cause::LinkLost) && c.is_at_known_prompt();
    let dialect = c.dialect();
    c.session().remember(|port| match dialect {
        Some(dialect) => {
            (port.activity, port.prompt) = (Activity::AtPrompt, c.known_prompt().map(str::to_owned));
            port.profile = c.snapshot().profile.as_ref().map(|profile| profile.name.clone());
            if dialect.shell_id().is_none() {
                port.owner = Owner::Other;
            }
        }
        None if !has_marked_port => {}
        None if progress.executed == Executed::No || is_back => port.activity = Activity::AtPrompt,
        None if may_be_running => {}
        None => port.activity = Activity::Unknown,
    });
}

/// Finds the prompt, and tries the probe's own key on a shell there. That clears its screen, but
/// also shows an editor that takes the key for text, as bash's does in vi mode.
pub(crate) async fn locate_afresh(c: &mut Conversation) -> Result<(), Failure> {
    if let Waypoint::Ready(dialect) = locate(c, None).await?
        && let Some(shell) = dialect.shell_id()
    {
        shell.retest_editor(c).await?;
    }
    Ok(())
}

/// The command that was not seen to end, if any.
pub(super) fn left_running(c: &Conversation) -> Option<String> {
    if let Activity::Running(command) = c.session().port_memory().activity { Some(command) } else { None }
}

pub(super) fn was_left_at_shell(c: &Conversation) -> bool {
    let port = c.session().port_memory();
    port.activity == Activity::AtPrompt && matches!(port.owner, Owner::Shell { .. })
}

/// Whether the command that was left running would take any key for its answer.
pub(super) fn has_left_key_reader(c: &Conversation) -> bool {
    static READS_KEYS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bread( +-\w+)* +-\w*[nNk]").expect("valid"));
    left_running(c).is_some_and(|command| READS_KEYS.is_match(&command))
}

/// Whether the line that an editor has just drawn in `echo` is that command's question.
pub(super) fn has_drawn_question(c: &Conversation, echo: &str) -> bool {
    use Prompt::{Continuation, Question, Unsure};
    let has_known_prompt = c.session().port_memory().prompt.is_some_and(|known| echo.contains(&known));
    matches!(c.snapshot().prompt, None | Some(Unsure | Continuation | Question))
        && !has_known_prompt
        && left_running(c).is_some()
}

/// Whether `prompt` may be only what that command has printed last.
pub(super) fn may_be_commands_own(c: &Conversation, prompt: Prompt) -> bool {
    let port = c.session().port_memory();
    matches!(prompt, Prompt::Shell | Prompt::Unsure | Prompt::Continuation)
        && matches!(port.activity, Activity::Running(_))
        && (prompt != Prompt::Shell || port.owner != Owner::Other)
        && port.prompt.as_ref() != Some(&c.snapshot().line)
}

pub(super) fn still_running(command: &str) -> Failure {
    Failure::new(Cause::LeftRunning, format!("`{command}` was left running here, and no prompt has been seen since"))
}
