//! Writing output into a file on this machine. A command's is written as it comes, so it may be larger than the log.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_api::{Code, Error, JobReport, Masked, Note, Reply};
use boardhand_console::{Cursor, Secrets};
use boardhand_link::{OrLog, wait_at_most};
use boardhand_session::{Executed, Job, JobKind, lock};
use tokio::{sync::watch, task::block_in_place};

use super::console::certain_end;
use crate::{
    caller::{Backlog, Caller, Role},
    context::Context,
    registry::Entry,
    report::{Reporter, Selection},
};

/// Output is gathered for this long, unless so much has piled up that the link would have to wait.
const GATHER: Duration = Duration::from_millis(100);
const GATHER_BYTES: Cursor = 256 * 1024;
/// An unfinished line that is longer than this is no prompt.
const PROMPT_BYTES: Cursor = 4096;

/// A file that has just been made. It is removed unless something is saved in it.
pub(crate) struct NewFile {
    path: PathBuf,
    file: Option<File>,
}

/// The last command whose output has gone into a file.
#[derive(Default)]
struct Latest(Mutex<Option<Saving>>);

#[derive(Clone)]
pub(crate) struct Saving {
    job: Arc<Job>,
    path: PathBuf,
    tally: watch::Receiver<Tally>,
}

#[derive(Clone, Default)]
struct Tally {
    bytes: u64,
    /// How much had left the log before it could be written.
    lost_bytes: u64,
    error: Option<String>,
    has_ended: bool,
}

impl NewFile {
    pub(crate) fn create(cx: &Context<'_>, path: &str) -> Result<Self, Error> {
        let (file, path) = cx.authority().files(&cx.caller.cwd, &cx.config).create(Path::new(path))?;
        Ok(Self { path, file: Some(file) })
    }

    pub(crate) fn check(cx: &Context<'_>, path: &str) -> Result<(), Error> {
        Ok(cx.authority().files(&cx.caller.cwd, &cx.config).check_writable(Path::new(path))?)
    }

    /// Saves the lines of `range`, as the log shows them.
    pub(crate) fn save_history(mut self, cx: &Context, entry: &Entry, range: Range<Cursor>, to: &mut Reply<JobReport>) {
        let Some(mut file) = self.file.take().map(BufWriter::new) else { return };
        let (mut reader, mut tally) = (cx.reporter(entry).reader(), Tally { has_ended: true, ..Tally::default() });
        block_in_place(|| {
            reader.history(range, |line| {
                tally.write(&mut file, &[&line.text, line.newline()].concat());
            });
            tally.error = tally.error.take().or(file.flush().err().map(|error| error.to_string()));
        });
        Tally { lost_bytes: reader.lost_bytes, ..tally }.tell(&self.path, &cx.secrets(), to);
    }

    /// Saves all that `job` has printed and will print, whether or not anyone waits for it.
    pub(crate) fn save_command(self, cx: &Context<'_>, entry: &Arc<Entry>, job: &Arc<Job>) -> Saving {
        let (sender, tally) = watch::channel(Tally::default());
        let saving = Saving { job: job.clone(), path: self.path.clone(), tally };
        *lock(&entry.extensions.get::<Latest>().0) = Some(saving.clone());
        let name = format!("saving to {}", self.path.display());
        let reader = Caller { backlog: Backlog::Paced, streams: true, ..Caller::new(&name, Role::Person, "".into()) };
        entry.mark_read(&reader, job.progress().span.start);
        let (entry, job, secrets) = (entry.clone(), job.clone(), cx.lab.secrets.clone());
        tokio::spawn(async move {
            self.copy(&entry, &job, (&reader, &secrets), &sender).await;
            entry.session().stop_keeping();
            entry.forget_readers(&name);
            sender.send_modify(|tally| tally.has_ended = true);
        });
        saving
    }

