//! A console with no prompt, such as a modem: each answer ends in a result, as `OK` is.
//!
//! Only a profile leads here. The echo is checked as long as there is one, since a command can switch it off.

use std::sync::Arc;

use async_trait::async_trait;
use boardhand_console::Cursor;
use boardhand_profile::Profile;
use boardhand_session::{Activity, Cause, Executed, Failure};
use boardhand_triage::State;

use super::{Dialect, continuation::awaits_rest};
use crate::{
    console::Command,
    conversation::{Conversation, reset},
    debug,
    follow::{CrashWatch, Event, follow},
    line_editor::{LineRules, TypedLine, saw_damage, send_slowly, send_with_enter},
    timing::{DOUBTFUL_PROMPT_QUIET, KEY_ECHO, MODEM_ANSWER},
    verdict::check_fits,
};

/// V.250's key for erasing. It leaves the line's `AT`.
const ERASE: &[u8] = b"\x08";
const ATTEMPTS: usize = 4;

/// How this modem has been found to work.
#[derive(Clone, Default)]
struct Habits {
    /// It acts on CR only when LF follows.
    needs_newline: bool,
    /// The last line was not echoed before its Enter.
    is_mute: bool,
}

pub(super) struct Modem;

#[async_trait]
impl Dialect for Modem {
    fn name(&self) -> &'static str {
        "modem"
    }

    fn title(&self) -> &'static str {
        "a modem"
    }

    fn line_rules(&self) -> LineRules {
        LineRules::UNKNOWN
    }

    async fn run(&self, c: &mut Conversation, command: &Command) -> Result<Option<i32>, Failure> {
        let (command, profile) = (command.text.trim(), c.snapshot().profile.clone().unwrap_or_default());
        if command.is_empty() || command.contains(char::is_control) {
            return Err(Failure::new(Cause::InvalidCommand, "a modem takes one line, with no control character"));
        }
        check_fits(c, &profile, command)?;
        let (typed_at, mut crash_watch) = (c.snapshot().end, CrashWatch::new(c, profile.resets(command)));
        c.job().update(|progress| progress.span.start = typed_at);
        let answer = type_to_modem(c, command, true).await?;
        c.forget_dialect();
        c.begin_output(answer, None);
        let (has_reset, mut has_text) = (crash_watch.reset_test(), false);
        // A result follows an empty line. Without one it may be a message's text, and counts only if nothing follows.
        let (mut is_set_off, mut doubtful_end) = (true, None);
        let end = loop {
            let is_stopped = |c: &Conversation| {
                let asks = profile.continuation_prompt.is_match(&c.snapshot().line);
                c.after(DOUBTFUL_PROMPT_QUIET, asks).filter(|_| asks || has_reset(c) || doubtful_end.is_some())
            };
            match follow(c, &mut crash_watch, is_stopped).await? {
                // Its echo and the empty line before an answer are no output.
                Event::Line(line) if !has_text && ["", command].contains(&line.text.trim()) => {
                    c.state_mut::<Habits>().is_mute &= line.text.trim().is_empty();
                    c.begin_output(line.end, None);
                }
                Event::Line(line) if line.text.trim().is_empty() => is_set_off = true,
                Event::Line(line) => {
                    has_text = true;
                    c.job().update(|progress| progress.executed = Executed::Yes);
                    doubtful_end = profile.results.is_match(line.text.trim()).then_some(line.end);
                    if doubtful_end.is_some() && is_set_off {
                        break line.end;
                    }
                    is_set_off = false;
                }
                Event::Idle(true) => {
                    c.job().update(|progress| progress.executed = Executed::Unknown);
                    return Err(awaits_rest(c));
                }
                Event::Idle(false) if let Some(end) = doubtful_end => break end,
                Event::Idle(false) if !profile.resets(command) => return Err(reset()),
                Event::Idle(false) | Event::WentDown => return Ok(None),
            }
        };
        c.end_output(end, "", end);
        c.session().confirm(State::Application, end..end);
        c.set_dialect(&Self);
        Ok(None)
    }
}

