//! Copying files: by SFTP beside an SSH session, and by ZMODEM through a serial one.

use std::path::Path;

use boardhand_lab::{
    Reply, Request, Status, Takes,
    limits::WAIT_MS,
    request::{Direction, Method, Transfer},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Kind, Outcome, SHOWN, Toolkit,
    words::{alerts, beside_output, failure, lines, login_tool, notes},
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

impl Toolkit {
    pub(super) async fn sftp(&self, direction: Direction, given: Sftp) -> Outcome {
        // Many boards have no SFTP server, and the lab has other ways.
        let Sftp { session_id, local_path, remote_path } = given;
        self.copy(Kind::Ssh, transfer(session_id, direction, local_path, remote_path)).await
    }

    pub(super) async fn upload(&self, given: Upload) -> Outcome {
        let Upload { session_id, local_path, remote_name, recv_cmd, limits } = given;
        let own_name = || Path::new(&local_path).file_name().unwrap_or_default().to_string_lossy().into();
        let remote = remote_name.filter(|name| !name.is_empty()).unwrap_or_else(own_name);
        let push = transfer(session_id, Direction::Push, local_path, remote);
        self.copy(Kind::Serial, limits.on_console(push, recv_cmd, "rz")).await
    }

    pub(super) async fn download(&self, given: Download) -> Outcome {
        let Download { session_id, remote_path, local_path, send_cmd, limits } = given;
        let pull = transfer(session_id, Direction::Pull, local_path, remote_path);
        self.copy(Kind::Serial, limits.on_console(pull, send_cmd, "sz {remote}")).await
    }

    async fn copy(&self, kind: Kind, transfer: Transfer) -> Outcome {
        self.session(kind, transfer.session.as_deref().unwrap_or_default()).await?;
        let noun = if transfer.direction == Direction::Push { "Upload" } else { "Download" };
        let asked = format!("  local: {}\n  remote: {}", transfer.local, transfer.remote);
        let reply = self.ask(Takes { output: kind == Kind::Serial, ..SHOWN }, Request::Transfer(transfer)).await;
        let rest = lines([beside_output(&reply), alerts([&reply])]);
        match &reply.transfer {
            Some(copy) if reply.error.is_none() && reply.status == Some(Status::Done) => Ok(lines([
                format!("{noun} succeeded\n  local: {}\n  remote: {}", copy.local, copy.remote),
                format!("  size: {} bytes\n  time: {} ms", copy.bytes, copy.elapsed_ms),
                format!("  rate: {:.1} KB/s", copy.bytes_per_second as f64 / 1024.0),
                lines(copy.method.map(|method| format!("  method: {method}"))),
                lines(copy.checksum.iter().map(|checksum| format!("  checksum: {checksum}"))),
                notes(&reply),
                rest,
            ])),
            _ => Err(lines([format!("{noun} failed\n{asked}\n  error: {}", cause(kind, &reply)), rest])),
        }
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
    Transfer { session: Some(session), direction, local, remote, timeout_ms: Some(WAIT_MS), ..Transfer::default() }
}

fn cause(kind: Kind, reply: &Reply) -> String {
    match reply.status {
        _ if reply.error.is_some() => failure(kind, reply),
        Some(Status::NeedsKey) => format!("the shell is locked. Use {}.", login_tool(kind)),
        _ => lines(["it did not end".into(), notes(reply)]),
    }
}
