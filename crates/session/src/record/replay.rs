//! Playing the board's side of a recording to a new session, over a link in memory.
//!
//! The board's bytes are given once all that was sent before them has been sent again, after the
//! recorded pause. On tokio's paused clock that takes no real time.
//!
//! Two things depend on timing alone, and are not compared: the session's answers to terminal
//! queries, and how often a timer has repeated a key, as it does to stop a countdown.

use std::{collections::VecDeque, fmt, io, path::Path, sync::Arc, time::Duration};

use boardhand_link::{Endpoint, MemoryEndpoint, MemoryPeer, Size};
use boardhand_triage::{Prompts, Rules};
use jiff::Timestamp;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::mpsc,
    task::{JoinHandle, yield_now},
    time::{Instant, sleep, timeout_at},
};

use super::{
    Piece,
    format::{Header, Reader, Setup},
    timeline::LINE_ENDS,
};
use crate::{Board, Options, Session, lock, query::ANSWERS, random::Random};

/// How much later than in the recording something may be sent.
const MAX_LATENESS: Duration = Duration::from_secs(60);
/// How long the session gets after the recording's end, to send something that it should not.
const AFTER_END: Duration = Duration::from_secs(1);
/// How many bytes a [`Mismatch`] shows from before the difference.
const CONTEXT_BYTES: usize = 60;
/// Fewer equal writes than this, or quicker ones, are typing or retries, whose number matters.
const MIN_REPEATS: usize = 5;
const MIN_REPEAT_PAUSE: Duration = Duration::from_millis(10);
const LOG_BYTES: usize = 16 << 20;

/// Where the reads end in which the board's bytes arrive.
#[derive(Clone, Copy, Debug)]
pub enum Splits {
    AsRecorded,
    Bytewise,
    Seeded(u32),
}

/// A recording's first part, ready to be played.
pub struct Replay {
    header: Header,
    setup: Setup,
    steps: Vec<Step>,
}

#[derive(Clone)]
struct Step {
    /// Its line in the file.
    line: usize,
    pause: Duration,
    piece: Piece,
    /// It sends again the key that was sent before it, on a timer.
    is_repeat: bool,
}

/// A recorded call, which whoever drives the replay now makes again.
#[derive(Debug)]
pub struct Call {
    pub operation: String,
    pub arguments: Value,
    /// What was sent right after it. Raw input is here, since it is blanked in the arguments.
    pub input: Vec<u8>,
}

/// The session has sent something else than the recording has.
pub struct Mismatch {
    line: usize,
    before: Vec<u8>,
    recorded: Vec<u8>,
    sent: Vec<u8>,
}

/// A replay under way.
pub struct Playback {
    pub session: Arc<Session>,
    calls: mpsc::UnboundedReceiver<Call>,
    player: JoinHandle<Result<MemoryPeer, Mismatch>>,
}

impl Replay {
    pub fn load(path: &Path) -> io::Result<Self> {
        let unfit = |why: &str| io::Error::other(format!("{} cannot be replayed: {why}", path.display()));
        let mut reader = Reader::open(path)?;
        let header = reader.header.clone();
        let setup = header.setup.clone().ok_or_else(|| unfit("format version 1 does not hold what was sent"))?;
        let (mut steps, mut last_ms) = (Vec::new(), 0);
        while let Some((line, entry)) = reader.next()? {
            let (ms, piece) = entry.ok_or_else(|| unfit(&format!("line {line} is cut short or damaged")))?;
            if matches!(piece, Piece::Lost(_) | Piece::SentCount(_)) {
                return Err(unfit(&format!("line {line} stands for bytes that were not recorded")));
            }
            if matches!(&piece, Piece::Sent(bytes) if ANSWERS.replace_all(bytes, b"").is_empty())
                || matches!(piece, Piece::Reply(_))
            {
                continue;
            }
            steps.push(Step {
                line,
                pause: Duration::from_millis(ms.saturating_sub(last_ms)),
                piece,
                is_repeat: false,
            });
            last_ms = ms.max(last_ms);
        }
        mark_repeats(&mut steps);
        Ok(Self { header, setup, steps })
    }

