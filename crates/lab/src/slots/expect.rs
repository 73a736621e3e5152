//! Waiting for one of a list of literal prompts.
//!
//! A prompt's text may also be in the echo or in the output. So it counts only in the last line,
//! and only once the other side has paused there.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use boardhand_console::{Cursor, Excerpt};
use boardhand_session::{LinkState, Watch};
use boardhand_triage::State;
use tokio::time::{Instant, sleep_until};

use super::{Held, Manner};
use crate::{Code, Error, Reply, Status, lab::Visit, limits};

const SURE_PAUSE: Duration = Duration::from_millis(40);
const DOUBTFUL_PAUSE: Duration = Duration::from_millis(500);

struct Prompts<'a> {
    wanted: Vec<&'a str>,
    vetoes: Vec<&'a str>,
    message: &'a str,
    /// Whether a line that has ended will do, as a modem's `OK` does.
    takes_ended_lines: bool,
    is_vetoed: bool,
    /// Whether the last line that ended, and was not blank, ended in a prompt.
    has_ended_in_prompt: bool,
}

impl<'a> Prompts<'a> {
    fn new(entries: impl Iterator<Item = &'a String>, message: &'a str, takes_ended_lines: bool) -> Self {
        let entries = entries.map(|entry| entry.trim_matches(['\r', '\n'])).filter(|entry| !entry.trim().is_empty());
        let (vetoes, wanted): (Vec<_>, _) = entries.partition(|entry| entry.len() > 1 && entry.starts_with('!'));
        let vetoes = vetoes.into_iter().map(|veto| &veto[1..]).collect();
        Self { wanted, vetoes, message, takes_ended_lines, is_vetoed: false, has_ended_in_prompt: false }
    }

    fn line(&mut self, line: &str) {
        let is_echo = || self.message.lines().any(|sent| !sent.trim().is_empty() && sent.trim() == line.trim());
        if line.trim().is_empty() {
            return;
        }
        let is_prompt = self.wanted.iter().any(|prompt| ends_in(line, prompt));
        let is_vetoed = self.vetoes.iter().any(|veto| line.contains(veto));
        let counts = (is_prompt || is_vetoed) && !is_echo();
        (self.has_ended_in_prompt, self.is_vetoed) = (is_prompt && counts, self.is_vetoed || (is_vetoed && counts));
    }

    /// How long the other side must rest at the `unfinished` line for this to be its prompt.
    fn pause(&self, unfinished: &str) -> Option<Duration> {
        if self.is_vetoed || self.vetoes.iter().any(|veto| unfinished.contains(veto)) {
            return None;
        }
        if unfinished.trim().is_empty() {
            return (self.takes_ended_lines && self.has_ended_in_prompt).then_some(DOUBTFUL_PAUSE);
        }
        let asks = unfinished.trim_end().ends_with([':', '>', '#', '$', '%', '?', ']', ')']);
        let pause = |prompt: &&str| match ends_in(unfinished, prompt) {
            true if !self.message.contains(prompt.trim()) => Some(SURE_PAUSE),
            is_at_end => (is_at_end || (asks && unfinished.contains(prompt))).then_some(DOUBTFUL_PAUSE),
        };
        self.wanted.iter().filter_map(pause).min()
    }
}

fn ends_in(line: &str, prompt: &str) -> bool {
    line.contains(prompt) && line.trim_end().ends_with(prompt.trim_end())
}

