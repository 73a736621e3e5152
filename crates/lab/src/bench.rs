//! A board under test: what a test's runner needs of the lab, besides the operations that its steps call.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use boardhand_api::{Code, Error, Masked, Note};
use boardhand_console::{Cursor, Excerpt};
use boardhand_link::wait_at_most;
use boardhand_session::{Alert, Event, Job, Snapshot, Watch};
use boardhand_triage::{BootLog, Phase, Stalled, TestResults};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout_at};

use crate::{
    boards,
    caller::{Backlog, Caller, MarksRead},
    context::Context,
    jobs::{self, Reports},
    lab::Lab,
    operation::resolve_crashes,
    ops::control::{Action, Control},
    power::lock_file,
    registry::Entry,
    sessions::{self, Need},
    test_jobs::TestJob,
};

/// A board is listened to until it pauses for this long, and no longer than the second.
const SETTLED: Duration = Duration::from_millis(250);
const TO_SETTLE: Duration = Duration::from_secs(1);
/// Lines that look like a crash report become an alert only after a silence.
const TO_SUSPECT: Duration = Duration::from_secs(6);
const TO_SHOW_RESET: Duration = Duration::from_secs(3);
/// How long a command gets to reach its prompt, for a captured value that must be quoted for it.
const TO_PROMPT: Duration = Duration::from_secs(45);

pub struct Bench {
    pub lab: Arc<Lab>,
    pub job: Arc<TestJob>,
    /// As it was named.
    pub board: String,
    /// Whoever has started the test. Its report tells them of the alerts that it takes.
    owner: String,
    /// The boards whose sessions the steps have used, the one under test first.
    boards: BTreeSet<String>,
    /// The session that shows the board's boots, or else its first.
    console: Option<Arc<Entry>>,
    /// What was running before the test, and is not its to stop.
    others_jobs: Vec<Arc<Job>>,
}

/// A session's part in a round of a test.
pub struct LogPart {
    pub session: String,
    pub cursor: Cursor,
    pub text: Masked,
}

/// How each session stood at some moment: where its log ended, and where the test reports began that were yet to be
/// told. One that was opened later is new from its start.
#[derive(Clone, Default)]
pub struct Marks(HashMap<String, (Cursor, Cursor)>);

impl Marks {
    pub fn has(&self, session: &str) -> bool {
        self.0.contains_key(session)
    }

    pub fn reports_of(&self, session: &str) -> Cursor {
        self.0.get(session).map_or(0, |(_, reports)| *reports)
    }

    fn end_of(&self, session: &str) -> Cursor {
        self.0.get(session).map_or(0, |(end, _)| *end)
    }
}

impl Lab {
    /// Whether a test of one would be a test of the other.
    pub fn is_same_board(&self, caller: &Caller, one: &str, other: &str) -> bool {
        let cx = Context::new(self, caller);
        let others = boards::keys(&cx, Some(other));
        boards::keys(&cx, Some(one)).iter().any(|key| others.contains(key))
    }
}

impl Bench {
    /// Takes `board` for a test by `owner`, whose policy binds the steps. Opens nothing.
    pub fn claim(lab: &Arc<Lab>, owner: &Caller, board: &str) -> Result<Self, Error> {
        let cx = Context::new(lab, owner);
        let keys = boards::keys(&cx, Some(board));
        let Some(key) = keys.first() else {
            return Err(sessions::target(&cx, Some(board)).err().unwrap_or(Error::invalid("this is no board")));
        };
        let runner = Caller {
            name: format!("test of {key}"),
            is_test: true,
            marks_read: MarksRead { alerts: false, events: false, ..MarksRead::ALL },
            backlog: Backlog::Evicted,
            streams: false,
            may_vanish: false,
            ..owner.clone()
        };
        // A target may hold a secret, and be of any length. Its place is the same by whichever name it is reached.
        let digest = hex::encode(&Sha256::digest(keys.last().unwrap_or(key))[..8]);
        let path = lab.environment.state_dir.join("commands").join(format!("{digest}.test"));
        let busy = || {
            lab.tests.check_free(&Caller { name: String::new(), ..runner.clone() }, &keys).err().unwrap_or_else(|| {
                Error::new(Code::Busy, format!("another boardhand process is running a test on {board}"))
                    .with_hint("Try again when it has ended.")
            })
        };
        let turn = lock_file(&path)?.ok_or_else(busy)?;
        let boards = BTreeSet::from_iter(boards::find(&cx, Some(board)).ok().map(|board| board.name));
        let (lab, job) = (lab.clone(), lab.tests.start(keys, runner, turn));
        let others_jobs = lab.registry.entries().iter().filter_map(|entry| entry.running_job()).collect();
        Ok(Self { lab, job, board: board.into(), owner: owner.name.clone(), boards, console: None, others_jobs })
    }

    pub fn caller(&self) -> &Caller {
        &self.job.runner
    }

