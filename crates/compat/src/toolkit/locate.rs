//! Finding out what is on a console, without moving the board on.

use std::sync::Mutex;

use async_trait::async_trait;
use boardhand_api::{Error, OperationResult, Reply};
use boardhand_lab::{
    Context, Entry, Operation,
    ops::find_prompt::probe,
    sessions::{self, Need},
};
use boardhand_session::lock;
use boardhand_triage::{Prompt, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
pub struct Locate {
    pub session: String,
    pub action: LocateAction,
}

// These comments are plain ones, since doc comments would go into the tool's schema.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LocateAction {
    // Goes by the output so far, and probes if that leaves doubt.
    Detect,
    // Marks the console as a bootloader's. An unfamiliar prompt is then taken for one.
    Set,
    Clear,
    // Goes by the output so far.
    Status,
}

#[derive(Default)]
pub struct Location {
    /// What is on the console, also while a command runs there.
    pub state: State,
    pub countdown: bool,
    pub probed: bool,
    /// What a caller has said, until the console proves otherwise or the board resets.
    pub marked_as_bootloader: Option<bool>,
}

impl OperationResult for Location {}

/// What a caller has said of a session.
#[derive(Clone, Copy)]
struct Mark {
    is_bootloader: bool,
    /// The session's state and epoch at that time.
    set_at: (State, u64),
}

#[async_trait]
impl Operation for Locate {
    const NAME: &'static str = "locate";
    type Output = Location;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<Location>, Error> {
        let entry = sessions::find(cx, Some(&self.session), Need::Link).await?;
        let (action, before) = (self.action, entry.session().snapshot());
        let is_idle = entry.running_job().is_none();
        let is_doubtful = matches!(before.state, State::Unknown | State::Shell | State::Application);
        let probes = action == LocateAction::Detect && is_idle && is_doubtful;
        if probes {
            probe(cx, &entry).await?;
        }
        if action == LocateAction::Set && is_idle && before.state != State::Shell {
            learn_bootloader_prompt(&entry);
        }
        let (snapshot, mark) = (entry.session().snapshot(), entry.extensions.get::<Mutex<Option<Mark>>>());
        let (now, mut mark) = ((snapshot.state, snapshot.epoch), lock(&mark));
        *mark = match action {
            LocateAction::Set | LocateAction::Clear => {
                Some(Mark { is_bootloader: action == LocateAction::Set, set_at: now })
            }
            LocateAction::Detect if !matches!(snapshot.state, State::Unknown | State::Application) => None,
            _ => mark.filter(|mark| mark.set_at == now),
        };
        Ok(Reply::done(Location {
            state: snapshot.state,
            countdown: snapshot.prompt == Some(Prompt::Countdown),
            probed: probes && (snapshot.end != before.end || snapshot.state == State::Unknown),
            marked_as_bootloader: mark.map(|mark| mark.is_bootloader),
        }))
    }
}

fn learn_bootloader_prompt(entry: &Entry) {
    let (session, snapshot) = (entry.session(), entry.session().snapshot());
    if matches!(snapshot.prompt, Some(Prompt::Application | Prompt::Unsure | Prompt::Continuation)) {
        session.learn(&snapshot.line, Prompt::Bootloader);
        session.confirm(State::Bootloader, snapshot.end..snapshot.end);
    }
}
