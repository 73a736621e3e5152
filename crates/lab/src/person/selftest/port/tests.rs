//! What a PTY cannot show: refused rates, the driver's errors, a break, and plugs wired in several ways.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use boardhand_link::{Controls, Ending, InputLines, Link, ModemLines, Uart};
use boardhand_session::lock;

use super::*;

/// An adapter that goes up to 115200 baud, with a plug on it.
struct Plug {
    /// The inputs for the levels of RTS and DTR.
    wiring: fn(bool, bool) -> InputLines,
    /// What the driver counts at a break.
    at_break: LineErrors,
    /// Is pressed when DTR is cleared.
    ctrl_c: Option<CancellationToken>,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct State {
    baud: u32,
    rts: bool,
    dtr: bool,
    is_open: bool,
    errors: LineErrors,
}

impl Plug {
    fn new(wiring: fn(bool, bool) -> InputLines) -> Self {
        let state = State { baud: 115_200, rts: true, dtr: true, is_open: true, errors: LineErrors::default() };
        Self { wiring, at_break: LineErrors::default(), ctrl_c: None, state: Mutex::new(state) }
    }

    /// The checks as lines. The plug must be left as it was, and closed.
    async fn test(self) -> String {
        let (before, stop) = (*lock(&self.state), self.ctrl_c.clone().unwrap_or_default());
        let (plug, (writer, reader)) = (Arc::new(self), tokio::io::duplex(64));
        let link = Link { reader: Box::new(reader), writer: Box::new(writer), controls: plug.clone() };
        let (settings, redactor) = (SerialSettings::new(Port::Path("unused".into())), Redactor::default());
        let checks = check_and_close(Wire::new(link, &settings, true, &redactor, &stop), &[9600, 921_600]).await;
        assert_eq!(State { errors: before.errors, ..*lock(&plug.state) }, State { is_open: false, ..before });
        checks.iter().map(|check| format!("{:?} {}: {}\n", check.verdict, check.name, check.detail)).collect()
    }
}

#[async_trait]
impl Controls for Plug {
    fn uart(&self) -> Option<&dyn Uart> {
        Some(self)
    }

    async fn close(&self) -> Ending {
        lock(&self.state).is_open = false;
        Ending::default()
    }
}

#[async_trait]
impl Uart for Plug {
    fn baud(&self) -> u32 {
        lock(&self.state).baud
    }

    async fn set_baud(&self, baud: u32) -> Result<(), LinkError> {
        if baud > 115_200 {
            return Err(LinkError::Invalid("too fast".into()));
        }
        lock(&self.state).baud = baud;
        Ok(())
    }

    async fn set_lines(&self, lines: ModemLines) -> Result<(), LinkError> {
        self.ctrl_c.iter().filter(|_| lines.dtr == Some(false)).for_each(CancellationToken::cancel);
        let state = &mut *lock(&self.state);
        (state.rts, state.dtr) = (lines.rts.unwrap_or(state.rts), lines.dtr.unwrap_or(state.dtr));
        Ok(())
    }

    async fn send_break(&self, _: Duration) -> Result<(), LinkError> {
        let state = &mut *lock(&self.state);
        state.errors = state.errors + self.at_break;
        Ok(())
    }

    async fn input_lines(&self) -> Result<InputLines, LinkError> {
        let state = lock(&self.state);
        Ok((self.wiring)(state.rts, state.dtr))
    }

    fn errors(&self) -> Option<LineErrors> {
        Some(lock(&self.state).errors)
    }

    fn sees_framing(&self) -> bool {
        true
    }
}

fn whole(rts: bool, dtr: bool) -> InputLines {
    InputLines { cts: rts, dsr: dtr, dcd: dtr, ri: dtr }
}

#[track_caller]
fn assert_has(report: &str, lines: &[&str]) {
    lines.iter().for_each(|line| assert!(report.contains(line), "no {line:?} in\n{report}"));
}

#[tokio::test(start_paused = true)]
async fn a_whole_plug_passes_and_a_refused_rate_is_no_failure() {
    let at_break = LineErrors { breaks: 1, framing: 1, ..LineErrors::default() };
    let report = Plug { at_break, ..Plug::new(whole) }.test().await;
    assert_has(&report, &["Skipped 256 values at 921600: this rate was refused: too fast", "Pass 256 values at 9600"]);
    assert_has(&report, &["Pass line errors", "Pass break", "Pass RTS to CTS", "Pass DTR to DSR", "Pass DTR to RI"]);
    assert!(!report.contains("Fail"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_line_that_is_stuck_crossed_inverted_or_shared_does_not_pass() {
    let report = Plug::new(|rts, dtr| InputLines { cts: true, dsr: rts, dcd: !dtr, ri: rts && dtr }).test().await;
    assert_has(
        &report,
        &[
            "Skipped break: cannot be told",
            "Skipped RTS to CTS: not looped: CTS did not change",
            "Skipped DTR to DSR: not looped: DSR follows RTS instead",
            "Skipped DTR to DCD: cannot be told",
            "Skipped DTR to RI: cannot be told",
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn the_drivers_errors_fail_though_all_bytes_came_back() {
    let plug = Plug::new(|_, _| InputLines::default());
    lock(&plug.state).errors.parity = 2;
    assert_has(&plug.test().await, &["Pass burst at 115200", "Fail line errors: the driver reports 2 parity errors"]);
}

#[tokio::test(start_paused = true)]
async fn an_interruption_puts_the_lines_back() {
    let report = Plug { ctrl_c: Some(CancellationToken::new()), ..Plug::new(whole) }.test().await;
    assert!(report.contains("Pass burst") && !report.contains("DTR to"), "{report}");
}
