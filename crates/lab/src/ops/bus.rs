//! Buses under the caller's policy: this machine's, or a board's by way of its console.

use std::{sync::Mutex, time::Duration};

use async_trait::async_trait;
use boardhand_bus::{self as bus, Answer, Cause, Data, Operation, Ran, Site};
use boardhand_config::{Authority, Buses, SetName};
use boardhand_console::{Cursor, Excerpt};
use boardhand_dialect::{CommandSet, Dialect};
use boardhand_session::{Executed, lock};
use tokio::time::{Instant, timeout};

use super::open::Need;
use crate::{Caller, Code, Error, Lab, Reply, Status, entry::Entry, lab::Visit};

/// What logging in may take, and then each command beyond its own time.
const PATIENCE: Duration = Duration::from_secs(30);
/// A noisy line is typed in small pieces, each of which must come back.
const PER_CHARACTER: Duration = Duration::from_millis(5);

/// A board's console for the length of one operation, which may be several commands.
struct Conversation<'a> {
    visit: &'a Visit<'a>,
    entry: &'a Entry,
    /// What the commands' replies held besides output.
    remarks: Mutex<Reply>,
    /// The reply of the command that did not end well.
    cut_short: Mutex<Option<Reply>>,
}

impl Lab {
    pub fn allows_buses(&self, caller: &Caller) -> bool {
        self.visit(caller).bus_authority().check_buses().is_ok()
    }
}

impl Visit<'_> {
    pub(crate) async fn bus(&mut self, request: bus::Request) -> Result<Reply, Error> {
        let mut reply = self.use_bus(request).await?;
        // An EEPROM may hold a board's password.
        if let Some(Data(bytes)) = reply.bus.as_mut().and_then(|answer| answer.data.as_mut()) {
            let read = bytes.clone();
            self.lab.secrets().mask_bytes(bytes);
            reply.notes.extend((*bytes != read).then(|| "A secret in this data is masked.".into()));
        }
        Ok(reply)
    }

    async fn use_bus(&mut self, request: bus::Request) -> Result<Reply, Error> {
        let authority = self.bus_authority();
        // A broken config may be one that allows them.
        authority.check_buses().map_err(|refusal| self.config_error.clone().unwrap_or(refusal.into()))?;
        let refusal = authority.check_bus_writes().err();
        let operation =
            request.check(refusal.map(|it| bus::Error::new(Cause::NotAllowed, it.message).with_hint(it.hint)))?;
        let Some(session) = &operation.session else {
            authority.check_host_buses()?;
            return Ok(operation.perform(Site::Host(&self.lab.buses)).await?.into());
        };
        let entry = self.session(Some(session), Need::Link).await?;
        authority.check_board_buses(entry.origin.board())?;
        // One operation's commands must not come between another's.
        let _turn = self.lab.registry.turn(&format!("buses of {}", entry.session().name())).await;
        let (remarks, cut_short) = Default::default();
        Conversation { visit: self, entry: &entry, remarks, cut_short }.perform(operation).await
    }

    /// Serving the `hardware` set is asking for this machine's buses, unless the user has said otherwise.
    fn bus_authority(&self) -> Authority {
        let mut authority = self.caller.authority(&self.config);
        if let (Authority::Agent(allow), SetName::Hardware) = (&mut authority, self.caller.set)
            && self.config_error.is_none()
        {
            allow.buses.get_or_insert(Buses::Everything);
        }
        authority
    }
}

