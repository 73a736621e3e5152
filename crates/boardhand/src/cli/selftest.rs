//! `boardhand selftest`: the plan on stderr, and then the report on stdout.

use std::pin::pin;

use boardhand_api::Error;
use boardhand_lab::person::selftest::{Adapter, Check, LinkReport, Options, Report, Selftest, Verdict};
use clap::Args;
use tokio_util::sync::CancellationToken;

use super::context::{Cli, show};
use crate::{signals::Signals, stderr::tell};

#[derive(Args)]
pub struct Arguments {
    /// A serial port whose TX is wired to its RX, or a configured board
    target: String,
    /// For a port: the baud rates to try [default: 9600,57600,115200,460800,921600 and the target's own]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    rates: Vec<u32>,
    /// Test a port that the config gives to a board, since a loop has taken that board's place
    #[arg(long)]
    board_unplugged: bool,
}

/// Exits with 1 if a check has failed, or if no data was checked.
pub(super) async fn run(cli: &Cli, arguments: Arguments, signals: &mut Signals) -> Result<u8, Error> {
    let Arguments { target, rates, board_unplugged } = arguments;
    cli.warn();
    let options = Options { target, rates, is_board_unplugged: board_unplugged };
    let test = tokio::select! {
        test = Selftest::prepare(&cli.lab, &cli.caller, options) => test?,
        signal = signals.next() => return Ok(signal),
    };
    tell(test.plan().join("\n") + "\n");
    let stop = CancellationToken::new();
    let mut running = pin!(test.run(stop.clone()));
    let (report, signal) = tokio::select! {
        report = &mut running => (report?, None),
        signal = signals.next() => {
            stop.cancel();
            (running.await?, Some(signal))
        }
    };
    show(if cli.is_json { format!("{}\n", serde_json::json!(report)) } else { text(&report) });
    Ok(signal.unwrap_or((report.verdict != Verdict::Pass).into()))
}

fn text(Report { version, system, verdict, interrupted, links, note }: &Report) -> String {
    let checks = || links.iter().flat_map(|link| &link.checks);
    let [passed, failed, skipped] = [Verdict::Pass, Verdict::Fail, Verdict::Skipped]
        .map(|verdict| checks().filter(|check| check.verdict == verdict).count());
    let result = match verdict {
        _ if *interrupted => "interrupted",
        Verdict::Skipped => "no data was checked",
        verdict => word(*verdict),
    };
    let width = checks().map(|check| check.name.len()).max().unwrap_or(0);
    let links = String::from_iter(links.iter().map(|link| section(link, width)));
    format!(
        "boardhand {version} selftest\nsystem:   {system}\n{links}\n\
         Result: {result}. Passed: {passed}. Failed: {failed}. Skipped: {skipped}.\n{note}\n"
    )
}

fn section(LinkReport { link, port, adapter, settings, checks }: &LinkReport, width: usize) -> String {
    let unknown = Adapter::UNKNOWN;
    let Adapter { usb, description, driver } = adapter.as_ref().unwrap_or(&unknown);
    let adapter = Vec::from_iter(usb.iter().chain(description).map(String::as_str)).join(" ");
    let facts = [
        ("link:", Some(link)),
        ("port:", port.as_ref()),
        ("adapter:", Some(&adapter).filter(|text| !text.is_empty())),
        ("driver:", driver.as_ref()),
        ("settings:", settings.as_ref()),
    ];
    let facts = facts.into_iter().filter_map(|(name, value)| Some(format!("{name:10}{}\n", value?)));
    let line = |Check { name, verdict, detail, .. }: &Check| format!("{:10}{name:width$}  {detail}\n", word(*verdict));
    String::from_iter(["\n".to_owned()].into_iter().chain(facts).chain(checks.iter().map(line)))
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "pass",
        Verdict::Fail => "FAIL",
        Verdict::Skipped => "skipped",
    }
}