    fn context(&self) -> Context<'_> {
        Context::new(&self.lab, self.caller())
    }

    /// Starts to capture the console, unless that is done. A board that has only a network link is not connected to.
    pub async fn open_console(&mut self) -> Result<(), Error> {
        if self.console.as_ref().is_some_and(|console| !console.has_ended()) {
            return Ok(());
        }
        let mut cx = self.context();
        let console = match boards::find(&cx, Some(&self.board)) {
            Ok(board) => boards::console(&mut cx, &board).await?,
            Err(_) => Some(sessions::find(&mut cx, Some(&self.board), Need::Link).await?),
        };
        console.iter().for_each(|console| _ = self.boards.insert(console.session().board().name().into()));
        self.console = console;
        Ok(())
    }

    /// From now on, the alerts of the session's board count too.
    pub fn watch(&mut self, session: &str) {
        self.boards.extend(self.lab.registry.named(session).map(|entry| entry.session().board().name().into()));
        // A session that is no board's is a board of its own, for as long as it is open.
        let Lab { registry, power_jobs, .. } = &*self.lab;
        let config = self.lab.config();
        self.boards
            .retain(|it| config.board(it).is_some() || registry.named(it).is_some() || power_jobs.last(it).is_some());
    }

    /// The console first.
    fn sessions(&self) -> Vec<Arc<Entry>> {
        let mut sessions = self.lab.registry.entries();
        sessions.retain(|entry| self.boards.contains(entry.session().board().name()));
        sessions.sort_by_key(|entry| !self.console.as_ref().is_some_and(|console| Arc::ptr_eq(console, entry)));
        sessions
    }

    /// The console's name, and how it stands.
    pub fn console(&self) -> Option<(&str, Snapshot)> {
        self.console.as_ref().map(|console| (console.session().name(), console.session().snapshot()))
    }

    /// The session that a wait on `target` would be about.
    pub async fn session_of(&self, target: &str) -> Option<String> {
        Some(sessions::find(&mut self.context(), Some(target), Need::Log).await.ok()?.session().name().into())
    }

    pub fn is_open(&self, session: &str) -> bool {
        self.lab.registry.named(session).is_some()
    }

    /// Whether `session` is one of a configured board's, or the console.
    pub fn is_boards(&self, session: &str) -> bool {
        let is_configured = self.lab.registry.named(session).is_some_and(|entry| entry.origin.board().is_some());
        is_configured || self.console().is_some_and(|(name, _)| name == session)
    }

    pub fn is_firmware(&self, session: &str) -> bool {
        self.lab.registry.named(session).is_some_and(|entry| entry.session().snapshot().is_firmware())
    }

    pub fn has_spoken(&self, session: &str) -> bool {
        let has_spoken =
            |entry: &Arc<Entry>| entry.session().snapshot().end > 0 || !entry.session().endpoint().was_running();
        self.lab.registry.named(session).iter().chain(&self.console).any(has_spoken)
    }

    /// Makes all that any board has done so far no part of the test. The owner still gets its alerts.
    pub fn pass_over_past(&self) {
        self.lab.feed.take_of(&[&self.caller().name], |_| true);
        self.lab.registry.entries().iter().for_each(|entry| entry.skip_to_end(self.caller()));
    }

    /// The alerts and events of the test's boards since the last call, with crashes resolved.
    pub async fn take_news(&self) -> (Vec<Masked<Alert>>, Vec<Masked<Event>>, Vec<Note>) {
        let (cx, sessions) = (self.context(), self.sessions());
        for board in &self.boards {
            self.lab.feed.settled(&self.caller().name, Some(board)).await;
        }
        let is_ours = |session: &str| sessions.iter().any(|entry| entry.session().name() == session);
        let mut news = self.lab.feed.take_of(&[&self.caller().name, &self.owner], is_ours);
        let notes = resolve_crashes(&cx, &mut news.alerts).into_iter().map(Note::from).collect();
        (Masked::each(news.alerts, &cx.secrets()), Masked::each(news.events, &cx.secrets()), notes)
    }

    /// Waits for what a step may have set off, since a fault can follow the command that causes it.
    pub async fn settle(&self) {
        let Some(console) = &self.console else { return };
        let (mut watch, began) = (Watch::new(console.session(), 0), Instant::now());
        loop {
            watch.skip();
            let is_suspect = matches!(watch.snapshot.stalled, Some(Stalled::Crash { .. }))
                && !self.lab.feed.has_fatal(Some(&self.caller().name), console.session().name(), 0);
            let paused = (watch.snapshot.heard_at.max(began) + SETTLED).min(began + TO_SETTLE);
            let due = if is_suspect { began + TO_SUSPECT } else { paused };
            if due <= Instant::now() || timeout_at(due, watch.changed()).await.is_err() {
                return;
            }
        }
    }

    /// Gives a board whose other link has just been lost the time to show on its console that it has reset.
    pub async fn await_reset(&self) {
        let Some(console) = &self.console else { return };
        let mut watch = Watch::new(console.session(), 0);
        let goes_down = async {
            while matches!(watch.snapshot.phase, Phase::Settled(_)) {
                watch.changed().await;
                watch.skip();
            }
        };
        wait_at_most(TO_SHOW_RESET, goes_down).await;
        self.settle().await;
    }

    pub fn marks(&self) -> Marks {
        let mark = |entry: &Entry| (entry.session().snapshot().end, entry.reports_from(self.caller()));
        Marks(self.sessions().iter().map(|entry| (entry.session().name().into(), mark(entry))).collect())
    }

    /// What each session has shown since `marks`, the console first.
    pub fn logs(&self, marks: &Marks) -> Vec<LogPart> {
        let cx = self.context();
        let part = |entry: Arc<Entry>| {
            let (session, mut reader) = (entry.session().name().to_owned(), cx.reporter(&entry).reader());
            let (cursor, mut text) =
                (marks.end_of(&session).max(entry.session().history_end()), Excerpt::new(usize::MAX));
            reader.history(cursor..Cursor::MAX, |line| text.push(line));
            let gap = (reader.lost_bytes > 0).then(|| format!("[{}]\n", Note::Gap { bytes: reader.lost_bytes }));
            LogPart { session, cursor, text: Masked::new(gap.unwrap_or_default() + &text.finish().text, &cx.secrets()) }
        };
        self.sessions().into_iter().map(part).collect()
    }

    /// Where the board's last power or flash command has started it anew, in its console's log.
    pub fn new_start(&self) -> Option<Cursor> {
        let job = self.lab.power_jobs.last(&boards::find(&self.context(), Some(&self.board)).ok()?.name)?;
        Some(job.start(self.console.as_ref()?).at)
    }

    /// The board's boots that are kept, the oldest first, and the number of the pinned one. For a `comparison`,
    /// one that has just come up is given the time to print its last lines.
    pub async fn boots(&self, is_for_comparison: bool) -> (Vec<BootLog>, Option<u64>) {
        let Some(console) = &self.console else { return Default::default() };
        let history = sessions::boot_history(&self.context(), console).clone();
        if is_for_comparison {
            history.await_late_lines().await;
        }
        let list = history.list(&mut Vec::new());
        (list.boots.into_values().collect(), list.pinned)
    }

    /// The test reports of `session` from `from` on, or else those that no reply has told whole. None is told again.
    /// Waits up to `timeout` for the end of a report that has begun, and for the `wanted` number of tests. A crash
    /// ends that wait, unless the firmware `may_survive` it.
    pub async fn tests(
        &self,
        session: &str,
        from: Option<Cursor>,
        wanted: Option<u64>,
        timeout: Duration,
        may_survive: bool,
    ) -> Option<Masked<TestResults>> {
        let (cx, entry) = (self.context(), self.lab.registry.named(session)?);
        let mut reports = Reports::new(entry.session(), from.unwrap_or_else(|| entry.reports_from(self.caller())));
        if wanted.is_some() || reports.is_open().await {
            let is_enough = |it: &TestResults| it.problem().is_some() || it.passed >= wanted.unwrap_or(0);
            tokio::select! {
                _ = wait_at_most(timeout, reports.summary(is_enough)) => {}
                () = jobs::crashed(&cx, &entry, Instant::now() + timeout), if !may_survive => {}
            }
        }
        let results = reports.results().await?;
        entry.pass_over_reports(self.caller(), entry.session().snapshot().end);
        Some(Masked::new(results, &cx.secrets()))
    }

    /// Whether a command for `session` would be typed at a POSIX shell. It logs in to find out.
    pub async fn has_posix_shell(&self, session: &str) -> Result<bool, Error> {
        let mut cx = self.context();
        let entry = sessions::find(&mut cx, Some(session), Need::Link).await?;
        let (_, reply) = jobs::approach(&cx, &entry, TO_PROMPT, 2 * TO_PROMPT).await?;
        reply.error.map_or(Ok(entry.console.dialect().is_some_and(|dialect| dialect.name() == "posix")), Err)
    }

    /// Ends what the steps have left running, so that the next can run. A flasher is waited for, and never cut off.
    pub async fn clear(&self) {
        for board in &self.boards {
            if let Some(job) = self.lab.power_jobs.last(board) {
                job.ended().await;
                job.mark_reported();
            }
            if let Some(kept) = self.lab.debuggers.used(board).filter(|kept| kept.is_claimed_by(self.caller())) {
                kept.debugger.clone().detach().await;
            }
        }
        let is_ours = |job: Arc<Job>| !self.others_jobs.iter().any(|other| Arc::ptr_eq(other, &job));
        for entry in self.sessions().iter().filter(|entry| entry.running_job().is_some_and(is_ours)) {
            let session = Some(entry.session().name().to_owned());
            self.lab.call(self.caller(), Control::new(session, Action::Interrupt)).await;
            entry.console.take_over().await;
        }
    }

    /// Stops following the command on `session`, which will never show its prompt again. Nothing is sent.
    pub async fn give_up_command(&self, session: &str) {
        if let Some(entry) = self.lab.registry.named(session) {
            entry.console.take_over().await;
        }
    }
}
