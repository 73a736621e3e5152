//! Copying a file: its local end under the policy, the best of a board's links, and the job.

use std::{fs::File, io, path::Path, sync::Arc, time::Duration};

use boardhand_config::{LinkKind, Target};
use boardhand_session::{Cause, Direction, Failure, Job, JobKind, Method, TransferProgress};
use boardhand_transfer::{Completion, TransferRequest};
use boardhand_triage::State;
use tokio::time::{Instant, timeout};

use super::open::Need;
use crate::{Code, Error, Reply, Status, entry::Entry, lab::Visit, limits, request::Transfer};

/// However short the caller's wait, logging in gets this long.
const TO_PROMPT: Duration = Duration::from_secs(30);
/// How long a board's network link is tried when there is another.
const TO_CONNECT: Duration = Duration::from_secs(10);
const PATH_BYTES: u64 = 1024;

impl Visit<'_> {
    pub(crate) async fn transfer(&mut self, request: Transfer) -> Result<Reply, Error> {
        let (asked_at, wait) = (Instant::now(), limits::wait("timeout_ms", request.timeout_ms.unwrap_or(45_000))?);
        let limit = |name, ms: Option<u64>| ms.map(|ms| limits::wait(name, ms)).transpose();
        let idle_limit = limit("idle_limit_ms", request.idle_limit_ms)?;
        let time_limit = limit("time_limit_ms", request.time_limit_ms)?;
        check_path("remote", &request.remote)?;
        check_path("local", &request.local)?;
        let (local, path, completion) = self.local_end(&request)?;
        let (method, authority) = (request.method.unwrap_or_default(), self.caller.authority(&self.config));
        let mut tally = TransferProgress::new(request.direction, path.display().to_string(), request.remote.clone());
        let entry = self.best_session(request.session.as_deref(), method, &request.remote, &mut tally.notes).await?;

        let may_listen = move |address| {
            let refused = format!("`allow.listen` does not list {address}, where its server would listen");
            authority.listen(address).map_err(|_| Failure::new(Cause::NotAllowed, refused))
        };
        let order = TransferRequest {
            direction: request.direction,
            method,
            local,
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            remote: request.remote,
            zmodem_command: request.zmodem_command,
            idle_limit,
            time_limit,
            may_listen: Box::new(may_listen),
            completion,
        };
        let (call, _cancel) = self.call(&entry, None, Instant::now() + wait.max(TO_PROMPT))?;
        let (earlier, told) = (entry.untold_job(self.caller), entry.last_told(self.caller));
        let job = boardhand_transfer::start(&entry.console, order, tally, told, call).await?;
        self.tell_end(&entry, earlier);
        Ok(self.await_job(&entry, &job, 0, asked_at, wait).await)
    }

    fn local_end(&self, request: &Transfer) -> Result<(File, std::path::PathBuf, Option<Completion>), Error> {
        let (authority, path, cwd) = (self.caller.authority(&self.config), Path::new(&request.local), &self.caller.cwd);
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
            let (file, path) = authority.open_to_send(path, cwd, &self.config)?.map_err(unusable("read"))?;
            return Ok((file, path, None));
        }
        // On Windows a backslash or a drive in the board's name for it would lead elsewhere.
        let name = Path::new(&request.remote).file_name().filter(|_| !request.remote.ends_with('/'));
        let name =
            name.and_then(|name| name.to_str()).ok_or_else(|| Error::invalid("`remote` names a folder, not a file"))?;
        let temporary = format!(".boardhand-{:08x}.part", fastrand::u32(..));
        let (file, path, arrival) =
            authority.start_arrival(path, (name, &temporary), cwd, &self.config)?.map_err(unusable("write"))?;
        Ok((file, path, Some(Box::new(|| arrival.complete()))))
    }

    /// A session stands for itself, and a board's name for the best of its links that can be reached.
    async fn best_session(
        &mut self,
        name: Option<&str>,
        method: Method,
        remote: &str,
        notes: &mut Vec<String>,
    ) -> Result<Arc<Entry>, Error> {
        let Some(board) = self.whole_board(name).and_then(|board| self.config.board(&board).cloned()) else {
            return self.session(name, Need::Link).await;
        };
        let is_down = |entry: &Arc<Entry>| matches!(entry.state(), State::Bootloader | State::Crashed);
        let is_memory = remote.starts_with("0x") || remote.starts_with('$');
        let wanted: &[_] = match method {
            Method::Sftp | Method::Ssh => &[LinkKind::Ssh],
            Method::Adb => &[LinkKind::Adb],
            Method::Auto if !is_memory && !self.sessions_of(&board.name).iter().any(is_down) => {
                &[LinkKind::Ssh, LinkKind::Adb]
            }
            _ => &[],
        };
        for link in board.links().filter(|link| wanted.contains(link)) {
            let target = format!("{}/{link}", board.name);
            if method != Method::Auto || board.links().count() == 1 {
                return self.session(Some(&target), Need::Link).await;
            }
            let why_not = match timeout(TO_CONNECT, self.session(Some(&target), Need::Link)).await {
                Ok(Ok(entry)) => match (entry.session().snapshot().link.why_down(), entry.running_job()) {
                    (None, None) => return Ok(entry),
                    (None, Some(job)) if job.kind == JobKind::Transfer => return Ok(entry),
                    (why, _) => why.unwrap_or("it is busy").to_owned(),
                },
                Ok(Err(error)) => error.message,
                Err(_) => format!("no answer within {} s", TO_CONNECT.as_secs()),
            };
            notes.push(format!("Not over {target}: {why_not}."));
        }
        self.session(name, Need::Link).await
    }

    /// The board that `name` stands for with all its links.
    fn whole_board(&self, name: Option<&str>) -> Option<String> {
        let name = name.or(self.config.default.as_deref()).filter(|name| self.lab.registry.named(name).is_none())?;
        match Target::parse(name, &self.config) {
            Ok(Target::Board { name: board, .. }) if !name.contains('/') => Some(board),
            _ => None,
        }
    }

    fn sessions_of(&self, board: &str) -> Vec<Arc<Entry>> {
        self.lab.registry.entries().into_iter().filter(|entry| entry.origin.board() == Some(board)).collect()
    }

    /// The session to follow for `name`: a board's name finds a transfer on whichever link it has taken.
    pub(super) fn session_of_transfer(&self, name: Option<String>) -> Option<String> {
        let has_transfer = |entry: &Arc<Entry>| {
            let job = entry.running_job().or(entry.untold_job(self.caller));
            job.is_some_and(|job| job.kind == JobKind::Transfer)
        };
        let sessions = self.whole_board(name.as_deref()).map(|board| self.sessions_of(&board)).unwrap_or_default();
        // A command on the link that the name usually means comes first.
        let has_other = |entry: &Arc<Entry>| entry.running_job().is_some() && !has_transfer(entry);
        let found = sessions.iter().find(|entry| has_transfer(entry)).filter(|_| !sessions.iter().any(has_other));
        found.map(|entry| entry.session().name().to_owned()).or(name)
    }

    /// To be cancelled is what was asked for, so it is no error here.
    pub(super) async fn cancel_transfer(&self, entry: &Entry, job: &Arc<Job>, wait: Duration) -> Reply {
        job.interrupt();
        let mut reply = self.await_job(entry, job, 0, Instant::now(), wait).await;
        match reply.error.take_if(|error| error.code == Code::Cancelled) {
            Some(error) => {
                Reply { status: Some(Status::Done), ..reply }.note(format!("Not copied: {}.", error.message))
            }
            None => reply,
        }
    }
}

fn check_path(name: &str, path: &str) -> Result<(), Error> {
    limits::check(&format!("the length of `{name}`"), path.len() as u64, PATH_BYTES)?;
    match path.is_empty() || path.contains(char::is_control) {
        true => Err(Error::invalid(format!("`{name}` is empty, or holds a control character"))),
        false => Ok(()),
    }
}
