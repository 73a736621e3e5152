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
use boardhand_session::Direction;
use clap::{Args, ValueEnum};
use futures_util::FutureExt;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::timeout;

use super::{
    context::{Cli, exit_code},
    git_bash,
    wording::Person,
};
use crate::signals::Signals;
use crate::stderr::tell;

/// A transfer that has set out has said so by then. One that has not ends with its call.
const TO_REPORT: Duration = Duration::from_millis(500);
const BAR: &str = "{wide_bar} {bytes}/{total_bytes} {msg}";

#[derive(Args)]
pub struct Push {
    /// A board, a serial port, or an ssh:// or adb:// address
    target: String,
    /// The file on this machine
    local: String,
    /// A file or folder on the board; in U-Boot an address, or a variable such as loadaddr
    remote: String,
    #[command(flatten)]
    way: Way,
}

#[derive(Args)]
pub struct Pull {
    /// A board, a serial port, or an ssh:// or adb:// address
    target: String,
    /// The file on the board; in U-Boot ADDRESS+LENGTH
    remote: String,
    /// A file or folder on this machine
    #[arg(default_value = ".")]
    local: String,
    #[command(flatten)]
    way: Way,
}

#[derive(Args)]
struct Way {
    /// How the file is carried
    #[arg(long, default_value = "auto", ignore_case = true)]
    method: Method,
}

#[derive(Clone, ValueEnum)]
enum Method {
    Auto,
    Sftp,
    Ssh,
    Adb,
    Zmodem,
    Console,
    Tftp,
    Ymodem,
    Xmodem,
}

impl Way {
    fn request(self, direction: Direction, target: String, local: String, remote: String) -> Transfer {
        use boardhand_session::Method as Asked;
        let method = Some(match self.method {
            Method::Auto => Asked::Auto,
            Method::Sftp => Asked::Sftp,
            Method::Ssh => Asked::Ssh,
            Method::Adb => Asked::Adb,
            Method::Zmodem => Asked::Zmodem,
            Method::Console => Asked::Console,
            Method::Tftp => Asked::Tftp,
            Method::Ymodem => Asked::Ymodem,
            Method::Xmodem => Asked::Xmodem,
        });
        Transfer { session: Some(target), direction, local, remote, method, timeout_ms: Some(0), ..Transfer::default() }
    }
}

impl From<Push> for Transfer {
    fn from(Push { target, local, remote, way }: Push) -> Self {
        way.request(Direction::Push, target, local, remote)
    }
}

impl From<Pull> for Transfer {
    fn from(Pull { target, local, remote, way }: Pull) -> Self {
        way.request(Direction::Pull, target, local, remote)
    }
}

pub(super) async fn run(cli: &Cli, transfer: Transfer, signals: &mut Signals) -> u8 {
    cli.warn();
    if let Some(refusal) = git_bash::refusal(std::slice::from_ref(&transfer.remote)) {
        return cli.conclude(&refusal);
    }
    // It draws nothing unless stderr is a terminal.
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template(BAR).expect("valid"));
    let mut call = cli.call(transfer).map(|reply| reply.map(JobReport::from)).boxed_local();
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
            None => cli.call(Wait { session, timeout_ms, ..Wait::default() }).boxed_local(),
            Some(_) => {
                let cancel = cli.call(Control { session, action: Action::Interrupt, value: None, timeout_ms });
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