    async fn copy(
        mut self,
        entry: &Entry,
        job: &Job,
        (reader, secrets): (&Caller, &Mutex<Secrets>),
        tally: &watch::Sender<Tally>,
    ) {
        let all = Selection::default();
        job.until(|progress| progress.output.is_some()).await;
        let mut seen = 0;
        while let Some(file) = self.file.as_mut().filter(|_| tally.borrow().error.is_none()) {
            let saved = entry.unread(reader);
            job.until(|progress| progress.span.end > seen).await;
            wait_at_most(GATHER, job.until(|progress| progress.span.end > saved + GATHER_BYTES)).await;
            let is_last = !job.is_running();
            seen = certain_end(entry, job).await.min(job.progress().span.end);
            let upto = if is_last { Cursor::MAX } else { before_any_prompt(entry, saved..seen) };
            let reporter = Reporter::new(entry, reader, lock(secrets).clone(), &all);
            let (output, has_ended) = reporter.command_output(job, saved, upto);
            let mut new = tally.borrow().clone();
            block_in_place(|| new.write(file, &output.printed()));
            new.lost_bytes += output.lost_bytes.unwrap_or(0);
            tally.send_replace(new);
            if is_last || has_ended {
                break;
            }
        }
        if job.is_running() || job.progress().executed != Executed::No {
            self.file = None;
        }
    }
}

/// The end of `range` without a short unfinished line, which may turn out to be a prompt and no output.
fn before_any_prompt(entry: &Entry, range: Range<Cursor>) -> Cursor {
    let start = range.end.saturating_sub(PROMPT_BYTES).max(range.start);
    let (start, last) = entry.session().with_log(|log| log.read(start..range.end));
    match last.iter().rposition(|byte| *byte == b'\n') {
        Some(newline) => start + newline as Cursor + 1,
        None if start > range.start => range.end,
        None => range.start,
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if self.file.take().is_some() {
            fs::remove_file(&self.path).or_log("remove a file in which nothing was saved");
        }
    }
}

impl Saving {
    /// That of the command which the caller's next reply is about.
    pub(crate) fn of_unreported(cx: &Context<'_>, entry: &Entry) -> Option<Self> {
        let job = unreported_command(cx, entry)?;
        lock(&entry.extensions.get::<Latest>().0).clone().filter(|saving| Arc::ptr_eq(&saving.job, &job))
    }

    /// Fails unless `path` names the file that is being written already.
    pub(crate) fn check_same(&self, cx: &Context<'_>, path: &str) -> Result<(), Error> {
        let is_same = dunce::canonicalize(cx.caller.cwd.join(path)).ok() == dunce::canonicalize(&self.path).ok();
        let message = || format!("this command's whole output is being saved already, to {}", self.path.display());
        if is_same { Ok(()) } else { Err(Error::invalid(message()).with_hint("Leave `save_to` out.")) }
    }

    /// Says how much has been saved. A command that has ended is saved whole first.
    pub(crate) async fn tell(mut self, cx: &Context<'_>, reply: &mut Reply<JobReport>) {
        if !self.job.is_running() {
            _ = self.tally.wait_for(|tally| tally.has_ended).await;
            if self.job.progress().executed == Executed::No {
                return;
            }
        }
        // The file has what the log has let go, and that matters only to a search.
        if cx.selection.grep.is_none() && reply.result.output.lost_bytes.take().is_some() {
            reply.notes.retain(|note| !matches!(note, Note::Gap { .. }));
        }
        self.tally.borrow().tell(&self.path, &cx.secrets(), reply);
    }
}

pub(crate) fn unreported_command(cx: &Context<'_>, entry: &Entry) -> Option<Arc<Job>> {
    entry.unreported_job(cx.caller).filter(|job| job.kind == JobKind::Command)
}

impl Tally {
    fn write(&mut self, file: &mut impl Write, text: &str) {
        if self.error.is_none() {
            match file.write_all(text.as_bytes()) {
                Ok(()) => self.bytes += text.len() as u64,
                Err(error) => self.error = Some(error.to_string()),
            }
        }
    }

    fn tell(&self, path: &Path, secrets: &Secrets, reply: &mut Reply<JobReport>) {
        let path = path.display().to_string();
        if let Some(error) = &self.error {
            let message = format!("cannot write {path}, which has only the start of the output: {error}");
            reply.error.get_or_insert(Error::new(Code::Io, message).with_hint("Check the disk."));
            return;
        }
        reply.notes.push(Note::Saved { bytes: self.bytes, path: path.clone(), goes_on: !self.has_ended });
        reply.result.saved_to = Some(Masked::new(path, secrets));
        if reply.result.output.lost_bytes.is_none() {
            reply.set_lost(self.lost_bytes);
        }
    }
}
