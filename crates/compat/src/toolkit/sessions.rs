//! Listing and closing sessions.

use std::sync::Arc;

use boardhand_api::text::word;
use boardhand_lab::{
    MarksRead,
    ops::{close::Close, list::SessionInfo},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::{Toolkit, not_found},
    kind::Kind,
    text::{Outcome, alerts, lines, or},
    wording::checked,
};

#[derive(Deserialize, JsonSchema)]
pub struct SessionId {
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

pub async fn list(toolkit: Arc<Toolkit>, kind: Kind) -> Outcome {
    let sessions = toolkit.active_sessions(kind).await;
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
                each(|it| format!("[{}]\n  Device: {}\n  SerialNo: {}", it.session, device(it), adb_serial(it)));
            lines([format!("Active sessions: {count}"), lines(blocks)])
        }
    })
}

pub async fn session_info(toolkit: Arc<Toolkit>, Filter { session_id, device: board }: Filter) -> Outcome {
    let mut sessions = toolkit.sessions().await;
    sessions.retain(|info| session_id.as_ref().is_none_or(|id| *id == info.session));
    if let Some(id) = session_id.filter(|_| sessions.is_empty()) {
        return Err(not_found(&id));
    }
    sessions.retain(|info| board.is_none() || info.board == board);
    Ok(or(sessions.iter().filter_map(describe).collect::<Vec<_>>().join("\n\n"), "No active sessions."))
}

/// The result has the session's unread alerts, since no later read could fetch them.
pub async fn close(toolkit: Arc<Toolkit>, kind: Kind, SessionId { session_id }: SessionId) -> Outcome {
    toolkit.session(kind, &session_id).await?;
    let close = Close { session: Some(session_id.clone()), all: None };
    let reply = checked(kind, toolkit.call(MarksRead { alerts: true, ..MarksRead::NOTHING }, close).await)?;
    Ok(lines([format!("Session {session_id} closed."), alerts([&reply])]))
}

fn describe(info: &SessionInfo) -> Option<String> {
    let kind = Kind::ALL.into_iter().find(|kind| kind.owns(&info.session))?;
    let facts = [
        ("Type", if kind == Kind::Power { "powershell" } else { kind.name() }.into()),
        ("Device", device(info).into()),
        ("Connection", info.target.to_string()),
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

/// The serial number of an ADB session's device.
pub fn adb_serial(info: &SessionInfo) -> &str {
    info.target.trim_start_matches("adb://")
}
