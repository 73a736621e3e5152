//! A board's console, as the means to use its buses.

use std::{sync::Mutex, time::Duration};

use async_trait::async_trait;
use boardhand_api::{Code, Error, Hint, JobReport, Masked, Note, Reply, Status};
use boardhand_bus::{self as bus, Answer, BusTarget, Cause, CommandResult};
use boardhand_console::{Cursor, Excerpt};
use boardhand_dialect::CommandSet;
use boardhand_link::wait_at_most;
use boardhand_session::{Executed, lock};
use tokio::time::Instant;

use crate::{context::Context, jobs, registry::Entry};

/// What logging in may take, and then each command beyond its own time.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A noisy line is typed in small pieces, each of which must come back.
const PER_CHARACTER: Duration = Duration::from_millis(5);

/// Lasts for one operation, which may be several commands.
struct BusConsole<'a> {
    cx: &'a Context<'a>,
    entry: &'a Entry,
    /// What the replies of the commands that ended held besides output.
    extras: Mutex<Extras>,
    /// The reply of the command that did not end well.
    cut_short: Mutex<Option<Reply<JobReport>>>,
}

#[derive(Default)]
struct Extras {
    notes: Vec<Note>,
    kernel: Vec<Masked>,
    skipped_cursor: Option<Cursor>,
}

/// Returns the answer if there is one, and what else the console has to tell.
pub(super) async fn perform(
    cx: &Context<'_>,
    entry: &Entry,
    operation: bus::Operation,
) -> Result<(Option<Answer>, Reply<JobReport>), Error> {
    let writes = operation.writes();
    if let Some(mut reply) = approach(cx, entry).await? {
        reply.result.command.executed = writes.then_some(Executed::No);
        return Ok((None, reply));
    }
    let console = BusConsole { cx, entry, extras: Mutex::default(), cut_short: Mutex::default() };
    let site = match entry.console.commands() {
        Some(CommandSet::Posix) => BusTarget::Shell(&console),
        Some(CommandSet::Uboot) => BusTarget::Uboot(&console),
        _ => {
            return Err(Error::new(Code::Unsupported, "this console is at neither a POSIX shell nor U-Boot")
                .with_hint(Hint::EnterShell));
        }
    };
    let result = operation.perform(site).await;
    let (answer, mut reply) = match (result, lock(&console.cut_short).take()) {
        (Ok(answer), _) => (Some(answer), Reply::default()),
        (Err(_), Some(mut reply)) => {
            // Which of the commands would have made the change is not known here.
            reply.result.command.executed = writes.then_some(Executed::Unknown);
            (None, reply.note("The bus call was cut short at this command."))
        }
        (Err(error), None) => (None, Error::from(error).into()),
    };
    let Extras { notes, kernel, skipped_cursor } = std::mem::take(&mut *lock(&console.extras));
    reply.kernel.splice(..0, kernel);
    reply.result.job.skipped_cursor = skipped_cursor.or(reply.result.job.skipped_cursor);
    Ok((answer, reply.with_notes(notes)))
}

/// Gets to a prompt, or else returns the reply that says why not.
async fn approach(cx: &Context<'_>, entry: &Entry) -> Result<Option<Reply<JobReport>>, Error> {
    if let Some(reply) = jobs::awaited_key(cx, entry) {
        return Ok(Some(reply));
    }
    let (job, reply) = jobs::approach(cx, entry, TIME_LIMIT, Duration::MAX).await?;
    Ok((reply.status != Some(Status::Done)).then(|| cx.reporter(entry).job(&job, 0, Cursor::MAX, TIME_LIMIT)))
}

impl BusConsole<'_> {
    /// Its output is whole, however long.
    async fn command(&self, command: &str, takes: Duration) -> Result<Reply<JobReport>, Error> {
        let Self { cx, entry, .. } = self;
        let wait = TIME_LIMIT + PER_CHARACTER * command.len() as u32;
        let begin = |job| entry.console.run(jobs::command(cx, command, None), entry.last_reported(cx.caller), job);
        let (job, _cancel) = jobs::start(cx, entry, None, Instant::now() + wait, begin).await?;
        wait_at_most(wait + takes, job.ended()).await;
        let reporter = cx.reporter(entry);
        let mut reply = reporter.job(&job, 0, Cursor::MAX, wait + takes);
        if let (Some(Status::Done), Some(output)) = (reply.status, job.progress().output) {
            let mut whole = Excerpt::new(usize::MAX);
            reporter.reader().output(&output, output.range.clone(), |line| {
                if !line.is_kernel() {
                    whole.push(line);
                }
            });
            reply.result.output.set(whole.finish(), &output.trailer, &cx.secrets());
        }
        Ok(reply)
    }

    fn add_note(&self, note: Note) {
        let notes = &mut lock(&self.extras).notes;
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}

#[async_trait]
impl bus::Console for BusConsole<'_> {
    async fn run(&self, command: &str, takes: Duration) -> Result<CommandResult, bus::Error> {
        let mut reply = self.command(command, takes).await.unwrap_or_else(Reply::from);
        let is_done = reply.status == Some(Status::Done);
        let Some(output) = reply.result.output.text.take_if(|_| is_done) else {
            *lock(&self.cut_short) = Some(reply);
            return Err(bus::Error::new(Cause::Console, "a command did not end"));
        };
        reply.notes.into_iter().for_each(|note| self.add_note(note));
        let mut extras = lock(&self.extras);
        extras.kernel.extend(reply.kernel);
        extras.skipped_cursor = extras.skipped_cursor.or(reply.result.job.skipped_cursor);
        Ok(CommandResult { output: output.into_inner(), exit_code: reply.result.command.exit_code })
    }

    fn note(&self, note: &str) {
        self.add_note(note.into());
    }
}