    /// Starts a session like the recorded one. `prompts` come from the config, which is not recorded.
    pub async fn play(&self, splits: Splits, prompts: Prompts) -> Playback {
        let Self { header, setup, steps } = self;
        let (endpoint, peer) = MemoryEndpoint::new(setup.link);
        let link = endpoint.open().await.expect("a new link in memory opens");
        let options = Options {
            log_bytes: LOG_BYTES,
            encoding: header.encoding(),
            size: Size { cols: header.cols, rows: header.rows },
            lifts_kernel_lines: setup.lifts_kernel_lines,
            prompts,
            alerts: Rules::default(),
            share_folder: Default::default(),
            loan: None,
        };
        let (name, board) = (&header.session, Board::new(&header.session, Arc::default()));
        let session = Session::start_with_seed(name, Box::new(endpoint), Some(link.into()), board, options, setup.seed);
        if let Some(memory) = setup.port_memory.clone() {
            lock(&session.capture).port_file.restore(memory, Timestamp::now().duration_since(header.started));
        }
        let (caller, calls) = mpsc::unbounded_channel();
        let player =
            Player { peer, unmatched: VecDeque::new(), matched: Vec::new(), is_in_secret: false, repeated: Vec::new() };
        let player = tokio::spawn(player.play(steps.clone(), splits, session.clone(), caller));
        Playback { session, calls, player }
    }
}

impl Playback {
    /// Waits until the next call is due. `None` at the recording's end, or after a mismatch.
    pub async fn next_call(&mut self) -> Option<Call> {
        self.calls.recv().await
    }

    /// Plays to the end, and closes the session. Its log can still be read.
    pub async fn finish(self) -> Result<(), Mismatch> {
        let played = self.player.await.expect("the player does not panic");
        self.session.close().await;
        played.map(drop)
    }
}

struct Player {
    peer: MemoryPeer,
    /// What the session has sent, ahead of the recording and up to it.
    unmatched: VecDeque<u8>,
    matched: Vec<u8>,
    /// Any bytes will do, up to the end of the line.
    is_in_secret: bool,
    /// A key that a timer is repeating, of which any number will do.
    repeated: Vec<u8>,
}

impl Player {
    /// Returns the far side, so that the link stays up.
    async fn play(
        mut self,
        steps: Vec<Step>,
        splits: Splits,
        session: Arc<Session>,
        caller: mpsc::UnboundedSender<Call>,
    ) -> Result<MemoryPeer, Mismatch> {
        let random = Random::new(if let Splits::Seeded(seed) = splits { seed } else { 0 });
        let read_length = || match splits {
            Splits::AsRecorded => usize::MAX,
            Splits::Bytewise => 1,
            Splits::Seeded(_) => 1 + random.next() as usize % (1 << (random.next() % 7)),
        };
        for (at, Step { line, pause, piece, is_repeat }) in steps.iter().enumerate() {
            if !pause.is_zero() && (*is_repeat || !matches!(piece, Piece::Sent(_) | Piece::Secret)) {
                sleep(*pause).await;
            }
            match piece {
                Piece::Received(bytes) => self.give(bytes, read_length).await,
                Piece::Sent(bytes) if *is_repeat => self.repeated.clone_from(bytes),
                Piece::Sent(bytes) => self.expect(bytes, *line, *pause + MAX_LATENESS).await?,
                Piece::Secret if self.has_input(*pause + MAX_LATENESS).await => self.is_in_secret = true,
                Piece::Secret => return Err(self.mismatch(*line, b"(a secret)")),
                Piece::Call { operation, arguments, .. } => {
                    let (operation, arguments) = (operation.clone(), arguments.clone());
                    // If nobody makes the call, that shows as a mismatch.
                    _ = caller.send(Call { operation, arguments, input: input(&steps[at + 1..]) });
                }
                Piece::Resize(size) => session.set_size(*size),
                Piece::Note(_)
                | Piece::Shown { .. }
                | Piece::Lost(_)
                | Piece::SentCount(_)
                | Piece::Reply(_)
                | Piece::End => {}
            }
        }
        if self.has_input(AFTER_END).await {
            return Err(self.mismatch(steps.last().map_or(1, |step| step.line) + 1, b""));
        }
        Ok(self.peer)
    }

