//! Asking a shell who it is, and whether it has a line editor.

use boardhand_console::Cursor;
use boardhand_session::{Cause, Failure, Owner};
use boardhand_triage::Prompt;

use super::{
    Posix,
    delivery::{define_base, enter_bare},
    echo::restore_echo,
    functions::{QUESTION, ShellSetup, answer, resembles_answer},
};
use crate::{
    CTRL_U,
    conversation::Conversation,
    debug,
    dialects::{ShellId, question::ask},
    line_editor::{checks_every_echo, echo_timeout, interrupt_line},
    timing::ERASED_QUIET,
};

/// How often the question is put before a line that damages its answers is given up.
const MAX_QUESTIONS: usize = 8;
/// Ctrl-N asks an editor for a later line of its history, and there is none. A tty echoes it as `^N`.
const EDITOR_TEST: &[u8] = b"\x0e ";

/// What came of asking a shell who it is.
#[derive(PartialEq)]
pub(super) enum Answer {
    Shell,
    /// Something answered, and not as a shell does.
    Other,
    /// No prompt came back.
    None,
}

#[async_trait::async_trait]
impl ShellId for Posix {
    fn current(&self, c: &Conversation) -> Option<String> {
        shell_id(c)
    }

    async fn assign(&self, c: &mut Conversation) -> Result<(), Failure> {
        define_base(c).await
    }

    async fn enter_bare(&self, c: &mut Conversation, text: &str) -> Result<Cursor, Failure> {
        enter_bare(c, text).await
    }

    async fn retest_editor(&self, c: &mut Conversation) -> Result<(), Failure> {
        match c.session().port_memory().owner {
            Owner::Shell { id, has_editor: true } => test_editor(c, id, b"\x0c ", "^L ").await,
            _ => Ok(()),
        }
    }
}

pub(super) fn shell_id(c: &Conversation) -> Option<String> {
    c.state::<Option<ShellSetup>>().as_ref().map(|setup| setup.shell.clone())
}

/// Learns which shell this is, and which of our functions it has. On a link that may damage bytes, an
/// unexpected answer counts only once it has come twice.
pub(super) async fn ask_shell(c: &mut Conversation) -> Result<Answer, Failure> {
    let (prompt, mut seen_once) = (c.snapshot().line.clone(), Vec::<Option<ShellSetup>>::new());
    for _ in 0..MAX_QUESTIONS {
        let is_back = match ask(c, QUESTION).await {
            Ok(is_back) => is_back,
            Err(failure) => {
                restore_echo(c, failure).await?;
                continue;
            }
        };
        let setup = c.lines().iter().find_map(|line| answer(&line.text));
        let is_cut = c.snapshot().prompt == Some(Prompt::Continuation) && c.snapshot().line != prompt;
        match setup {
            Some(setup) => {
                if is_expected(c, setup.as_ref()) || seen_once.contains(&setup) || !c.may_lose_bytes() {
                    debug!(
                        "a POSIX shell has answered; it has {}",
                        if setup.is_some() { "our functions" } else { "none of our functions" }
                    );
                    *c.state_mut::<Option<ShellSetup>>() = setup;
                    c.clear_nested();
                    return Ok(Answer::Shell);
                }
                debug!("the shell's answer is unexpected, and may be damaged; asking again");
                seen_once.push(setup);
            }
            None if !c.may_lose_bytes() => return Ok(if is_back { Answer::Other } else { Answer::None }),
            // A damaged byte has entered the start of the question, and the shell waits for the rest.
            None if is_cut => {
                c.session().note_damage();
                interrupt_line(c, &prompt).await?;
            }
            None if c.lines().iter().any(|line| resembles_answer(&line.text)) => c.session().note_damage(),
            None => return Ok(if is_back { Answer::Other } else { Answer::None }),
        }
    }
    Err(Failure::new(Cause::NoisyLine, "this seems to be a shell, but none of its answers arrived whole"))
}

fn is_expected(c: &Conversation, setup: Option<&ShellSetup>) -> bool {
    let known = c.state::<Option<ShellSetup>>().as_ref().map(|setup| &setup.shell);
    let Some(ShellSetup { shell, .. }) = setup else { return known.is_none() };
    known == Some(shell) || matches!(c.session().port_memory().owner, Owner::Shell { id, .. } if id == *shell)
}

/// Finds out whether a shell that is new to this port has a line editor, and so can answer a probe.
pub(super) async fn remember_shell(c: &mut Conversation) -> Result<(), Failure> {
    let id = shell_id(c).unwrap_or_default();
    let is_known = |owner| matches!(owner, Owner::Shell { id: known, .. } if known == id && !id.is_empty());
    if !checks_every_echo(c) || is_known(c.session().port_memory().owner) {
        return Ok(());
    }
    test_editor(c, id, EDITOR_TEST, "^N ").await
}

/// `echo` is what `keys` look like where no editor takes them.
async fn test_editor(c: &mut Conversation, id: String, keys: &[u8], echo: &str) -> Result<(), Failure> {
    c.catch_up().await?;
    let (prompt, timeout) = (c.row(), echo_timeout(c));
    c.send(keys).await?;
    c.until(timeout, |c| c.now(()).filter(|_| c.row() != prompt && c.row().left.ends_with(' '))).await?;
    let has_editor = !c.row().left.ends_with(echo);
    debug!("tested with \"{}\" whether the shell has a line editor: {has_editor}", keys.escape_ascii());
    c.send(&CTRL_U.repeat(2)).await?;
    c.until(timeout, |c| c.after(ERASED_QUIET, ()).filter(|_| c.row() == prompt)).await?;
    c.session().remember(|port| port.owner = Owner::Shell { id, has_editor });
    Ok(())
}
