//! Raising a serial line's rate for one exchange.
//!
//! The board's script announces the change, makes it, and goes on only if it then hears our greeting. It goes back
//! when its side of the protocol ends, as that does by itself if we vanish. So the shell's prompt never has the
//! raised rate.

use std::{sync::Arc, time::Duration};

use boardhand_dialect::{Conversation, debug};
use boardhand_link::OrLog;
use boardhand_session::{Failure, LinkState, Session, Tap, Watch};
use memchr::memmem;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    exchange::EndMark,
    failed,
    protocol::StepOutput,
    timing::{RATE_AGREEMENT, RATE_DRAIN, RATE_GREETING, RATE_LISTEN, RATE_RESTORED, RATE_SILENCE},
};

/// The first newline ends whatever the change of rate has left in the board's line.
const GREETING: &[u8] = b"\n#.UUfast\n";
/// The script prints these from two halves, so that its echo does not hold them.
const ANNOUNCEMENT: &[u8] = b"@raising";
const ANSWER: &[u8] = b"@raised";
/// More bytes that are no text than a damaged answer has. They come from a board that talks at another rate.
const MAX_GARBAGE: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RateStep {
    Stay,
    Raise,
    GiveUp,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Before,
    Raised,
    After,
}

pub(crate) struct RaisedRate {
    session: Arc<Session>,
    pub(crate) baud: u32,
    usual: u32,
    stage: Stage,
    /// The last text, in which the announcement may have begun.
    tail: Vec<u8>,
    answered_at: Instant,
    garbage: usize,
}

impl RaisedRate {
    /// Fails with the reason why this line's rate cannot be raised.
    pub(crate) fn new(c: &Conversation, baud: u32) -> Result<Self, &'static str> {
        let session = c.session().clone();
        let usual = session.snapshot().link.uart().ok_or("this link has no baud rate")?.baud();
        if session.host_process().is_some() {
            // It would stay at the raised rate if we were killed.
            return Err("another process has the port");
        }
        if baud <= usual {
            return Err("the line is as fast already");
        }
        let (stage, answered_at) = (Stage::Before, Instant::now());
        Ok(Self { session, baud, usual, stage, tail: Vec::new(), answered_at, garbage: 0 })
    }

    /// Shell text that runs `body` at the raised rate, and prints `end`. `$w` holds the options for `read`.
    ///
    /// The rate goes back by its number. GNU's `stty` fails when saved modes change it, and mksh then undoes them.
    pub(crate) fn around(&self, body: &str, end: &EndMark) -> String {
        let (baud, usual, end) = (self.baud, self.usual, end.in_shell());
        format!(
            r#"z(){{ sleep .2 2>/dev/null||sleep 1;}};u=;printf '@%s\n' raising raising;z;stty {baud} time 10&&for i in 1 2 3 4 5 6 7 8 9 0;do read ${{w%0}} l||break;[ "$l" = '#.UUfast' ]&&u=1&&break;done;if [ "$u" ];then stty time 200;printf '@%s\n' raised raised;{body};else stty {usual} time 200;fi;{end};z;stty {usual}"#
        )
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.stage == Stage::Raised
    }

    pub(crate) fn wire_time(&self, bytes: usize) -> Duration {
        Duration::from_secs(10 * bytes as u64) / self.baud
    }

    /// Follows the protocol's steps. `is_overdue` if this one came of a time-out.
    pub(crate) fn observe(&mut self, out: &StepOutput, is_overdue: bool) -> RateStep {
        let heard = out.text.iter().chain(&out.suspect);
        match self.stage {
            Stage::Before => {
                self.tail.drain(..self.tail.len().saturating_sub(ANNOUNCEMENT.len()));
                self.tail.extend(heard);
                return if memmem::find(&self.tail, ANNOUNCEMENT).is_some() { RateStep::Raise } else { RateStep::Stay };
            }
            _ if out.is_answered => (self.answered_at, self.garbage) = (Instant::now(), 0),
            _ => self.garbage += heard.filter(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace()).count(),
        }
        let is_gone = self.garbage > MAX_GARBAGE || self.answered_at.elapsed() > RATE_SILENCE;
        if is_overdue && is_gone { RateStep::GiveUp } else { RateStep::Stay }
    }

    /// Goes to the raised rate, and greets the board there. Returns what has come after its answer.
    pub(crate) async fn raise(&mut self, tap: &mut Tap, send: &(dyn Fn(&[u8]) + Sync)) -> Result<Vec<u8>, Failure> {
        sleep(RATE_DRAIN).await;
        debug!("raising the rate to {} baud", self.baud);
        self.stage = Stage::Raised;
        let link = self.session.snapshot().link;
        let uart = link.uart().ok_or_else(|| failed("the link was lost"))?;
        uart.set_baud(self.baud).await.map_err(|error| failed(error.to_string()))?;
        let (started_at, mut heard) = (Instant::now(), Vec::new());
        while started_at.elapsed() < RATE_AGREEMENT {
            let answer = async {
                loop {
                    heard.extend(tap.read().await);
                    if let Some(at) = memmem::find(&heard, ANSWER) {
                        return at;
                    }
                }
            };
            if let Ok(at) = timeout(RATE_GREETING, answer).await {
                self.answered_at = Instant::now();
                // The kernel may have spoken first.
                return Ok(if heard[..at].is_ascii() { heard } else { heard.split_off(at) });
            }
            send(GREETING);
        }
        Err(failed("the board did not answer at that rate"))
    }

    pub(crate) fn went_silent(&self) -> Failure {
        failed("the board stopped answering at that rate")
    }

    /// Goes back, and waits until the board may be typed at. `has_end` if its script has said that it goes back too.
    pub(crate) async fn leave(&mut self, has_end: bool) {
        if has_end {
            sleep(RATE_DRAIN).await;
        }
        self.lower().await;
        sleep(if has_end { RATE_RESTORED } else { RATE_LISTEN }).await;
    }

    pub(crate) async fn lower(&mut self) {
        if self.is_raised() && set_baud(&self.session, self.usual).await {
            self.stage = Stage::After;
        }
    }
}

impl Drop for RaisedRate {
    /// A port that was unplugged is opened again with the last rate that it was given.
    fn drop(&mut self) {
        let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| self.is_raised()) else { return };
        let (session, usual) = (self.session.clone(), self.usual);
        runtime.spawn(async move {
            let mut watch = Watch::new(&session, session.snapshot().end);
            while !set_baud(&session, usual).await && !matches!(watch.snapshot.link, LinkState::Ended { .. }) {
                watch.changed().await;
                watch.skip();
            }
        });
    }
}

/// `false` if the link is down.
async fn set_baud(session: &Session, baud: u32) -> bool {
    let link = session.snapshot().link;
    let Some(uart) = link.uart() else { return false };
    uart.set_baud(baud).await.or_log("go back to the usual baud rate");
    uart.baud() == baud
}
