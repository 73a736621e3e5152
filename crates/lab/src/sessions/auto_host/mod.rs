//! `ssh.host: auto`: asking a board's serial console where its SSH server is, at first and after each reset.

mod answer;

use std::{
    net::IpAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use boardhand_api::{Code, Error};
use boardhand_config::{Authority, Board, LinkKind, SshLink, Target};
use boardhand_dialect::{JobContext, Key, Settings, inquire};
use boardhand_link::{LinkError, ServerFinder, Sighting, list_network};
use boardhand_session::{Cause, Failure, Watch, lock};
use boardhand_triage::{Phase, State};
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use self::answer::{script, sighting};
use super::settings::ResolvedSettings;
use crate::{
    context::Context,
    registry::{Entry, Origin, Registry},
};

const SSH_PORT: u16 = 22;
/// How long a board that is booting is waited for.
const BOOT_LIMIT: Duration = Duration::from_secs(90);
/// A kernel that is silent this long may have a prompt that we do not know, or one that its lines have buried.
const KERNEL_SILENCE: Duration = Duration::from_secs(5);
/// For a turn on the console, and then for its prompt.
const PROMPT_LIMIT: Duration = Duration::from_secs(15);
/// A lost link is reopened without end, but its console is asked only this often in one boot.
const MAX_QUESTIONS: u32 = 24;
/// Each pause between two questions is longer than the last by this much, so that they span a few minutes.
const PAUSE_STEP: Duration = Duration::from_millis(500);

/// The board and its SSH link, if that is what `origin` is for and its host is `auto`.
pub(super) fn auto_link<'a>(cx: &'a Context<'_>, origin: &Origin) -> Option<(&'a Board, &'a SshLink)> {
    let Target::Board { name, link: LinkKind::Ssh } = &origin.target else { return None };
    let board = cx.config.board(name)?;
    Some((board, board.ssh.as_ref().filter(|link| link.is_auto())?))
}

pub(super) fn finder(
    cx: &Context<'_>,
    board: &str,
    link: &SshLink,
    console: &Entry,
) -> Result<Box<dyn ServerFinder>, Error> {
    Ok(Box::new(ConsoleFinder {
        registry: cx.registry().clone(),
        board: board.into(),
        settings: ResolvedSettings::new(&console.origin, &cx.config)?.for_dialect(),
        authority: cx.authority(),
        port: link.login.port.unwrap_or(SSH_PORT),
        questions: Mutex::default(),
        has_connected: AtomicBool::new(false),
    }))
}

/// What is busy when such a link opens is no port, but the board's console.
pub(super) fn reworded(error: Error) -> Error {
    match error.code {
        Code::PortBusy => {
            Error::new(Code::Busy, error.message).with_hint("Call again when the console is at a prompt.")
        }
        _ => error,
    }
}

pub(super) fn serial_console(registry: &Registry, board: &str) -> Option<Arc<Entry>> {
    let is_serial = |entry: &Arc<Entry>| matches!(entry.origin.target, Target::Board { link: LinkKind::Serial, .. });
    registry.of_board(board).into_iter().find(|entry| is_serial(entry) && !entry.has_ended())
}

pub(super) fn cannot_ask(board: &str, why: &str) -> String {
    format!("`ssh.host` is auto, and {board}'s serial console cannot be asked for the address: {why}")
}

struct ConsoleFinder {
    registry: Registry,
    board: String,
    settings: Settings,
    authority: Authority,
    port: u16,
    questions: Mutex<Questions>,
    /// From then on nobody is waiting for its questions.
    has_connected: AtomicBool,
}

/// Those that one link has put since it was last open.
#[derive(Default)]
struct Questions {
    count: u32,
    /// The last answer, and when it came.
    last: Option<(Answer, Instant)>,
}

#[derive(Clone)]
struct Answer {
    lines: Vec<String>,
    /// How many signs of a reset the console had shown.
    reset_signs: u64,
}

/// The answer that has led to the server, and the address at which it was. It is kept with the console, so that
/// another SSH session needs no question.
#[derive(Default)]
struct Confirmed(Mutex<Option<(Answer, IpAddr)>>);

impl ConsoleFinder {
    fn console(&self) -> Option<Arc<Entry>> {
        serial_console(&self.registry, &self.board)
    }

    /// Each link judges an answer by its own caller's policy.
    fn judge(&self, answer: &Answer) -> Sighting {
        let own = list_network().into_iter().flat_map(|adapter| adapter.addresses);
        sighting(&answer.lines, self.authority.network(), &Vec::from_iter(own.filter_map(|it| it.parse().ok())))
    }

    /// When the next question may be put. Fails if there have been too many.
    fn next_turn(&self, reset_signs: u64) -> Result<Instant, LinkError> {
        let mut questions = lock(&self.questions);
        match &questions.last {
            Some((last, _)) if last.reset_signs != reset_signs => *questions = Questions::default(),
            Some(_) if questions.count >= MAX_QUESTIONS => {
                let message =
                    format!("nothing that the console has said in {MAX_QUESTIONS} answers leads to its SSH server");
                return Err(LinkError::Unsupported(message));
            }
            Some((_, at)) => return Ok(*at + PAUSE_STEP * questions.count),
            None => {}
        }
        Ok(Instant::now())
    }

