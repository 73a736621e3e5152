//! Copying files: by SFTP beside an SSH session, and by ZMODEM through a serial one.

use std::{path::Path, sync::Arc};

use boardhand_api::{JobReport, Reply, Status};
use boardhand_lab::{MarksRead, limits::WAIT_MS, ops::transfer::Transfer};
use boardhand_session::{Direction, Method};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::{ALL_BUT_EVENTS, Toolkit},
    kind::Kind,
    text::{Outcome, alerts, kernel_and_gap, lines},
    wording::{failure, notes},
};

#[derive(Deserialize, JsonSchema)]
pub struct Sftp {
    /// An SSH session's id.
    session_id: String,
    /// The file on this machine, under the working directory or a folder in `allow.paths`.
    local_path: String,
    /// The file on the board.
    remote_path: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Upload {
    /// A serial session's id.
    session_id: String,
    /// The file on this machine, under the working directory or a folder in `allow.paths`.
    local_path: String,
    /// Its name on the board. Default: the same.
    remote_name: Option<String>,
    /// The board's receiver, such as: cd /tmp && rz. Default rz.
    recv_cmd: Option<String>,
    #[serde(flatten)]
    limits: Limits,
}

#[derive(Deserialize, JsonSchema)]
pub struct Download {
    /// A serial session's id.
    session_id: String,
    /// The file on the board.
    remote_path: String,
    /// The file to write, under the working directory or a folder in `allow.paths`.
    local_path: String,
    /// The board's sender. Default: sz {remote}.
    send_cmd: Option<String>,
    #[serde(flatten)]
    limits: Limits,
}

#[derive(Deserialize, JsonSchema)]
struct Limits {
    /// Fail after this many seconds without progress. Default 15, at least 3.
    idle_timeout: Option<f64>,
    /// Cancel after this many seconds. Default 300.
    timeout: Option<f64>,
}

pub async fn sftp(toolkit: Arc<Toolkit>, direction: Direction, given: Sftp) -> Outcome {
    // No method is asked for, since many boards have no SFTP server.
    let Sftp { session_id, local_path, remote_path } = given;
    copy(&toolkit, Kind::Ssh, transfer(session_id, direction, local_path, remote_path)).await
}

pub async fn upload(toolkit: Arc<Toolkit>, given: Upload) -> Outcome {
    let Upload { session_id, local_path, remote_name, recv_cmd, limits } = given;
    let own_name = || Path::new(&local_path).file_name().unwrap_or_default().to_string_lossy().into();
    let remote = remote_name.filter(|name| !name.is_empty()).unwrap_or_else(own_name);
    let push = transfer(session_id, Direction::Push, local_path, remote);
    copy(&toolkit, Kind::Serial, limits.on_console(push, recv_cmd, "rz")).await
}

pub async fn download(toolkit: Arc<Toolkit>, given: Download) -> Outcome {
    let Download { session_id, remote_path, local_path, send_cmd, limits } = given;
    let pull = transfer(session_id, Direction::Pull, local_path, remote_path);
    copy(&toolkit, Kind::Serial, limits.on_console(pull, send_cmd, "sz {remote}")).await
}

async fn copy(toolkit: &Toolkit, kind: Kind, transfer: Transfer) -> Outcome {
    toolkit.session(kind, transfer.session.as_deref().unwrap_or_default()).await?;
    let noun = if transfer.direction == Direction::Push { "Upload" } else { "Download" };
    let asked = format!("  local: {}\n  remote: {}", transfer.local, transfer.remote);
    let reply = toolkit.job(MarksRead { output: kind == Kind::Serial, ..ALL_BUT_EVENTS }, transfer).await;
    let rest = lines([kernel_and_gap(&reply), alerts([&reply])]);
    match &reply.result.transfer {
        Some(copy) if reply.error.is_none() && reply.status == Some(Status::Done) => Ok(lines([
            format!("{noun} succeeded\n  local: {}\n  remote: {}", copy.local, copy.remote),
            format!("  size: {} bytes\n  time: {} ms", copy.bytes, copy.elapsed_ms),
            format!("  rate: {:.1} KB/s", copy.bytes_per_second as f64 / 1024.0),
            lines(copy.method.map(|method| format!("  method: {method}"))),
            lines(copy.checksum.iter().map(|checksum| format!("  checksum: {checksum}"))),
            notes(kind, &reply),
            rest,
        ])),
        _ => Err(lines([format!("{noun} failed\n{asked}\n  error: {}", cause(kind, &reply)), rest])),
    }
}

impl Limits {
    /// With the usual command, a board that has no lrzsz gets the file in another way.
    fn on_console(self, transfer: Transfer, command: Option<String>, usual: &str) -> Transfer {
        let zmodem_command = command.filter(|command| !["", usual].contains(&command.trim()));
        let milliseconds = |seconds: f64| Some((seconds * 1000.0) as u64);
        Transfer {
            method: zmodem_command.is_some().then_some(Method::Zmodem),
            zmodem_command,
            idle_limit_ms: milliseconds(self.idle_timeout.unwrap_or(15.0).max(3.0)),
            time_limit_ms: milliseconds(self.timeout.unwrap_or(300.0)),
            ..transfer
        }
    }
}

/// These tools have no way to follow a job, so they wait for its end.
fn transfer(session: String, direction: Direction, local: String, remote: String) -> Transfer {
    let (session, timeout_ms, plain) = (Some(session), Some(WAIT_MS), Some(true));
    Transfer { session, direction, local, remote, timeout_ms, plain, ..Transfer::default() }
}

fn cause(kind: Kind, reply: &Reply<JobReport>) -> String {
    match reply.status {
        _ if reply.error.is_some() => failure(kind, reply),
        Some(Status::NeedsKey) => format!("the shell is locked. Use {}.", kind.login_tool()),
        _ => lines(["it did not end".into(), notes(kind, reply)]),
    }
}
