//! The calls to the lab that several tools make.

use boardhand_api::{JobReport, Reply};
use boardhand_lab::{
    Caller, MarksRead, Operation, limits,
    ops::{
        control::{Action, Control},
        list::{List, ListKind, SessionInfo},
        read::Read,
    },
};
use boardhand_toolset::LabClient;

use super::{devices::Devices, kind::Kind, log};

/// For a result that shows output, and with it the alerts. Events are left for their own tool.
pub const ALL_BUT_EVENTS: MarksRead = MarksRead { events: false, ..MarksRead::ALL };
pub const OUTPUT_ONLY: MarksRead = MarksRead { output: true, ..MarksRead::NOTHING };
pub const JOB_END_ONLY: MarksRead = MarksRead { job_end: true, ..MarksRead::NOTHING };

pub struct Toolkit {
    pub client: LabClient,
}

impl Toolkit {
    pub async fn call<O: Operation>(&self, marks_read: MarksRead, operation: O) -> Reply<O::Output> {
        let reply = self.client.with_caller(|caller| Caller { marks_read, ..caller }).call(operation).await;
        log::alerts_and_events(&reply);
        reply
    }

    /// Calls an operation that starts or follows a job.
    pub async fn job(
        &self,
        marks_read: MarksRead,
        operation: impl Operation<Output: Into<JobReport>>,
    ) -> Reply<JobReport> {
        self.call(marks_read, operation).await.map(Into::into)
    }

    pub fn devices(&self) -> Devices {
        Devices::of(&self.client.lab)
    }

    pub async fn sessions(&self) -> Vec<SessionInfo> {
        let list = List { kind: Some(ListKind::Sessions), session: None };
        self.call(MarksRead::NOTHING, list).await.result.sessions.unwrap_or_default()
    }

    pub async fn active_sessions(&self, kind: Kind) -> Vec<SessionInfo> {
        self.sessions().await.into_iter().filter(|info| kind.owns(&info.session) && !info.ended).collect()
    }

    /// Every id must be checked here first, since the lab would take an unknown one for a target to open.
    pub async fn session(&self, kind: Kind, id: &str) -> Result<SessionInfo, String> {
        let found = self.sessions().await.into_iter().find(|info| info.session == id && kind.owns(id));
        found.ok_or_else(|| not_found(id))
    }

    /// The unread output. If there is too much, its middle is left out; or with a `cursor`, its end.
    pub async fn unread(&self, id: &str, cursor: Option<u64>, marks_read: MarksRead) -> Reply<JobReport> {
        let max_chars = Some(limits::MAX_REPLY_CHARS as u32);
        let read = Read { session: Some(id.into()), cursor, max_chars, ..Read::default() };
        self.call(marks_read, read).await.map(|read| JobReport { output: read.output, ..JobReport::default() })
    }

    pub async fn discard_unread(&self, id: &str) {
        self.call(OUTPUT_ONLY, Read { session: Some(id.into()), max_chars: Some(4), ..Read::default() }).await;
    }

    pub async fn interrupt(&self, id: &str, marks_read: MarksRead) -> Reply<JobReport> {
        let control = Control::new(Some(id.into()), Action::Interrupt);
        self.call(marks_read, control).await.map(|control| control.report)
    }
}

pub fn not_found(id: &str) -> String {
    format!("Session {id:.80} not found.")
}
