//! Finding, listing and closing sessions.

use boardhand_lab::{
    Request, SessionInfo, Takes,
    request::{Close, List, ListKind},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Kind, Outcome, Toolkit,
    words::{alerts, checked, lines, or, word},
};

#[derive(Deserialize, JsonSchema)]
pub struct Session {
    /// The id that opening the session gave.
    pub session_id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// Only this session.
    session_id: Option<String>,
    /// Only this device's sessions.
    device: Option<String>,
}

impl Toolkit {
    pub(super) async fn sessions(&self) -> Vec<SessionInfo> {
        let list = Request::List(List { kind: Some(ListKind::Sessions), session: None });
        self.ask(Takes::NOTHING, list).await.sessions.unwrap_or_default()
    }

    pub(super) async fn active(&self, kind: Kind) -> Vec<SessionInfo> {
        self.sessions().await.into_iter().filter(|info| kind.owns(&info.session) && !info.ended).collect()
    }

    /// Every id passes here first, since the lab would take an unknown one for a target to open.
    pub(super) async fn session(&self, kind: Kind, id: &str) -> Result<SessionInfo, String> {
        let found = self.sessions().await.into_iter().find(|info| info.session == id && kind.owns(id));
        found.ok_or_else(|| not_found(id))
    }

    pub(super) async fn list(&self, kind: Kind) -> Outcome {
        let sessions = self.active(kind).await;
        let each = |describe: fn(&SessionInfo) -> String| sessions.iter().map(describe).collect::<Vec<_>>();
        Ok(match (kind, sessions.len()) {
            (Kind::Serial, 0) => "No active serial sessions.".into(),
            (Kind::Power, 0) => "No active PowerShell sessions.".into(),
            (Kind::Ssh, 0) => "No active sessions.".into(),
            (Kind::Serial, _) => {
                format!("Active serial sessions:\n{}", lines(each(|it| format!("{} -> {}", it.session, it.target))))
            }
            (Kind::Ssh | Kind::Power, _) => format!("Active sessions: {}", each(|it| it.session.clone()).join(", ")),
            (Kind::Adb, count) => {
                let blocks =
                    each(|it| format!("[{}]\n  Device: {}\n  SerialNo: {}", it.session, device(it), serial(it)));
                lines([format!("Active sessions: {count}"), lines(blocks)])
            }
        })
    }

    pub(super) async fn session_info(&self, Filter { session_id, device: board }: Filter) -> Outcome {
        let mut sessions = self.sessions().await;
        sessions.retain(|info| session_id.as_ref().is_none_or(|id| *id == info.session));
        if let Some(id) = session_id.filter(|_| sessions.is_empty()) {
            return Err(not_found(&id));
        }
        sessions.retain(|info| board.is_none() || info.board == board);
        Ok(or(sessions.iter().filter_map(describe).collect::<Vec<_>>().join("\n\n"), "No active sessions."))
    }

    /// No later read could bring the session's alerts, so they come now.
    pub(super) async fn close(&self, kind: Kind, Session { session_id }: Session) -> Outcome {
        self.session(kind, &session_id).await?;
        let close = Request::Close(Close { session: Some(session_id.clone()), all: None });
        let reply = checked(kind, self.ask(Takes { alerts: true, ..Takes::NOTHING }, close).await)?;
        Ok(lines([format!("Session {session_id} closed."), alerts([&reply])]))
    }
}

fn not_found(id: &str) -> String {
    format!("Session {id:.80} not found.")
}

fn describe(info: &SessionInfo) -> Option<String> {
    let kind = Kind::ALL.into_iter().find(|kind| kind.owns(&info.session))?;
    let facts = [
        ("Type", if kind == Kind::Power { "powershell" } else { kind.name() }.into()),
        ("Device", device(info).into()),
        ("Connection", info.target.clone()),
        ("Created", format!("{:.3}", info.opened_at)),
        ("Log", info.transcript.clone().unwrap_or("(none)".into())),
        ("State", if info.ended { "ended".into() } else { word(info.state) }),
    ];
    let facts = facts.map(|(label, value)| format!("  {label}: {value}"));
    Some(format!("[{}]\n{}", info.session, lines(facts)))
}

fn device(info: &SessionInfo) -> &str {
    info.board.as_deref().unwrap_or("(none)")
}

/// An ADB session's device.
pub fn serial(info: &SessionInfo) -> &str {
    info.target.trim_start_matches("adb://")
}
