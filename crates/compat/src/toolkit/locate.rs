//! Finding out what is on a console, without moving the board on.

use std::time::Duration;

use boardhand_session::{Outcome, lock};
use boardhand_triage::{Prompt, State};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::open::Need;
use crate::{Error, Reply, Status, entry::Entry, lab::Visit};

const SEARCH: Duration = Duration::from_secs(8);

#[derive(Clone, Serialize, Deserialize)]
pub struct Locate {
    pub session: Option<String>,
    pub how: Locating,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Locating {
    /// By what has been heard.
    Recall,
    /// By that, and by a probe if it leaves doubt.
    Probe,
    /// By a probe in any case. It is an error if that finds no prompt.
    Identify,
    /// The caller says whether this is a bootloader. An unfamiliar prompt is then taken for one.
    Mark(bool),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Location {
    /// What is on the console, also while a command runs there.
    pub state: State,
    pub countdown: bool,
    pub probed: bool,
    /// What a caller has said, until the console proves otherwise or the board resets.
    pub marked_as_bootloader: Option<bool>,
}

/// A caller's word, and the state and epoch that it was about.
#[derive(Clone, Copy)]
pub(crate) struct Mark(bool, (State, u64));

impl Visit<'_> {
    pub(crate) async fn locate(&mut self, Locate { session, how }: Locate) -> Result<Reply, Error> {
        let entry = self.session(session.as_deref(), Need::Link).await?;
        let (session, before) = (entry.session(), entry.session().snapshot());
        let is_idle = entry.running_job().is_none();
        let is_doubtful = matches!(before.state, State::Unknown | State::Shell | State::Application);
        let probes = how == Locating::Identify || (how == Locating::Probe && is_idle && is_doubtful);
        if probes {
            let (call, _cancel) = self.call(&entry, None, Instant::now() + SEARCH)?;
            let earlier = entry.untold_job(self.caller);
            let job = entry.console.locate(call).await?;
            self.tell_end(&entry, earlier);
            job.ended().await;
            if let (Locating::Identify, Some(Outcome::Failed(failure))) = (how, job.progress().outcome) {
                return Err(failure.into());
            }
        }
        if how == Locating::Mark(true) && is_idle && before.state != State::Shell {
            take_prompt_for_bootloaders(&entry);
        }
        let snapshot = session.snapshot();
        let mut mark = lock(&entry.mark);
        match how {
            Locating::Mark(is_bootloader) => *mark = Some(Mark(is_bootloader, (snapshot.state, snapshot.epoch))),
            Locating::Probe if !matches!(snapshot.state, State::Unknown | State::Application) => *mark = None,
            _ => drop(mark.take_if(|Mark(_, about)| *about != (snapshot.state, snapshot.epoch))),
        }
        let location = Location {
            state: snapshot.state,
            countdown: snapshot.prompt == Some(Prompt::Countdown),
            probed: probes && (snapshot.end != before.end || snapshot.state == State::Unknown),
            marked_as_bootloader: mark.map(|Mark(is_bootloader, _)| is_bootloader),
        };
        Ok(Reply { location: Some(location), ..Reply::of(Status::Done) })
    }
}

fn take_prompt_for_bootloaders(entry: &Entry) {
    let (session, snapshot) = (entry.session(), entry.session().snapshot());
    if matches!(snapshot.prompt, Some(Prompt::Application | Prompt::Unsure | Prompt::Continuation)) {
        session.learn(&snapshot.line, Prompt::Bootloader);
        session.confirm(State::Bootloader, snapshot.end..snapshot.end);
    }
}
