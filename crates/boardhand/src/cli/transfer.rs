//! `boardhand push` and `pull`: a progress bar on stderr, and a signal cancels.

use std::time::Duration;

use boardhand_api::{JobReport, Reply, Status};
use boardhand_lab::{
    limits::WAIT_MS,
    ops::{
        control::{Action, Control},
        transfer::Transfer,
        wait::Wait,
    },
};
use boardhand_session::{Direction, Method};
use clap::Args;
use futures_util::FutureExt;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::timeout;

use super::{
    choice::one_of,
    context::{Cli, exit_code},
    git_bash,
    wording::Person,
};
use crate::{signals::Signals, stderr::tell};

/// A transfer that has set out has said so by then. One that has not ends with its call.
const TO_REPORT: Duration = Duration::from_millis(500);
const BAR: &str = "{wide_bar} {bytes}/{total_bytes} {msg}";

#[derive(Args)]
pub struct Push {
    /// A board, a serial port, or an ssh:// or adb:// address
    target: String,
    /// A file or folder on this machine. A folder that ends with a slash stands for what is in it
    local: String,
    /// A file or folder on the board; in U-Boot an address, or a variable such as loadaddr
    remote: String,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
pub struct Pull {
    /// A board, a serial port, or an ssh:// or adb:// address
    target: String,
    /// A file or folder on the board; in U-Boot ADDRESS+LENGTH
    remote: String,
    /// A file or folder on this machine [default: the same name, here]
    local: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
struct Flags {
    /// How the file is carried
    #[arg(long, default_value = "auto", ignore_case = true, value_parser = one_of::<Method>())]
    method: Method,
    /// Leaves these names in a folder alone, on both sides; may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Deletes what the source folder lacks from the destination
    #[arg(long, requires = "local")]
    delete: bool,
}

impl Flags {
    fn request(self, direction: Direction, target: String, local: String, remote: String) -> Transfer {
        let (method, exclude, delete) = (Some(self.method), self.exclude, self.delete.then_some(true));
        Transfer {
            session: Some(target),
            direction,
            local,
            remote,
            exclude,
            delete,
            method,
            timeout_ms: Some(0),
            ..Transfer::default()
        }
    }
}

impl From<Push> for Transfer {
    fn from(Push { target, local, remote, flags }: Push) -> Self {
        flags.request(Direction::Push, target, local, remote)
    }
}

impl From<Pull> for Transfer {
    fn from(Pull { target, local, remote, flags }: Pull) -> Self {
        // With a slash, what is in the folder would be spread over the working directory.
        let name = Some(remote.trim_end_matches('/')).filter(|name| local.is_none() && !name.is_empty());
        let remote = name.unwrap_or(&remote).into();
        flags.request(Direction::Pull, target, local.unwrap_or(".".into()), remote)
    }
}

pub(super) async fn run(cli: &Cli, transfer: Transfer, signals: &mut Signals) -> u8 {
    cli.warn();
    if let Some(refusal) = git_bash::refusal(std::slice::from_ref(&transfer.remote)) {
        return cli.conclude(&refusal);
    }
    // It draws nothing unless stderr is a terminal.
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template(BAR).expect("valid"));
    let mut call = cli.stream(transfer).boxed_local();
    let (mut signal, mut earlier) = (None, Reply::default());
    let mut reply = loop {
        let mut reply = tokio::select! {
            reply = &mut call => reply,
            next = signals.next() => {
                let is_first = signal.replace(next).is_none();
                match timeout(TO_REPORT, call).await {
                    Ok(reply) if is_first => reply,
                    _ => return next,
                }
            }
        };
        take_news(&mut earlier, &mut reply);
        if reply.status != Some(Status::Running) {
            break reply;
        }
        if let Some(info) = &reply.result.transfer {
            bar.set_length(info.total_bytes.unwrap_or(0).max(1));
            bar.set_position(info.bytes);
            bar.set_message(info.pace());
        }
        let session = reply.session;
        let timeout_ms = Some(WAIT_MS);
        call = match signal {
            None => cli.stream(Wait { session, timeout_ms, ..Wait::default() }).boxed_local(),
            Some(_) => {
                let cancel = cli.call(Control { timeout_ms, ..Control::new(session, Action::Interrupt) });
                cancel.map(|reply| reply.map(|result| result.report)).boxed_local()
            }
        };
    };
    bar.finish_and_clear();
    take_news(&mut reply, &mut earlier);
    // The others lead to a log that ends with this process.
    reply.notes.retain(|note| note.hint().is_none());
    if cli.is_json || exit_code(&reply) != 0 {
        cli.conclude(&reply);
    } else {
        reply.text(&Person).remarks.iter().for_each(tell);
    }
    signal.unwrap_or(exit_code(&reply))
}

/// Each is told once, in whichever turn it comes, and all are printed at the end.
fn take_news(into: &mut Reply<JobReport>, from: &mut Reply<JobReport>) {
    into.alerts.append(&mut from.alerts);
    into.events.append(&mut from.events);
    into.kernel.append(&mut from.kernel);
}