impl Visit<'_> {
    /// Awaits a prompt in what arrives from `from` on, in answer to `message`. However that ends,
    /// the reply has all that was unread.
    pub(super) async fn expect(&self, held: &Held, from: Cursor, message: &str) -> Reply {
        let own = if let Manner::Prompted { prompts, .. } = &held.manner { &prompts[..] } else { &[] };
        let entries = boardhand_compat::config::Settings::of(&self.config).pty_server.prompts.iter().chain(own);
        let mut prompts = Prompts::new(entries, message, !held.has_open_prompts.load(Relaxed));
        let (session, deadline) =
            (held.session(), Instant::now() + boardhand_compat::config::Settings::of(&self.config).pty_server.timeout);
        let knows_of_crash = held.entry.last_told(self.caller).is_some_and(|told| told.state == State::Crashed);
        let mut watch = Watch::new(session, from);
        let (status, is_open) = loop {
            watch.look();
            watch.transcript.by_ref().filter(|line| !line.is_kernel()).for_each(|line| prompts.line(&line.text));
            // With no terminal, nothing wraps.
            let cols = if held.entry.origin.has_terminal { session.size().cols } else { u16::MAX };
            let (unfinished, snapshot) = (watch.transcript.unfinished(cols.into()).left, &watch.snapshot);
            let end = match prompts.pause(&unfinished) {
                _ if !watch.is_current() => None,
                _ if snapshot.link.why_down().is_some() => Some((snapshot.heard_at, Status::Closed)),
                _ if snapshot.state == State::Crashed && !knows_of_crash => {
                    Some((snapshot.heard_at + DOUBTFUL_PAUSE, Status::Crashed))
                }
                pause => pause.map(|pause| (snapshot.text_at + pause, Status::Matched)),
            };
            let (due, status) = end.map_or((deadline, Status::Timeout), |(due, status)| (due.min(deadline), status));
            if due <= Instant::now() {
                break (status, !unfinished.trim().is_empty());
            }
            tokio::select! {
                () = watch.changed() => {}
                () = sleep_until(due) => {}
            }
        };
        held.has_open_prompts.fetch_or(status == Status::Matched && is_open, Relaxed);

        let (mut reply, unread) = (Reply::of(status), held.entry.unread(self.caller));
        self.show_history(&held.entry, unread..watch.snapshot.end, Excerpt::new(limits::MAX_REPLY_CHARS), &mut reply);
        reply.notes.extend(reply.omitted.map(|chars| format!("{chars} characters are left out of the middle.")));
        match (status, &watch.snapshot.link) {
            (Status::Closed, LinkState::Ended { why, exit_code: Some(0) }) => reply = reply.note(why),
            (Status::Closed, down) => {
                reply.error = Some(Error::new(Code::Disconnected, down.why_down().unwrap_or_default()));
            }
            (Status::Crashed, _) => reply.error = Some(Error::new(Code::BoardCrashed, "the kernel has panicked")),
            _ => {}
        }
        reply
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(entries: &[&str], message: &str, output: &str) -> Option<Duration> {
        let entries: Vec<String> = entries.iter().map(|entry| entry.to_string()).collect();
        let (mut prompts, (ended, unfinished)) =
            (Prompts::new(entries.iter(), message, true), output.rsplit_once('\n').unwrap_or(("", output)));
        ended.lines().for_each(|line| prompts.line(line));
        prompts.pause(unfinished)
    }

    #[test]
    fn only_the_last_line_holds_the_prompt() {
        assert_eq!(pause(&["]$"], "ls", "ls\n[me ~]$ "), Some(SURE_PAUSE));
        assert_eq!(pause(&["]$"], "ls", "ls\n[me ~]$ in a file\n"), None);
        assert_eq!(pause(&["login:"], "", "Last login: Monday"), None);
        assert_eq!(pause(&["password"], "", "password for me: "), Some(DOUBTFUL_PAUSE));
        assert_eq!(pause(&["OK\r\n"], "AT", "AT\nOK\n\n"), Some(DOUBTFUL_PAUSE));
    }

    #[test]
    fn the_echo_is_neither_prompt_nor_veto() {
        assert_eq!(pause(&[">>>"], "echo >>>", "echo >>>\n"), None);
        assert_eq!(pause(&[">>>"], "echo >>>", "echo >>>"), Some(DOUBTFUL_PAUSE));
        assert_eq!(pause(&[">>>", "!busy"], "busy?", "busy?\nno\n>>> "), Some(SURE_PAUSE));
        assert_eq!(pause(&[">>>", "!busy"], "state", "state\nbusy\n>>> "), None);
    }
}
