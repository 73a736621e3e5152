//! `boardhand wait` and `boardhand boots`, for scripts.

use std::time::Duration;

use boardhand_api::{Reply, Status, text};
use boardhand_lab::ops;
use boardhand_triage::Severity;
use clap::Args;

use super::{
    arguments::seconds,
    choice::one_of,
    context::{Cli, FAILED, TIMED_OUT, exit_code, has_alert, has_failed_tests, show},
    wording::Person,
};
use crate::stderr::tell;

/// With no condition, a board that does not seem to be booting is listened to for this long.
const TO_SPEAK_MS: u64 = 1000;

#[derive(Args)]
pub struct Wait {
    /// A board, a serial port or another target
    target: String,
    /// A regex to wait for, in what the board prints from now on [default: the end of its boot or its tests]
    pattern: Option<String>,
    /// Or wait until it has been silent for this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    quiet: Option<Duration>,
    /// Give up after this long, and exit with 124
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Exit with 1 if there is an alert of this severity or a graver one
    #[arg(long, value_name = "SEVERITY", ignore_case = true, value_parser = one_of::<Severity>())]
    fail_on: Option<Severity>,
}

#[derive(Args)]
pub struct Boots {
    /// A board [default: the default board]
    board: Option<String>,
    /// A boot's number, latest or previous [default: list them]
    #[arg(long, value_name = "BOOT", allow_hyphen_values = true)]
    boot: Option<String>,
    /// Compare it with a number, previous, pinned or good
    #[arg(long, value_name = "BOOT", allow_hyphen_values = true)]
    against: Option<String>,
    /// Pin it as the good boot
    #[arg(long)]
    pin: bool,
    /// Pin none
    #[arg(long, conflicts_with = "pin")]
    unpin: bool,
}

pub(super) async fn wait(cli: &Cli, Wait { target, pattern, quiet, timeout, fail_on }: Wait) -> u8 {
    cli.warn();
    let (session, milliseconds) = (Some(target), |time: Duration| time.as_millis() as u64);
    let (quiet_ms, timeout_ms) = (quiet.map(milliseconds), Some(milliseconds(timeout)));
    if pattern.is_none() && quiet.is_none() {
        // A port that has just been opened has shown nothing yet of what the board is doing.
        let (session, pattern, timeout_ms) =
            (session.clone(), Some(r"(?s).\n.".into()), timeout_ms.min(Some(TO_SPEAK_MS)));
        cli.look(ops::wait::Wait { session, pattern, quiet_ms, timeout_ms, ..Default::default() }).await;
    }
    let mut reply = cli
        .call(ops::wait::Wait { session, pattern: pattern.clone(), quiet_ms, timeout_ms, ..Default::default() })
        .await;
    if cli.is_json {
        cli.conclude(&reply);
    } else {
        show(reply.result.output.printed());
        reply.notes.retain(|note| note.hint().is_none() || reply.status == Some(Status::Timeout));
        let text::Text { status, remarks, .. } = reply.text(&Person);
        [status].iter().chain(&remarks).for_each(tell);
    }
    match reply.status {
        _ if reply.error.is_some() => FAILED,
        Some(Status::Crashed) => FAILED,
        _ if has_failed_tests(&reply) || has_alert(&reply, fail_on) => 1,
        Some(Status::Matched | Status::Quiet) => 0,
        Some(Status::Timeout) => TIMED_OUT,
        _ if pattern.is_some() => FAILED,
        _ => exit_code(&reply),
    }
}

pub(super) async fn boots(cli: &Cli, Boots { board, boot, against, pin, unpin }: Boots) -> u8 {
    cli.warn();
    let pin = (pin || unpin).then_some(pin);
    let reply: Reply<_> = cli.call(ops::boots::Boots { session: board, boot, against, pin, is_offline: true }).await;
    cli.conclude(&reply)
}