/// Sends the harmless command of `profile`. If a result comes, the console is known to be such a one.
pub(crate) async fn greet_modem(
    c: &mut Conversation,
    profile: &Arc<Profile>,
) -> Result<Option<&'static dyn Dialect>, Failure> {
    let Some(greeting) = &profile.probe else { return Ok(Some(adopt(c, profile))) };
    let has_result = |c: &Conversation| {
        c.now(()).filter(|_| c.lines().iter().any(|line| profile.results.is_match(line.text.trim())))
    };
    // A modem that finds its rate from the first characters may not answer those.
    for _ in 0..2 {
        debug!("sending {greeting:?}, to which `{}` would answer", profile.name);
        c.catch_up().await?;
        let from = c.snapshot().end;
        c.send([greeting, c.settings().enter].concat().as_bytes()).await?;
        let mut habits = Habits::default();
        if c.until(MODEM_ANSWER, has_result).await?.is_none() {
            if c.snapshot().prompt.is_some() {
                break;
            }
            habits.needs_newline = c.settings().enter == "\r";
            c.send(if habits.needs_newline { b"\n" } else { b"" }).await?;
            if c.until(MODEM_ANSWER, has_result).await?.is_none() {
                continue;
            }
        }
        // That may have been the result of an earlier command, with ours still to come.
        if matches!(c.session().port_memory().activity, Activity::Running(_)) {
            c.until(MODEM_ANSWER, |c| c.after(DOUBTFUL_PROMPT_QUIET, ())).await?;
        }
        *c.state_mut() = habits;
        c.session().annotate(from..c.snapshot().line_start, None);
        return Ok(Some(adopt(c, profile)));
    }
    Ok(None)
}

fn adopt(c: &mut Conversation, profile: &Arc<Profile>) -> &'static dyn Dialect {
    c.session().profiles().prove(profile.clone());
    c.refresh();
    c.learn_prompt(&Modem);
    &Modem
}

/// Enters `text`, and returns where its answer starts.
pub(super) async fn type_to_modem(c: &mut Conversation, text: &str, is_command: bool) -> Result<Cursor, Failure> {
    let line = if is_command { TypedLine::command } else { TypedLine::new }(text, LineRules::UNKNOWN);
    for _ in 0..ATTEMPTS {
        c.catch_up().await?;
        let before = c.row().left;
        c.session().expect_echo(text, "");
        send_slowly(c, &c.session().options().encoding.encode(text).0).await?;
        // An unsolicited result may part the echo.
        let echo =
            |c: &Conversation| String::from_iter(c.lines().iter().map(|line| line.text.as_str())) + &c.row().left;
        let is_echoed = |c: &Conversation| echo(c) == before.clone() + text;
        let limit = if c.state::<Habits>().is_mute { Default::default() } else { c.scale(KEY_ECHO) };
        c.until(limit, |c| c.now(()).filter(|_| is_echoed(c))).await?;
        let is_mute = !is_echoed(c) && (c.state::<Habits>().is_mute || echo(c) == before);
        if is_echoed(c) || is_mute {
            c.state_mut::<Habits>().is_mute = is_mute;
            c.job().update(|progress| progress.is_unverified = is_mute && c.may_lose_bytes());
            let answer = if is_mute { c.snapshot().line_start } else { c.transcript().end() };
            send_with_enter(c, &line, "").await?;
            c.send(if c.state::<Habits>().needs_newline { b"\n" } else { b"" }).await?;
            return Ok(answer);
        }
        if c.lines().is_empty() {
            saw_damage(c);
        }
        discard_line(c, text).await?;
    }
    Err(Failure::new(Cause::NoisyLine, "the command never came back as typed, so it was not entered"))
}

/// Erases the line, and enters what cannot be erased, which a modem answers with a result or not at all.
async fn discard_line(c: &mut Conversation, text: &str) -> Result<(), Failure> {
    debug!("the echo is wrong; erasing the line");
    send_slowly(c, &ERASE.repeat(text.len() + 2)).await?;
    c.catch_up().await?;
    let profile = c.snapshot().profile.clone().unwrap_or_default();
    c.send(c.settings().enter.as_bytes()).await?;
    let has_result = |c: &Conversation| c.lines().iter().any(|line| profile.results.is_match(line.text.trim()));
    c.until(MODEM_ANSWER, |c| c.now(()).filter(|_| has_result(c))).await.map(drop)
}
