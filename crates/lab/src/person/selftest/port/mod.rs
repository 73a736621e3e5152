//! The test of an adapter whose TX is wired to its RX.

mod damage;
mod data;
mod guard;
mod lines;
mod proof;
#[cfg(test)]
mod tests;
mod wire;

use std::path::PathBuf;

use boardhand_api::{Code, Error};
use boardhand_config::Target;
use boardhand_link::{
    BAUD_RATES, Behind, Endpoint, FlowControl, LineErrors, LinkError, Port, SerialSettings, Size, Socket,
};
use tokio_util::sync::CancellationToken;

use self::wire::{Halt, Wire, bounded};
use super::{
    adapter,
    options::Options,
    redact::Redactor,
    report::{Check, LinkReport, Verdict},
};
use crate::{context::Context, links, registry::Open};

pub(super) const LIMITS: &str = "Both ends of a loop share one clock and one ground. So it cannot show that a baud \
    rate is accurate, or that the voltage, polarity and framing suit a board.";

/// 1200 is not among them, since it sends many USB boards to their bootloader.
const USUAL_RATES: [u32; 5] = [9600, 57_600, 115_200, 460_800, 921_600];

pub(super) struct PortTest {
    endpoint: Box<dyn Endpoint>,
    settings: SerialSettings,
    /// In rising order. Empty where the rate is a terminal server's own affair.
    rates: Vec<u32>,
    share_folder: PathBuf,
}

impl PortTest {
    pub(super) async fn prepare(cx: &Context<'_>, target: Target, options: Options) -> Result<Self, Error> {
        let settings = settings_of(&target)?;
        let rates = rates_for(&settings, options.rates)?;
        let endpoint = links::endpoint(cx, &links::origin(cx, target, &Open::default()), Size::default())?;
        guard::check(cx, &*endpoint, &settings, options.is_board_unplugged).await?;
        Ok(Self { endpoint, settings, rates, share_folder: cx.lab.environment.state_dir.join("ports") })
    }

    pub(super) fn plan(&self) -> Vec<String> {
        let rates = Vec::from_iter(self.rates.iter().map(u32::to_string)).join(", ");
        let rates = if rates.is_empty() { "the server's rate".into() } else { format!("{rates} baud") };
        let mut plan = vec![
            "This tests an adapter whose TX is wired to its RX, and to nothing else.".into(),
            "Opening the port asserts DTR and RTS, unless the target clears them. It listens first.".into(),
            "It then sends these one by one, and stops unless each comes back alone and unchanged:".into(),
        ];
        plan.extend(proof::STEPS.iter().map(|step| format!("  {}", step.name)));
        plan.extend([
            "Only a loop gets the rest:".into(),
            format!("  all 256 byte values, at {rates}"),
            format!("  {} single bytes, and up to two bursts of random bytes", data::ROUND_TRIPS),
            "  a break, and changes of RTS and of DTR".into(),
        ]);
        plan
    }

    pub(super) async fn run(self, redactor: &Redactor, stop: &CancellationToken) -> Result<LinkReport, Error> {
        let mut report = adapter::describe(&self.settings, redactor).await;
        let opening = bounded(wire::OPEN_LIMIT, boardhand_session::open_alone(&*self.endpoint, &self.share_folder));
        match stop.run_until_cancelled(opening).await {
            None => {}
            Some(Err(busy @ LinkError::Busy(_))) => return Err(busy.into()),
            Some(Err(error)) => report.checks.push(Check::fail("open", redactor.message(&error.to_string()))),
            Some(Ok(link)) => {
                report.checks.push(Check::pass("open", "the port is open"));
                let wire = Wire::new(link, &self.settings, !self.rates.is_empty(), redactor, stop);
                report.checks.extend(check_and_close(wire, &self.rates).await);
            }
        }
        Ok(report)
    }
}

async fn check_and_close(mut wire: Wire<'_>, rates: &[u32]) -> Vec<Check> {
    let mut checks = Vec::new();
    if let Err(Halt::Broken(why)) = check_all(&mut wire, rates, &mut checks).await {
        checks.push(Check::fail("link", format!("{why}, so the test ended here")));
    }
    checks.extend(wire.close().await.err().map(|why| Check::fail("close", why)));
    checks
}

async fn check_all(wire: &mut Wire<'_>, rates: &[u32], checks: &mut Vec<Check>) -> Result<(), Halt> {
    let mut is_loop = record(checks, proof::listen(wire).await?);
    is_loop = is_loop && record(checks, proof::prove(wire).await?);
    if !is_loop {
        checks.push(Check::skipped("the rest", "no loop was proven, so nothing more was sent"));
        return Ok(());
    }
    let own = wire.rate();
    checks.push(data::round_trip(wire).await?);
    let mut fastest = own;
    for rate in rates.iter().copied().map(Some).chain(own.is_none().then_some(None)) {
        if record(checks, data::all_values(wire, rate).await?) {
            fastest = fastest.max(rate);
        }
    }
    if fastest != own {
        checks.push(data::burst(wire, fastest).await?);
    }
    // Last, so that the break is at the target's own rate too.
    checks.push(data::burst(wire, own).await?);
    // Before the break, which some drivers count as a framing error.
    checks.push(Check::line_errors(wire.uart(), LineErrors::default()));
    checks.push(lines::check_break(wire).await?);
    checks.extend(lines::check_modem_lines(wire).await?);
    Ok(())
}

/// Tells whether it has passed.
fn record(checks: &mut Vec<Check>, check: Check) -> bool {
    let has_passed = check.verdict == Verdict::Pass;
    checks.push(check);
    has_passed
}

fn settings_of(target: &Target) -> Result<SerialSettings, Error> {
    let settings = match target {
        Target::Serial(settings) if !matches!(settings.port, Port::Place(_)) => settings.clone(),
        Target::Socket { socket, behind: Behind::Serial } => SerialSettings::new(Port::Remote(socket.clone())),
        _ => {
            return Err(Error::new(Code::Unsupported, "selftest takes a serial port or a configured board")
                .with_hint("Name a port whose TX is wired to its RX, or make this target a board in the config."));
        }
    };
    if settings.data_bits != 8 || settings.flow_control == FlowControl::Software {
        return Err(Error::invalid("all 256 byte values need 8 data bits, and no software flow control"));
    }
    Ok(settings)
}

fn rates_for(settings: &SerialSettings, mut rates: Vec<u32>) -> Result<Vec<u32>, Error> {
    if let Some(rate) = rates.iter().find(|rate| !BAUD_RATES.contains(rate)) {
        let (low, high) = BAUD_RATES.into_inner();
        return Err(Error::invalid(format!("a baud rate must be from {low} to {high}, not {rate}")));
    }
    match &settings.port {
        Port::Remote(Socket::Rfc2217(_)) | Port::Path(_) | Port::Usb { .. } => {}
        _ if rates.is_empty() => return Ok(rates),
        _ => return Err(Error::invalid("of remote ports, only rfc2217:// can set a baud rate")),
    }
    if rates.is_empty() {
        rates.extend(USUAL_RATES.into_iter().chain([settings.baud]));
    }
    rates.sort_unstable();
    rates.dedup();
    Ok(rates)
}
