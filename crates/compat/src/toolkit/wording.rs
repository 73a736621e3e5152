//! Errors, hints and notes for a model that has the toolkit's tools.

use boardhand_api::{Hint, JobReport, Note, Reader, Reply};
use boardhand_session::Executed;

use super::{kind::Kind, text::lines};
use crate::wording::WithoutTools;

/// A hint names the tools for the kind of session that it is about.
impl Reader for Kind {
    fn advice(&self, hint: &Hint) -> Option<String> {
        let [write, read, close] = ["write", "read", "close"].map(|verb| self.tool(verb));
        let (stop, login) = (self.interrupt_tool(), self.login_tool());
        Some(match hint {
            Hint::Text(text) => text.clone(),
            Hint::FollowOtherJob | Hint::FollowEarlierCommand | Hint::AwaitPowerJob => {
                format!("Follow it with {read}, answer it with {write}, or stop it with {stop}.")
            }
            Hint::AnswerOrInterrupt => format!("Answer it with {write}, or leave it with {stop}."),
            Hint::NoPrompt | Hint::NoTerminal => {
                format!(
                    "Look with {read}. {stop} stops a program; an unusual prompt needs `promptPattern` in the config."
                )
            }
            Hint::LeaveToPerson | Hint::ChoosePlace => "Try again when it is free.".into(),
            Hint::SuspectBaud => "What arrives is garbled, so the baud rate is probably wrong.".into(),
            Hint::Reopen => format!("{read} still has the output. A lost link is reopened by itself."),
            Hint::Recover => format!("Read the trace with {read}, and have the board reset."),
            Hint::SetLogin => format!("Set `loginUsername` and `loginPassword` in the config, or log in with {write}."),
            Hint::DrawNewChallenge => format!("Do not guess. {login} without a key draws a new challenge."),
            Hint::GiveKey => format!("Get the key from the user, and give it to {login}."),
            Hint::GoOnByHand => format!("Go on by hand with {write}."),
            Hint::UseOrCloseSession | Hint::CloseSomeSessions => {
                format!("{close} closes a session.")
            }
            Hint::ListPorts | Hint::ListPlaces if *self == Self::Serial => {
                "Check the name and the cable; port_scan_tool lists the ports.".into()
            }
            _ => return None,
        })
    }

    /// The tools have their own words for a gap in the log, and for a job that has not ended.
    fn note(&self, note: &Note) -> Option<String> {
        WithoutTools.note(note).filter(|_| !matches!(note, Note::Gap { .. })).map(|text| format!("[{text}]"))
    }
}

pub fn notes<T>(kind: Kind, reply: &Reply<T>) -> String {
    lines(kind.notes(&reply.notes))
}

/// The reply, unless it is an error.
pub fn checked<T>(kind: Kind, reply: Reply<T>) -> Result<Reply<T>, String> {
    if reply.error.is_some() { Err(failure(kind, &reply.map(|_| JobReport::default()))) } else { Ok(reply) }
}

/// As [`checked`], but an error also tells what became of the job.
pub fn checked_job(kind: Kind, reply: Reply<JobReport>) -> Result<Reply<JobReport>, String> {
    if reply.error.is_some() { Err(failure(kind, &reply)) } else { Ok(reply) }
}

/// What went wrong, and the next step.
pub fn failure(kind: Kind, reply: &Reply<JobReport>) -> String {
    let Some(error) = &reply.error else { return String::new() };
    let executed = match reply.result.command.executed {
        Some(Executed::No) => "The command was not run.",
        Some(Executed::Unknown) => "The command may have run.",
        _ => "",
    };
    let shown = reply.result.job.last_shown.as_ref().map(|shown| format!("Last shown:\n{shown}")).unwrap_or_default();
    lines([&error.message, executed, &kind.hint(&error.hint), &notes(kind, reply), &shown])
}

pub fn challenge(reply: &Reply<JobReport>) -> String {
    format!("Challenge: {}", reply.result.job.challenge.as_ref().map_or("(none)", |text| text))
}
