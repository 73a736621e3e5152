//! Noticing that a line's listener has gone, and that something else has the console.
//!
//! A shell can log out, or a REPL end, just after its prompt was found. Whatever comes next echoes
//! too, so a whole echo does not show who has the line.

use boardhand_console::Row;
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

use super::{Echoer, MAX_TESTS, Program, Typing, echo::MAX_DEBRIS, resembles};
use crate::{
    Dialect,
    talk::{Conversation, STEP},
};

impl Conversation {
    /// Fails unless the REPL still listens. Its prompt proves nothing, as one that is killed leaves it standing.
    pub(crate) async fn check_repl_listens(&mut self) -> Result<(), Failure> {
        self.forget().await?;
        if self.memory.editor.echoer != Echoer::Editor {
            return if self.may_have_ended() { self.await_successor().await } else { Ok(()) };
        }
        for _ in 0..MAX_TESTS {
            if self.answers_keys(Echoer::Editor).await? || self.has_successor() {
                return Ok(());
            }
        }
        self.await_successor().await
    }

    /// Whether a newline has followed the prompt of a REPL. It may have printed that, or have ended
    /// and left the tty to echo for its shell. Firmware has no shell to go back to.
    pub(super) fn may_have_ended(&self) -> bool {
        let editor = &self.memory.editor;
        let is_buried = !editor.prompt.is_empty() && self.row().left.is_empty();
        is_buried && editor.echoer != Echoer::Firmware && self.has_terminal() && self.settings.has_echo
    }

    fn has_successor(&self) -> bool {
        self.is_foreign(&self.snapshot().line, &self.memory.editor.prompt, Some(Prompt::Application))
    }

    /// Fails unless a new prompt comes. Ctrl-C would draw one, but could ruin the work of whatever runs now.
    pub(super) async fn await_successor(&mut self) -> Result<(), Failure> {
        let was_buried = self.row().left.is_empty();
        let has_come = |talk: &Self| talk.has_successor() || (was_buried && talk.snapshot().prompt.is_some());
        let message = "the prompt no longer listens, and its program may have ended, so Enter was never pressed";
        let prompted = self.until(STEP, |talk| talk.now(()).filter(|_| has_come(talk))).await?;
        prompted.ok_or_else(|| Failure::new(Cause::NoPrompt, message))
    }

    /// Fails if another program's prompt has come since what was `typed` of `line` was begun at `prompt`.
    pub(super) async fn check_listener(&mut self, line: &Typing<'_>, prompt: &Row, typed: &str) -> Result<(), Failure> {
        let own = match line.listener {
            Dialect::Prompt if line.is_command => self.memory.editor.prompt.as_str(),
            // Our own questions and answers go to logins and unknown prompts too.
            Dialect::Prompt => return Ok(()),
            Dialect::Bootloader => self.memory.prompt.as_deref().unwrap_or_default(),
            // A shell's last prompt is whatever came after its last line, which may be a login's.
            Dialect::Posix | Dialect::PowerShell | Dialect::Cmd => "",
        };
        let prompts = match typed {
            "" => vec![prompt.left.clone()],
            _ => new_prompts(&prompt.left, typed, &self.shown(), &self.row().left),
        };
        let is_foreign = |shown: &String| self.is_foreign(shown, own, Some(line.listener.prompt()));
        let Some(left) = prompts.into_iter().find(is_foreign) else { return Ok(()) };
        match self.session.classify_by_itself(&left) {
            // Keys that the last program left unread are in this one's line, unseen and beyond Ctrl-U.
            Some(Prompt::Shell | Prompt::Bootloader) => self.interrupt_line(&left).await?,
            _ if !typed.is_empty() => _ = self.erase_line(&Row { left: left.clone(), right: String::new() }).await?,
            _ => {}
        }
        Err(self.taken_over(&left))
    }

    /// Whether `shown` is surely the prompt of something else than `own`, which is of this `kind`.
    pub(crate) fn is_foreign(&self, shown: &str, own: &str, kind: Option<Prompt>) -> bool {
        use Prompt::{Activate, Application, Bootloader, Locked, Login, Password, Shell, VendorCli};
        // A program that is killed ends no line, so the next prompt follows its own.
        let is_more_than_debris = |rest: &&str| rest.ends_with(' ') || rest.len() > MAX_DEBRIS;
        let rest = shown.strip_prefix(own).filter(is_more_than_debris);
        let shown = rest.filter(|_| self.session.classify_by_itself(shown) != kind).unwrap_or(shown);
        match (kind, self.session.classify_by_itself(shown)) {
            _ if resembles(shown, own) => false,
            (Some(Application), Some(Application)) => ![Program::Other, Program::at(own)].contains(&Program::at(shown)),
            (Some(Application | Bootloader), Some(Shell)) => true,
            (_, shown @ Some(Activate | Login | Password | Locked | VendorCli | Bootloader)) => shown != kind,
            _ => false,
        }
    }

    pub(crate) fn taken_over(&mut self, prompt: &str) -> Failure {
        self.changed(&format!("the prompt has changed to `{}`", prompt.trim()))
    }
}

/// What may be a new prompt in `row`, in front of the last keys that were `typed` at `prompt`.
/// `shown` is all that has come since, and ends with `row`.
fn new_prompts(prompt: &str, typed: &str, shown: &str, row: &str) -> Vec<String> {
    if !prompt.is_empty() && row.starts_with(prompt) {
        return Vec::new();
    }
    let echo = row.char_indices().map(|(at, _)| at).find(|at| typed.ends_with(&row[*at..])).unwrap_or(row.len());
    // The blank that ends a prompt can pass for one of the line's.
    let ends = row[echo..].starts_with(' ').then_some(echo + 1).into_iter().chain([echo]);
    let expected = [prompt, typed].concat();
    let is_wrapped_text = |end: &usize| expected.starts_with(&shown[..shown.len() - row.len() + end]);
    ends.filter(|end| echo > 0 && !is_wrapped_text(end)).map(|end| row[..end].to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompts(typed: &str, rows: &[&str]) -> Vec<String> {
        new_prompts(">>> ", typed, &rows.concat(), rows[rows.len() - 1])
    }

    #[test]
    fn a_prompt_is_found_in_front_of_the_echo() {
        assert_eq!(prompts("print(1)", &[">>> pr", "~ # int(1)"]), ["~ # "]);
        assert_eq!(prompts("max(1, 2)", &[">>> max(1,", "~ # 2)"]), ["~ # ", "~ #"]);
        assert_eq!(prompts("x = 1 # one", &[">>> x", "# "]), ["# "]);
    }

    #[test]
    fn a_commands_own_text_is_no_prompt() {
        let cut = [">>> x = 1 # "];
        let wrapped_and_cut = [">>> x = ", "1 # "];
        let wrapped_with_a_gap = [">>> x = ", "1 # ne"];
        let damaged_and_wrapped = [">>> y = 1 ", "# one"];
        for rows in [&cut[..], &wrapped_and_cut, &wrapped_with_a_gap, &damaged_and_wrapped] {
            assert!(prompts("x = 1 # one", rows).is_empty(), "{rows:?}");
        }
    }
}