    async fn question(&self, console: &Entry) -> Result<Vec<String>, Failure> {
        let cancelled = CancellationToken::new();
        let (_guard, deadline) = (cancelled.clone().drop_guard(), Instant::now() + PROMPT_LIMIT);
        let context = JobContext { settings: self.settings.clone(), key: Key::Absent, deadline, cancelled };
        // A caller may want the console in order to stop the boot.
        let mut watch = Watch::new(console.session(), 0);
        let resets = async {
            let reset_signs = watch.snapshot.reset_signs;
            while watch.snapshot.reset_signs == reset_signs {
                watch.changed().await;
                watch.skip();
            }
        };
        tokio::select! {
            biased;
            () = resets => Err(Failure::new(Cause::Reset, "the board has reset")),
            lines = inquire(&console.console, "ask for the SSH address", script(self.port), context) => lines,
        }
    }
}

#[async_trait]
impl ServerFinder for ConsoleFinder {
    fn known(&self) -> Option<Sighting> {
        let console = self.console()?;
        let (answer, address) = lock(&console.extensions.get::<Confirmed>().0).clone()?;
        let mut sighting = self.judge(&answer);
        sighting.addresses.iter_mut().for_each(|addresses| addresses.retain(|it| *it == address));
        (answer.reset_signs == console.session().snapshot().reset_signs).then_some(sighting)
    }

    async fn ask(&self) -> Result<Sighting, LinkError> {
        let unreachable = |why: &str| LinkError::Unreachable(cannot_ask(&self.board, why));
        let console = self.console().ok_or_else(|| unreachable("its session has ended"))?;
        let reset_signs = || console.session().snapshot().reset_signs;
        sleep_until(self.next_turn(reset_signs())?).await;
        await_boot(&console).await.map_err(unreachable)?;
        if self.has_connected.load(Relaxed) && console.state() == State::Unknown {
            return Err(unreachable("it is silent, and a board that is off is not probed unasked"));
        }
        let mut lines = self.question(&console).await;
        // It was on its way down.
        if lines.as_ref().is_err_and(|failure| failure.cause == Cause::Reset) {
            await_boot(&console).await.map_err(unreachable)?;
            lines = self.question(&console).await;
        }
        // With these, nothing was typed.
        let was_in_use = |failure: &Failure| {
            matches!(failure.cause, Cause::Busy | Cause::HeldByPerson | Cause::LeftRunning | Cause::NeedsInput)
        };
        let answer = Answer { lines: lines.clone().unwrap_or_default(), reset_signs: reset_signs() };
        if !lines.as_ref().is_err_and(was_in_use) {
            let mut questions = lock(&self.questions);
            *questions = Questions { count: questions.count + 1, last: Some((answer.clone(), Instant::now())) };
        }
        match lines {
            Ok(_) => Ok(self.judge(&answer)),
            Err(failure) if was_in_use(&failure) => Err(LinkError::Busy(cannot_ask(&self.board, &failure.message))),
            // A refused password is never tried again unasked.
            Err(Failure {
                cause:
                    Cause::LoginNeeded | Cause::LoginRefused | Cause::NotElevated | Cause::NeedsKey | Cause::KeyUnavailable,
                message,
            }) => Err(LinkError::LoginRefused(cannot_ask(&self.board, &message))),
            Err(failure) => Err(unreachable(&failure.message)),
        }
    }

    fn confirm(&self, address: IpAddr) {
        self.has_connected.store(true, Relaxed);
        if let (Some((answer, _)), Some(console)) = (std::mem::take(&mut *lock(&self.questions)).last, self.console()) {
            *lock(&console.extensions.get::<Confirmed>().0) = Some((answer, address));
        }
    }
}

/// Waits without the console's lease, which a caller may want in order to stop the boot. Fails where no system runs.
async fn await_boot(console: &Entry) -> Result<(), &'static str> {
    let (mut watch, deadline) = (Watch::new(console.session(), 0), Instant::now() + BOOT_LIMIT);
    loop {
        watch.skip();
        let snapshot = &watch.snapshot;
        let due = match console.state() {
            State::Bootloader => return Err("the board is at its bootloader"),
            State::Crashed => return Err("the board has crashed"),
            State::Halted => return Err("a debugger holds the board"),
            State::Disconnected => return Err("its link is down"),
            State::Booting if snapshot.phase == Phase::Kernel => deadline.min(snapshot.heard_at + KERNEL_SILENCE),
            State::Booting => deadline,
            _ => return Ok(()),
        };
        if timeout_at(due, watch.changed()).await.is_err() {
            return if due < deadline { Ok(()) } else { Err("the board is still booting") };
        }
    }
}
