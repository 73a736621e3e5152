//! Getting somewhere even if the board hangs. A reset destroys the evidence, so it comes last.

use std::{pin::Pin, time::Duration};

use boardhand_session::{Cause, Failure};
use boardhand_triage::{Phase, State};
use tokio::time::{Instant, sleep};

use crate::{CTRL_C, Goal, ms, talk::Conversation};

/// Starts to reset the board, for the given reason. The reset goes on if its future is dropped.
pub type Reset = Box<dyn FnOnce(&str) -> Pin<Box<dyn Future<Output = Result<(), String>> + Send>> + Send + Sync>;

/// Long enough for a probe and its repeat.
const TO_ANSWER: Duration = ms(6000);
/// A boot is not called hung before it has been this quiet, or has taken this long.
const BOOT_SILENCE: Duration = ms(15_000);
const MAX_BOOT: Duration = ms(180_000);
/// A board that prints nothing for this long after a reset has not been reset.
const TO_STIR: Duration = ms(20_000);

impl Conversation {
    /// As [`reach`](Self::reach), with each of `resets` in turn if the board does not answer.
    pub(crate) async fn reach_or_reset(&mut self, goal: Goal, reboot: bool, resets: Vec<Reset>) -> Result<(), Failure> {
        self.commit();
        let mut failure = match self.reach_unaided(goal, reboot).await {
            Err(failure) if is_hang(&failure) => failure,
            result => return result,
        };
        if resets.is_empty() {
            return Err(no_reset(&format!("{}, and there is no means to reset the board", failure.message)));
        }
        for reset in resets {
            let (session, since, is_heard) = (self.session.clone(), self.session.snapshot().end, self.is_serial_like());
            let resetting = reset(&failure.message);
            let has_failed = async {
                resetting.await?;
                sleep(TO_STIR).await;
                if is_heard && session.snapshot().end == since {
                    return Err("the board has printed nothing since its reset".to_owned());
                }
                std::future::pending::<Result<(), String>>().await
            };
            self.memory.doubt();
            self.memory.is_nested = false;
            self.set_out();
            // Side by side, since the stop key may be due before a slow command has ended.
            tokio::select! {
                result = self.reach(goal, false) => return result,
                Err(why) = has_failed => failure = no_reset(&why),
            }
        }
        Err(failure)
    }

    async fn reach_unaided(&mut self, goal: Goal, reboot: bool) -> Result<(), Failure> {
        let (started_at, mut has_interrupted) = (Instant::now(), false);
        loop {
            self.watch.look();
            // Reaching for the bootloader would wait for someone to press the button.
            let is_crashed = self.snapshot().state == State::Crashed;
            self.allow_only(TO_ANSWER);
            let failure = match self.reach(if is_crashed { Goal::Shell } else { goal }, reboot && !is_crashed).await {
                Ok(()) if is_crashed => continue,
                Err(failure) if is_hang(&failure) && failure.cause != Cause::Crashed => failure,
                result => return result,
            };
            let snapshot = self.snapshot();
            if !matches!(snapshot.phase, Phase::Settled(_)) {
                if snapshot.heard_at.elapsed() >= BOOT_SILENCE || started_at.elapsed() >= MAX_BOOT {
                    return Err(failure);
                }
            } else if std::mem::replace(&mut has_interrupted, true) || self.say(CTRL_C).await.is_err() {
                return Err(failure);
            }
        }
    }
}

fn is_hang(failure: &Failure) -> bool {
    matches!(
        failure.cause,
        Cause::NoPrompt | Cause::LeftRunning | Cause::Crashed | Cause::NoEcho | Cause::Stalled | Cause::LinkLost
    )
}

fn no_reset(why: &str) -> Failure {
    Failure::new(Cause::NotRecovered, why)
}
