//! Copying a file: its local end under the policy, and the job.

use std::{fs::File, io, path::Path, time::Duration};

use async_trait::async_trait;
use boardhand_api::{Code, Error, JobReport, JobStatus, OperationResult, Reply, TransferInfo, text::Parts};
use boardhand_session::{Cause, Direction, Failure, Method, TransferProgress};
use boardhand_transfer::{Completion, TransferRequest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::Instant;

use crate::{
    context::Context,
    jobs::{self, best_session, check_path},
    limits,
    operation::Operation,
    sessions,
};

/// However short the caller's wait, logging in gets this long.
const TO_PROMPT: Duration = Duration::from_secs(30);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Transfer {
    /// A session, or a board for its best link. Default: the default board.
    pub session: Option<String>,
    /// push is to the board.
    pub direction: Direction,
    /// A file on this machine.
    pub local: String,
    /// A file or folder on the board. Only in U-Boot an address, or to pull ADDRESS+LENGTH.
    pub remote: String,
    /// Default auto. console needs only BusyBox or MicroPython.
    pub method: Option<Method>,
    /// Ends the wait, not the copy. Default 45000.
    pub timeout_ms: Option<u64>,
    /// Shell text in place of `rz`, or of `sz {remote}`. It may start with `cd FOLDER &&`.
    #[schemars(skip)]
    pub zmodem_command: Option<String>,
    /// Fails the copy when it has got no further for this long.
    #[schemars(skip)]
    pub idle_limit_ms: Option<u64>,
    /// Cancels the copy after this long.
    #[schemars(skip)]
    pub time_limit_ms: Option<u64>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct TransferResult {
    /// How the transfer stands.
    pub transfer: Option<TransferInfo>,
    #[serde(flatten)]
    pub job: JobStatus,
}

#[async_trait]
impl Operation for Transfer {
    const NAME: &'static str = "transfer";
    type Output = TransferResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        check_path("remote", &self.remote)?;
        check_path("local", &self.local)?;
        sessions::check_name(cx, self.session.as_deref())?;
        if self.direction == Direction::Push {
            return local_end(cx, self).map(drop);
        }
        Ok(cx.authority().files(&cx.caller.cwd, &cx.config).check_writable(Path::new(&self.local))?)
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<TransferResult>, Error> {
        let (asked_at, wait) = (Instant::now(), limits::wait("timeout_ms", self.timeout_ms.unwrap_or(45_000))?);
        let limit = |name, ms: Option<u64>| ms.map(|ms| limits::wait(name, ms)).transpose();
        let idle_limit = limit("idle_limit_ms", self.idle_limit_ms)?;
        let time_limit = limit("time_limit_ms", self.time_limit_ms)?;
        check_path("remote", &self.remote)?;
        check_path("local", &self.local)?;
        let (local, path, completion) = local_end(cx, &self)?;
        let (method, authority) = (self.method.unwrap_or_default(), cx.authority());
        let mut progress = TransferProgress::new(self.direction, path.display().to_string(), self.remote.clone());
        let entry = best_session(cx, self.session.as_deref(), method, &self.remote, &mut progress.notes).await?;

        let may_listen = move |address| {
            let refused = format!("`allow.listen` does not list {address}, where its server would listen");
            authority.network().listen(address).map_err(|_| Failure::new(Cause::NotAllowed, refused))
        };
        let request = TransferRequest {
            direction: self.direction,
            method,
            local,
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            remote: self.remote,
            zmodem_command: self.zmodem_command,
            idle_limit,
            time_limit,
            may_listen: Box::new(may_listen),
            completion,
        };
        let told = entry.last_reported(cx.caller);
        let begin = |job| boardhand_transfer::start(&entry.console, request, progress, told, job);
        let (job, _cancel) = jobs::start(cx, &entry, None, Instant::now() + wait.max(TO_PROMPT), begin).await?;
        Ok(jobs::follow(cx, &entry, &job, 0, asked_at, wait).await.map(Into::into))
    }
}

impl OperationResult for TransferResult {
    fn describe(&self, parts: &mut Parts) {
        parts.before_notes.extend(self.transfer.as_ref().map(TransferInfo::line));
        self.job.describe(parts);
    }
}

impl From<JobReport> for TransferResult {
    fn from(JobReport { transfer, job, .. }: JobReport) -> Self {
        Self { transfer, job }
    }
}

impl From<TransferResult> for JobReport {
    fn from(TransferResult { transfer, job }: TransferResult) -> Self {
        Self { transfer, job, ..Self::default() }
    }
}

fn local_end(cx: &Context<'_>, request: &Transfer) -> Result<(File, std::path::PathBuf, Option<Completion>), Error> {
    let (authority, path, cwd) = (cx.authority(), Path::new(&request.local), &cx.caller.cwd);
    let unusable = |verb: &'static str| {
        move |error: io::Error| {
            let code = match error.kind() {
                io::ErrorKind::NotFound => Code::NotFound,
                io::ErrorKind::PermissionDenied => Code::PermissionDenied,
                io::ErrorKind::InvalidInput => Code::InvalidArgument,
                _ => Code::Io,
            };
            Error::new(code, format!("cannot {verb} {}: {error}", cwd.join(path).display()))
                .with_hint("`local` is one file on the machine that runs boardhand. For a folder, copy a tar file.")
        }
    };
    if request.direction == Direction::Push {
        let (file, path) = authority.files(cwd, &cx.config).open_to_send(path)?.map_err(unusable("read"))?;
        return Ok((file, path, None));
    }
    // On Windows a backslash or a drive in the board's name for it would lead elsewhere.
    let name = Path::new(&request.remote).file_name().filter(|_| !request.remote.ends_with('/'));
    let name =
        name.and_then(|name| name.to_str()).ok_or_else(|| Error::invalid("`remote` names a folder, not a file"))?;
    let temporary = format!(".boardhand-{:08x}.part", fastrand::u32(..));
    let (file, path, pending) =
        authority.files(cwd, &cx.config).start_receiving(path, name, &temporary)?.map_err(unusable("write"))?;
    Ok((file, path, Some(Box::new(|| pending.complete()))))
}
