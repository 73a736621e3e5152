//! Copying a file or a folder: its local end under the policy, and the job.

use std::{
    io,
    path::{Path, PathBuf, is_separator},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use boardhand_api::{Code, Error, JobReport, JobStatus, OperationResult, Reply, TransferInfo, text::Parts};
use boardhand_config::{FileAccess, PermittedFolder};
use boardhand_session::{Cause, Direction, Failure, Method, TransferProgress};
use boardhand_transfer::{Excludes, LocalEnd, LocalFile, LocalFolder, TransferRequest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::Instant;

use crate::{
    context::Context,
    jobs::{self, NewFile, best_session, check_path},
    limits,
    operation::Operation,
    sessions::{self, ResolvedSettings},
};

/// However short the caller's wait, logging in gets this long.
const TO_PROMPT: Duration = Duration::from_secs(30);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Transfer {
    /// Or a board, for its best link.
    pub session: Option<String>,
    /// push is to the board.
    pub direction: Direction,
    /// A file or folder on this machine.
    pub local: String,
    /// A file or folder on the board. Only in U-Boot an address, or to pull ADDRESS+LENGTH.
    pub remote: String,
    /// Globs that a folder's copy leaves alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// Delete what the source folder lacks.
    pub delete: Option<bool>,
    /// Default auto.
    pub method: Option<Method>,
    /// Ends the wait only. Default 45000.
    pub timeout_ms: Option<u64>,
    /// Copies only one whole file, into a folder that exists.
    #[schemars(skip)]
    pub plain: Option<bool>,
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
        excludes(self)?;
        NewFile::check(cx, &self.local)
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<TransferResult>, Error> {
        let (asked_at, wait) = (Instant::now(), limits::wait("timeout_ms", self.timeout_ms.unwrap_or(45_000))?);
        let limit = |name, ms: Option<u64>| ms.map(|ms| limits::wait(name, ms)).transpose();
        let idle_limit = limit("idle_limit_ms", self.idle_limit_ms)?;
        let time_limit = limit("time_limit_ms", self.time_limit_ms)?;
        check_path("remote", &self.remote)?;
        check_path("local", &self.local)?;
        let (local, path) = local_end(cx, &self)?;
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
            remote: self.remote,
            is_plain: self.plain == Some(true),
            transfer_baud: ResolvedSettings::new(&entry.origin, &cx.config)?.console.transfer_baud,
            cache: cx.environment().state_dir.join("pushed"),
            zmodem_command: self.zmodem_command,
            idle_limit,
            time_limit,
            may_listen: Box::new(may_listen),
        };
        let told = jobs::last_told(cx, &entry);
        let begin = |job| boardhand_transfer::start(&entry.console, request, local, progress, told, job);
        let (job, _cancel) = jobs::start(cx, &entry, None, Instant::now() + wait.max(TO_PROMPT), begin).await?;
        Ok(jobs::follow(cx, &entry, &job, 0, asked_at, wait).await.map(Into::into))
    }
}

impl OperationResult for TransferResult {
    fn describe(&self, parts: &mut Parts) {
        parts.before_notes.extend(self.transfer.iter().flat_map(TransferInfo::lines));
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

/// This machine's end, and its absolute path.
fn local_end(cx: &Context<'_>, request: &Transfer) -> Result<(LocalEnd, PathBuf), Error> {
    let excludes = excludes(request)?;
    let (file, folder) = (local_file(cx, request), local_folder(cx, request, excludes));
    let path = match (&file, &folder) {
        (Ok((_, path)), _) => path.clone(),
        (_, Ok(folder)) => PathBuf::from(&folder.path),
        // That it is no regular file says less than why it cannot be copied as a folder.
        (Err(file), Err(folder)) if file.code == Code::InvalidArgument && folder.code == Code::NotAllowed => {
            return Err(folder.clone());
        }
        (Err(error), _) => return Err(error.clone()),
    };
    let later = |error: Error| match error.code {
        Code::NotAllowed => Failure::new(Cause::NotAllowed, error.message),
        Code::PermissionDenied => Failure::new(Cause::PermissionDenied, error.message),
        _ => Failure::new(Cause::InvalidCommand, error.message),
    };
    Ok((LocalEnd { file: file.map(|(file, _)| file).map_err(later), folder: folder.map_err(later) }, path))
}

fn excludes(request: &Transfer) -> Result<Excludes, Error> {
    let is_whole_path = |pattern: &&String| {
        let folders = [&request.remote, &request.local].map(|folder| folder.trim_end_matches('/'));
        let is_inside =
            |folder: &&str| pattern.strip_prefix(*folder).is_some_and(|rest| rest.len() > 1 && rest.starts_with('/'));
        folders.iter().filter(|folder| folder.starts_with(['/', '~']) || Path::new(folder).is_absolute()).any(is_inside)
    };
    if let Some(pattern) = request.exclude.iter().find(is_whole_path) {
        return Err(Error::invalid(format!(
            "`exclude`: {pattern:?} must be a path from the folder's top, without the folder's own"
        )));
    }
    Excludes::new(&request.exclude).map_err(|why| Error::invalid(format!("`exclude`: {why}")))
}

fn local_file(cx: &Context<'_>, request: &Transfer) -> Result<(LocalFile, PathBuf), Error> {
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
                .with_hint("`local` is a path on the machine that runs boardhand.")
        }
    };
    if request.direction == Direction::Push {
        let (file, path) = authority.files(cwd, &cx.config).open_to_send(path)?.map_err(unusable("read"))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into();
        return Ok((LocalFile { file, name, completion: None }, path));
    }
    let name = own_name(&request.remote).ok_or_else(|| Error::invalid("`remote` names a folder, not a file"))?;
    // A folder's pull may have put it there, and then the board would choose where the file lands.
    let (folder, inside) = (cwd.join(path), cwd.join(path).join(name));
    let target = inside.is_symlink().then(|| inside.canonicalize().ok().zip(folder.canonicalize().ok())).flatten();
    if target.is_some_and(|(target, folder)| !target.starts_with(folder)) {
        return Err(Error::invalid(format!(
            "{} is a link that leads out of its folder; name the file itself",
            inside.display()
        )));
    }
    let temporary = format!(".boardhand-{:08x}.part", fastrand::u32(..));
    let (file, path, pending) =
        authority.files(cwd, &cx.config).start_receiving(path, name, &temporary)?.map_err(unusable("write"))?;
    Ok((LocalFile { file, name: name.into(), completion: Some(Box::new(|| pending.complete())) }, path))
}

/// Where a folder lands depends only on how the two paths are written, so a repeated call has the same result.
fn local_folder(cx: &Context<'_>, request: &Transfer, excludes: Excludes) -> Result<LocalFolder, Error> {
    if request.plain == Some(true) {
        return Err(Error::invalid(format!("{} is a folder; copy a tar file", request.remote)));
    }
    let is_push = request.direction == Direction::Push;
    let (mut local, mut remote) = (PathBuf::from(&request.local), request.remote.clone());
    let inner = match is_push {
        true => own_name(&request.local).filter(|_| own_name(&request.remote).is_none() || request.remote == "~"),
        false => own_name(&request.remote).filter(|name| own_name(&request.local).is_none() && *name != "~"),
    };
    match inner {
        Some(name) if is_push => remote = format!("{}/{name}", remote.trim_end_matches('/')),
        // Not `push`, which on Windows would take `C:` for a drive.
        Some(name) => local = format!("{}/{name}", request.local).into(),
        None => {}
    }
    let (authority, access) = (cx.authority(), if is_push { FileAccess::Read } else { FileAccess::Write });
    let folder = Arc::new(PermittedFolder::new(&authority.files(&cx.caller.cwd, &cx.config), &local, access)?);
    let path = folder.path();
    if !path.is_dir() && (is_push || path.exists()) {
        return Err(Error::invalid(format!("{remote} is a folder, and {} is not", path.display())));
    }
    // An earlier pull may have put it there.
    if !is_push && inner.is_some() && cx.caller.cwd.join(&local).is_symlink() {
        return Err(Error::invalid(format!("{} is a symbolic link; name the folder itself", local.display())));
    }
    let (opened, deletes) = (folder.clone(), request.delete == Some(true));
    if deletes && !is_push && path.parent().is_none() {
        return Err(Error::invalid("`delete` is refused for this machine's root folder"));
    }
    let (open, permits) = (Arc::new(move || opened.open()), Arc::new(move |below: &Path| folder.permits(below)));
    Ok(LocalFolder { path: path.display().to_string(), remote, open, permits, excludes, deletes })
}

/// The last name of a `path`, unless that ends with a slash, `.` or `..`. On Windows a backslash or a drive in the
/// board's name would lead elsewhere, so this goes by this machine's rules.
fn own_name(path: &str) -> Option<&str> {
    let is_named = !matches!(path.rsplit(is_separator).next(), Some("" | "." | ".."));
    Path::new(path).file_name().filter(|_| is_named)?.to_str()
}
