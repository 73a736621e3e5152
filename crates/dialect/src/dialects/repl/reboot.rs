//! A firmware's restart: asking for one, and noticing one that ends a command.

use boardhand_console::Cursor;
use boardhand_profile::Stage;
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

use super::prepare_prompt;
use crate::{
    conversation::Conversation,
    debug,
    dialects::{CommandOutput, modem::type_to_modem},
    follow::CrashWatch,
    line_editor::{LineEditor, LineRules, TypedLine, enter_line},
    timing::{DOUBTFUL_PROMPT_QUIET, LATE_BANNER, QUESTION_QUIET, REBOOT_DELAY},
};

/// How far back from a prompt the bytes are looked at that show it to be a boot's first.
const LEAD_BYTES: Cursor = 64;

/// Whether the prompt at `prompt_at` follows a restart. `is_expected` says that the command was to cause one.
pub(super) async fn has_restarted(
    c: &mut Conversation,
    crash_watch: &CrashWatch,
    is_expected: bool,
    prompt_at: Cursor,
) -> Result<bool, Failure> {
    let profile = c.state::<LineEditor>().profile.clone();
    let Some(profile) = profile.filter(|profile| profile.stage != Stage::Program) else { return Ok(false) };
    let (_, lead) = c.session().with_log(|log| log.read(prompt_at.saturating_sub(LEAD_BYTES)..prompt_at));
    let has_reset = crash_watch.reset_test();
    if is_expected || profile.before_first_prompt.is_match(&String::from_utf8_lossy(&lead)) {
        c.until(LATE_BANNER, |c| c.now(()).filter(|_| has_reset(c))).await?;
    }
    Ok(has_reset(c))
}

enum Answer {
    Reset,
    Confirm,
    Question,
    Prompt,
}

/// Enters `command`, and returns once the board has shown that it restarts.
pub(crate) async fn reboot_at_prompt(c: &mut Conversation, command: &str) -> Result<(), Failure> {
    let (profile, has_reset) =
        (c.snapshot().profile.clone().unwrap_or_default(), CrashWatch::new(c, true).reset_test());
    let answer = if profile.is_promptless() {
        type_to_modem(c, command, false).await?
    } else {
        prepare_prompt(c, command).await?;
        enter_line(c, TypedLine::new(command, LineRules::TESTED)).await?
    };
    c.forget_dialect();
    let has_error = |c: &Conversation| c.lines().iter().any(|line| profile.errors.is_match(&line.text));
    let mut may_confirm = true;
    loop {
        let classify = |c: &Conversation| match c.snapshot() {
            _ if has_reset(c) => c.now(Answer::Reset),
            _ if has_error(c) => c.after(DOUBTFUL_PROMPT_QUIET, Answer::Prompt),
            snapshot if may_confirm && profile.reboot_question.is_match(&snapshot.line) => c.now(Answer::Confirm),
            snapshot if snapshot.prompt == Some(Prompt::Question) => c.after(QUESTION_QUIET, Answer::Question),
            _ if profile.is_promptless() => c.after(4 * REBOOT_DELAY, Answer::Prompt),
            _ => c.after(REBOOT_DELAY, Answer::Prompt).filter(|_| c.has_new_line(answer) && c.is_at_known_prompt()),
        };
        let failure = match c.until(c.time_left(), classify).await {
            Ok(Some(Answer::Reset)) => return Ok(()),
            Ok(Some(Answer::Confirm)) => {
                debug!("confirming the reboot with Enter");
                may_confirm = false;
                c.send(c.settings().enter.as_bytes()).await?;
                continue;
            }
            // A port that the board itself provides goes away with it, and its banner is missed.
            Err(failure) if failure.cause == Cause::LinkLost => {
                c.session().went_down(true);
                return Ok(());
            }
            // Nothing could show more.
            Ok(Some(Answer::Prompt)) if profile.banner.is_empty() && !has_error(c) && !profile.is_promptless() => {
                c.session().count_replacement();
                return Ok(());
            }
            Ok(Some(Answer::Question)) => {
                let message = format!("after `{command}` the console asks `{}`", c.snapshot().line.trim());
                Failure::new(Cause::NeedsInput, message)
            }
            Ok(Some(Answer::Prompt) | None) => {
                let lines = c.lines().iter().filter(|line| line.end > answer).map(|line| line.text.clone()).collect();
                let what = format!("`{command}` was entered, and no banner has shown a reset");
                CommandOutput { exit_code: None, lines }.explain(Cause::NoRoute, &what)
            }
            Err(failure) => failure,
        };
        return Err(failure);
    }
}
