//! Noticing that the program at the prompt has gone, and that another has the console.
//!
//! A shell can log out, or a REPL end, just after its prompt was found. The next program echoes too, so a
//! complete echo does not show who is reading.

use boardhand_console::Row;
use boardhand_profile::Stage;
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

use super::{
    TypedLine,
    clear::{erase_line, interrupt_line},
    echo::{MAX_DEBRIS, resembles, shown_text},
    editor::{EchoSource, LineEditor, MAX_TESTS, answers_keys},
    erase::empty_line,
};
use crate::{conversation::Conversation, route::fail_as_changed, timing::STEP};

/// Fails unless the REPL still reads input. Its prompt proves nothing, since it stays on screen when the
/// REPL is killed.
pub(crate) async fn check_repl_listens(c: &mut Conversation) -> Result<(), Failure> {
    c.catch_up().await?;
    if c.state::<LineEditor>().echo_source.tells_prompts() && is_standalone(c) && !c.is_at_known_prompt() {
        return if empty_line(c).await? || empty_line(c).await? { Ok(()) } else { await_other_prompt(c).await };
    }
    if c.state::<LineEditor>().echo_source != EchoSource::Editor {
        return if may_have_ended(c) { await_other_prompt(c).await } else { Ok(()) };
    }
    for _ in 0..MAX_TESTS {
        if answers_keys(c, EchoSource::Editor).await? || has_other_prompt(c) {
            return Ok(());
        }
    }
    await_other_prompt(c).await
}

/// Whether no shell would take over if the program at the prompt ended. Text after its prompt is then
/// only its own.
pub(crate) fn is_standalone(c: &Conversation) -> bool {
    let editor = c.state::<LineEditor>();
    let is_board = c.session().endpoint().was_running() && editor.echo_source.tells_prompts();
    let is_firmware = editor.profile.as_ref().map_or(is_board, |profile| profile.stage != Stage::Program);
    editor.echo_source == EchoSource::Firmware || (is_firmware && !c.is_nested())
}

/// Whether a newline has followed a REPL's prompt. The REPL may have printed it, or may have ended, so that
/// the tty now echoes for its shell.
pub(super) fn may_have_ended(c: &Conversation) -> bool {
    let editor = c.state::<LineEditor>();
    let is_buried = !editor.prompt.is_empty() && c.row().left.is_empty();
    is_buried && !is_standalone(c) && c.has_terminal() && c.settings().has_echo
}

fn has_other_prompt(c: &Conversation) -> bool {
    is_foreign(c, &c.snapshot().line, &c.state::<LineEditor>().prompt, Some(Prompt::Application))
}

/// Fails unless a new prompt comes. Ctrl-C would draw one, but could ruin the work of whatever runs now.
pub(super) async fn await_other_prompt(c: &mut Conversation) -> Result<(), Failure> {
    let was_buried = c.row().left.is_empty();
    let has_come = |c: &Conversation| has_other_prompt(c) || (was_buried && c.snapshot().prompt.is_some());
    let message = "the prompt no longer listens, and its program may have ended, so Enter was never pressed";
    let prompted = c.until(STEP, |c| c.now(()).filter(|_| has_come(c))).await?;
    prompted.ok_or_else(|| Failure::new(Cause::NoPrompt, message))
}

/// Fails if another program's prompt has come since what was `typed` of `line` was begun at `prompt`.
pub(super) async fn check_listener(
    c: &mut Conversation,
    line: &TypedLine<'_>,
    prompt: &Row,
    typed: &str,
) -> Result<(), Failure> {
    let own = match line.rules.prompt {
        Prompt::Application if line.is_at_prompt() => c.state::<LineEditor>().prompt.as_str(),
        // Our own questions and answers go to logins and unknown prompts too.
        Prompt::Application => return Ok(()),
        Prompt::Bootloader => c.known_prompt().unwrap_or_default(),
        // A shell's last prompt is whatever came after its last line, which may be a login's.
        _ => "",
    };
    let prompts = match typed {
        "" => vec![prompt.left.clone()],
        _ => new_prompts(&prompt.left, typed, &shown_text(c), &c.row().left),
    };
    let is_foreign = |shown: &String| is_foreign(c, shown, own, Some(line.rules.prompt));
    let Some(left) = prompts.into_iter().find(is_foreign) else { return Ok(()) };
    match c.session().classify_by_itself(&left) {
        // Keys that the last program left unread are in this one's line. They are not shown, and Ctrl-U
        // misses them.
        Some(Prompt::Shell | Prompt::Bootloader) => interrupt_line(c, &left).await?,
        _ if !typed.is_empty() => _ = erase_line(c, &Row { left: left.clone(), right: String::new() }).await?,
        _ => {}
    }
    Err(prompt_changed(c, &left))
}

/// Whether `shown` is surely the prompt of another program than the one whose prompt is `own`, of this
/// `kind`.
pub(crate) fn is_foreign(c: &Conversation, shown: &str, own: &str, kind: Option<Prompt>) -> bool {
    use Prompt::{Activate, Application, Bootloader, Locked, Login, Password, Shell, VendorCli};
    // A program that is killed ends no line, so the next prompt follows its own.
    let is_more_than_debris = |rest: &&str| rest.ends_with(' ') || rest.len() > MAX_DEBRIS;
    let rest = shown.strip_prefix(own).filter(is_more_than_debris);
    let shown = rest.filter(|_| c.session().classify_by_itself(shown) != kind).unwrap_or(shown);
    match (kind, c.session().classify_by_itself(shown)) {
        _ if resembles(shown, own) => false,
        (Some(Application), Some(Application)) => {
            let [shown, own] = [shown, own].map(|prompt| c.session().profiles().at(prompt));
            shown.is_some() && shown != own
        }
        (Some(Application | Bootloader), Some(Shell)) => true,
        (_, shown @ Some(Activate | Login | Password | Locked | VendorCli | Bootloader)) => shown != kind,
        _ => false,
    }
}

pub(crate) fn prompt_changed(c: &mut Conversation, prompt: &str) -> Failure {
    fail_as_changed(c, &format!("the prompt has changed to `{}`", prompt.trim()))
}

/// What may be a new prompt in `row`, in front of the last keys that were `typed` at `prompt`.
/// `shown` is all that has come since, and ends with `row`.
fn new_prompts(prompt: &str, typed: &str, shown: &str, row: &str) -> Vec<String> {
    if !prompt.is_empty() && row.starts_with(prompt) {
        return Vec::new();
    }
    let echo = row.char_indices().map(|(at, _)| at).find(|at| typed.ends_with(&row[*at..])).unwrap_or(row.len());
    // The blank that ends a prompt can be mistaken for a typed one.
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