impl Conversation<'_> {
    async fn perform(&self, operation: Operation) -> Result<Reply, Error> {
        let writes = operation.writes();
        if let Some(reply) = self.approach().await? {
            return Ok(Reply { executed: writes.then_some(Executed::No), ..reply });
        }
        let site = match self.entry.console.dialect().and_then(Dialect::commands) {
            Some(CommandSet::Posix) => Site::Shell(self),
            Some(CommandSet::Uboot) => Site::Uboot(self),
            _ => {
                return Err(Error::new(Code::Unsupported, "this console is at neither a POSIX shell nor U-Boot")
                    .with_hint("board_enter brings a board to one of them."));
            }
        };
        let result = operation.perform(site).await;
        let mut reply = match (result, lock(&self.cut_short).take()) {
            (Ok(answer), _) => answer.into(),
            // Which of the commands would have made the change is not known here.
            (Err(_), Some(reply)) => Reply { executed: writes.then_some(Executed::Unknown), ..reply }
                .note("The bus call was cut short at this command."),
            (Err(error), None) => Error::from(error).into(),
        };
        let mut remarks = lock(&self.remarks);
        reply.notes.append(&mut remarks.notes);
        reply.kernel.splice(..0, remarks.kernel.drain(..));
        Ok(Reply { skipped_cursor: remarks.skipped_cursor.or(reply.skipped_cursor), ..reply })
    }

    /// Gets to a prompt, or else returns the reply that says why not.
    async fn approach(&self) -> Result<Option<Reply>, Error> {
        let Self { visit, entry, .. } = self;
        if let Some(reply) = visit.awaited_key(entry) {
            return Ok(Some(reply));
        }
        let (call, _cancel) = visit.call(entry, None, Instant::now() + PATIENCE)?;
        let earlier = entry.untold_job(visit.caller);
        let job = entry.console.approach(entry.last_told(visit.caller), call).await?;
        visit.tell_end(entry, earlier);
        job.until(|progress| progress.challenge.is_some()).await;
        let status = visit.job_status(entry, &job, &job.progress(), PATIENCE);
        // From here on, a command is refused if the board is no longer where it is now.
        entry.tell_state(visit.caller);
        Ok((status.status != Some(Status::Done)).then(|| visit.report_job(entry, &job, 0, Cursor::MAX, PATIENCE)))
    }

    /// Its output is whole, however long.
    async fn command(&self, command: &str, takes: Duration) -> Result<Reply, Error> {
        let Self { visit, entry, .. } = self;
        let wait = PATIENCE + PER_CHARACTER * command.len() as u32;
        let (call, _cancel) = visit.call(entry, None, Instant::now() + wait)?;
        let job = entry.console.run(visit.command(command, None), entry.last_told(visit.caller), call).await?;
        timeout(wait + takes, job.ended()).await.ok();
        let mut reply = visit.report_job(entry, &job, 0, Cursor::MAX, wait + takes);
        if let (Some(Status::Done), Some(output)) = (reply.status, job.progress().output) {
            let mut whole = Excerpt::new(usize::MAX);
            visit.reading(entry).output(&output, output.range.clone(), |line| {
                if !line.is_kernel() {
                    whole.push(line);
                }
            });
            reply.set_output(whole.finish(), &output.trailer);
        }
        Ok(reply)
    }
}

#[async_trait]
impl bus::Console for Conversation<'_> {
    async fn run(&self, command: &str, takes: Duration) -> Result<Ran, bus::Error> {
        match self.command(command, takes).await.unwrap_or_else(Reply::from) {
            Reply {
                status: Some(Status::Done),
                output: Some(output),
                exit_code,
                notes,
                kernel,
                skipped_cursor,
                ..
            } => {
                notes.iter().for_each(|note| self.note(note));
                let mut remarks = lock(&self.remarks);
                remarks.kernel.extend(kernel);
                remarks.skipped_cursor = remarks.skipped_cursor.or(skipped_cursor);
                Ok(Ran { output, exit_code })
            }
            reply => {
                *lock(&self.cut_short) = Some(reply);
                Err(bus::Error::new(Cause::Console, "a command did not end"))
            }
        }
    }

    fn note(&self, note: &str) {
        let notes = &mut lock(&self.remarks).notes;
        if notes.iter().all(|known| known != note) {
            notes.push(note.into());
        }
    }
}

impl From<Answer> for Reply {
    fn from(mut answer: Answer) -> Self {
        let status = match answer.matched {
            None => Status::Done,
            Some(true) => Status::Matched,
            Some(false) => Status::Timeout,
        };
        Self { notes: std::mem::take(&mut answer.notes), bus: Some(answer), ..Self::of(status) }
    }
}

impl From<bus::Error> for Error {
    fn from(bus::Error { cause, message, hint }: bus::Error) -> Self {
        let code = match cause {
            Cause::Invalid => Code::InvalidArgument,
            Cause::TooMuch => Code::LimitExceeded,
            Cause::NotAllowed => Code::NotAllowed,
            Cause::Unconfirmed => Code::NeedsConfirm,
            Cause::Unsupported => Code::Unsupported,
            Cause::NotFound => Code::NotFound,
            Cause::Denied => Code::PermissionDenied,
            Cause::InUse => Code::InUse,
            Cause::NoAcknowledge => Code::NoAcknowledge,
            Cause::Io | Cause::Console => Code::Io,
        };
        let error = Self::new(code, message);
        match hint {
            Some(hint) => error.with_hint(hint),
            None if code == Code::Unsupported => error.with_hint("board_list with kind buses tells what each can do."),
            None => error,
        }
    }
}
