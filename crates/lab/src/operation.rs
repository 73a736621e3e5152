//! What an operation is, and the one way to call one.

use async_trait::async_trait;
use boardhand_api::{Code, CommandStatus, Error, Mask, Masked, Note, OperationResult, Reply, text::word};
use boardhand_config::Target;
use boardhand_session::{Alert, record::CallOutcome};
use boardhand_triage::TestResults;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::debug;

use crate::{caller::Caller, context::Context, debugging, lab::Lab, sessions, symbols};

/// A request. It is serialised into its session's recording, so a field that may hold a password
/// must be skipped, or have one of the names that `Session::record_call` blanks.
#[async_trait]
pub trait Operation: Serialize + Send + 'static {
    const NAME: &'static str;
    /// How many alerts, and how many events, ride on its reply.
    const NEWS_PER_REPLY: usize = 10;
    type Output: OperationResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<Self::Output>, Error>;

    /// What [`execute`](Self::execute) would refuse, as far as that is known with nothing opened or sent.
    fn check(&self, _cx: &Context<'_>) -> Result<(), Error> {
        Ok(())
    }

    /// Its arguments for the recording.
    fn recorded(&self) -> Value {
        json!(self)
    }

    /// The result that goes with an error from [`execute`](Self::execute), or with wrong arguments.
    fn refused() -> Self::Output {
        Self::Output::default()
    }

    /// The command that it runs on a console, for those who look on.
    fn command(&self) -> Option<&str> {
        None
    }
}

impl Lab {
    pub fn check(&self, caller: &Caller, operation: &impl Operation) -> Result<(), Error> {
        operation.check(&Context::new(self, caller))
    }

    /// Dropping the future cancels the call, though not a command that has been entered.
    pub async fn call<O: Operation>(&self, caller: &Caller, operation: O) -> Reply<O::Output> {
        let mut cx = Context::new(self, caller).recording(O::NAME, operation.recorded());
        let began = Instant::now();
        let result = operation.execute(&mut cx).await;
        let mut reply = result.unwrap_or_else(|error| {
            // The message about a wrong argument quotes it, and that may be a password.
            let why = if error.code == Code::InvalidArgument { "an argument is wrong" } else { &error.message };
            debug!(operation = O::NAME, error = word(error.code), "the call is refused: {why}");
            Reply { result: O::refused(), ..error.into() }
        });
        // `complete` is not generic, so that it is compiled once and not for each operation.
        let result = std::mem::take(&mut reply.result);
        let reply = reply.map(drop);
        record_reply(&cx, began, &reply, result.command(), result.exit_code(), result.tests());
        complete(&cx, O::NAME, reply, O::NEWS_PER_REPLY).await.map(|()| result)
    }
}

/// From this a draft of a test knows which calls have led somewhere.
fn record_reply(
    cx: &Context<'_>,
    began: Instant,
    reply: &Reply<()>,
    command: Option<&CommandStatus>,
    exit_code: Option<i32>,
    tests: Option<&TestResults>,
) {
    let Some((entry, call)) = &cx.recorded else { return };
    let link = match &entry.origin.target {
        Target::Board { name, link } if cx.config.board(name).and_then(|it| it.links().next()) != Some(*link) => {
            Some(link.to_string())
        }
        _ => None,
    };
    let has_failed_tests = tests.is_some_and(TestResults::has_failed);
    entry.session().record_reply(CallOutcome {
        call: *call,
        by: cx.caller.source(),
        link,
        status: reply.status.map(word),
        error: reply.error.as_ref().map(|error| word(error.code)),
        exit_code,
        failed: command.and_then(|command| command.failed).or(has_failed_tests.then_some(true)),
        executed: command.and_then(|command| command.executed),
        faulted: cx.lab.feed.has_faulted(entry.session().board().name(), began).then_some(true),
        tests_passed: tests.filter(|tests| tests.problem().is_none()).map(|tests| tests.passed),
    });
}

/// Adds what every reply carries: the session's state, and the alerts and events that the caller has not had.
async fn complete(cx: &Context<'_>, operation: &str, mut reply: Reply<()>, news_per_reply: usize) -> Reply<()> {
    let (Caller { name, marks_read, rules, .. }, entry) = (cx.caller, cx.selected());
    let board = entry.map(|entry| entry.session().board().name());
    // A crash that is being printed ends first, and what the reply tells of is on disk before it.
    cx.lab.feed.settled(name, board).await;
    if let Some(entry) = entry {
        entry.recorders.catch_up().await;
        sessions::boot_history(cx, entry).save();
        reply.session = Some(entry.session().name().to_owned());
        reply.state = Some(entry.report_state(cx.caller));
        reply.profile = entry.session().snapshot().profile.map(|profile| profile.name.clone());
        reply.cursor.get_or_insert(entry.unread(cx.caller));
    }
    if let Some(board) = entry.and_then(|entry| cx.config.board(entry.origin.board()?)) {
        debugging::tell_news(cx, board, &mut reply);
    }
    cx.lab.debuggers.hear(cx.caller);
    reply.notes.extend_from_slice(cx.notes());
    // One of these may say why a setting that would allow it does not count.
    if reply.error.as_ref().is_some_and(|error| error.code == Code::NotAllowed) {
        reply = reply.with_notes(cx.config.warnings.clone());
    }

    let most = |is_taken| if is_taken { rules.news_per_reply.unwrap_or(news_per_reply) } else { 0 };
    let mut news = cx.lab.feed.take_some(name, board, most(marks_read.alerts), most(marks_read.events));
    reply = reply.with_notes(resolve_crashes(cx, &mut news.alerts));
    reply.notes.extend((news.left > 0).then_some(Note::MoreQueued { count: news.left }));

    let secrets = cx.secrets();
    (reply.alerts, reply.events) = (Masked::each(news.alerts, &secrets), Masked::each(news.events, &secrets));
    reply.notes.iter_mut().for_each(|note| note.mask(&secrets));
    reply.error.iter_mut().for_each(|error| error.mask(&secrets));
    // The web console asks for its lists, which are about no session, several times a second.
    if let Some(session) = &reply.session {
        let (status, error) = (reply.status.map(word), reply.error.as_ref().map(|error| word(error.code)));
        debug!(operation, session, status, error, state = reply.state.map(word), "the call has ended");
    }
    reply
}

/// Completes the frames of the crashes among `alerts`, and returns a note on each ELF file that was of no use.
pub(crate) fn resolve_crashes(cx: &Context<'_>, alerts: &mut [Alert]) -> Vec<String> {
    let mut notes = Vec::new();
    if alerts.iter().all(|alert| alert.finding.crash.is_none()) {
        return notes;
    }
    for board in cx.config.boards.iter().filter(|board| !board.elf.is_empty()) {
        let is_boards = |session: &str| {
            let entry = cx.selected().cloned().filter(|entry| entry.session().name() == session);
            entry.or(cx.registry().named(session)).is_some_and(|it| it.origin.board() == Some(&board.name))
        };
        let own = alerts.iter_mut().filter(|alert| is_boards(&alert.session));
        notes.extend(symbols::resolve(&board.elf, own.filter_map(|alert| alert.finding.crash.as_mut())));
    }
    let mut gravest = Vec::from_iter(alerts);
    gravest.sort_by_key(|alert| std::cmp::Reverse(alert.finding.severity));
    symbols::shorten(gravest.into_iter().filter_map(|alert| alert.finding.crash.as_mut()));
    notes
}