    async fn give(&mut self, mut bytes: &[u8], read_length: impl Fn() -> usize) {
        while !bytes.is_empty() {
            let (read, rest) = bytes.split_at(read_length().min(bytes.len()));
            if self.peer.output.write_all(read).await.is_err() {
                return;
            }
            bytes = rest;
            // The pump takes this read, and its readers act on it, before the next one comes.
            yield_now().await;
            yield_now().await;
        }
    }

    async fn expect(&mut self, recorded: &[u8], line: usize, limit: Duration) -> Result<(), Mismatch> {
        let mut rest = recorded;
        while let [wanted, later @ ..] = rest {
            if !self.has_input(limit).await {
                return Err(self.mismatch(line, rest));
            }
            let byte = self.unmatched[0];
            self.is_in_secret &= !LINE_ENDS.contains(&byte);
            if !self.is_in_secret {
                // A star may be a masked byte.
                if byte != *wanted && *wanted != b'*' {
                    return Err(self.mismatch(line, rest));
                }
                self.matched.push(byte);
                self.repeated.clear();
                rest = later;
            }
            self.unmatched.pop_front();
        }
        Ok(())
    }

    /// Whether an unmatched byte is there, or comes within `limit`.
    async fn has_input(&mut self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        loop {
            while !self.repeated.is_empty() && self.unmatched.make_contiguous().starts_with(&self.repeated) {
                self.unmatched.drain(..self.repeated.len());
            }
            if !self.unmatched.is_empty() {
                return true;
            }
            let mut bytes = Vec::with_capacity(4096);
            let Ok(Ok(1..)) = timeout_at(deadline, self.peer.input.read_buf(&mut bytes)).await else { return false };
            self.unmatched.extend(ANSWERS.replace_all(&bytes, b"").iter());
        }
    }

    fn mismatch(&self, line: usize, recorded: &[u8]) -> Mismatch {
        let before = self.matched[self.matched.len().saturating_sub(CONTEXT_BYTES)..].to_vec();
        Mismatch { line, before, recorded: recorded.to_vec(), sent: self.unmatched.iter().copied().collect() }
    }
}

/// Finds the runs of equal writes that a timer has made: some follow the last after a pause, with nothing received.
fn mark_repeats(steps: &mut [Step]) {
    let writes = Vec::from_iter((0..steps.len()).filter(|at| !matches!(steps[*at].piece, Piece::Received(_))));
    let is_same = |one: &usize, next: &usize| {
        matches!(steps[*one].piece, Piece::Sent(_)) && steps[*one].piece == steps[*next].piece
    };
    let is_timed = |pair: &[usize]| pair[0] + 1 == pair[1] && steps[pair[1]].pause >= MIN_REPEAT_PAUSE;
    let runs = writes.chunk_by(is_same).filter(|run| run.len() >= MIN_REPEATS && run.windows(2).any(is_timed));
    for at in Vec::from_iter(runs.flat_map(|run| &run[1..])) {
        steps[*at].is_repeat = true;
    }
}

/// The first bytes that were sent in `steps`, before another call, with a stand-in for a secret.
fn input(steps: &[Step]) -> Vec<u8> {
    let pieces = steps.iter().map(|step| &step.piece).take_while(|piece| !matches!(piece, Piece::Call { .. }));
    let sent = pieces.map(|piece| match piece {
        Piece::Sent(bytes) => Some(&bytes[..]),
        Piece::Secret => Some(&b"secret"[..]),
        _ => None,
    });
    sent.skip_while(Option::is_none).map_while(|bytes| bytes).flatten().copied().collect()
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let show =
            |bytes: &[u8]| if bytes.is_empty() { "nothing".into() } else { format!("`{}`", bytes.escape_ascii()) };
        writeln!(f, "the replay differs from the recording at its line {}", self.line)?;
        writeln!(f, "     after: {}", show(&self.before))?;
        writeln!(f, "  recorded: {}", show(&self.recorded))?;
        write!(f, "      sent: {}", show(&self.sent))
    }
}

impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
