//! An open port, with a bound on every wait, that is left as it was opened.

use std::{future::pending, time::Duration};

use boardhand_link::{FlowControl, LineErrors, Link, LinkError, ModemLines, Parity, SerialSettings, Uart};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    time::{Instant, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::person::selftest::redact::Redactor;

pub(super) const OPEN_LIMIT: Duration = Duration::from_secs(45);
/// Longer than an RFC 2217 server gets to refuse a rate and to confirm the old one.
const CONTROL_LIMIT: Duration = Duration::from_secs(12);
/// After this much silence, bytes that are still missing count as lost.
const SILENCE: Duration = Duration::from_secs(4);
/// Several times a USB adapter's latency.
pub(super) const SETTLE: Duration = Duration::from_millis(150);
/// What an exchange may take, besides four times its bytes' time on the wire.
const SLACK: Duration = Duration::from_secs(30);
/// When this many of the last bytes are back, nothing is still on its way.
const TAIL: usize = 8;
/// More bytes than this that nobody asked for tell nothing new.
const MAX_UNASKED: usize = 4096;
/// Sizes and waits where the rate is not known.
const ASSUMED_RATE: u32 = 9600;

/// Why no further check can be made.
pub(super) enum Halt {
    Interrupted,
    Broken(String),
}

pub(super) struct Wire<'a> {
    link: Link,
    settings: &'a SerialSettings,
    sets_rate: bool,
    /// The levels to go back to, of the lines that may have left them.
    changed_lines: ModemLines,
    redactor: &'a Redactor,
    stop: &'a CancellationToken,
}

/// What came back, and when its last byte did.
pub(super) struct Echo {
    pub(super) bytes: Vec<u8>,
    pub(super) took: Duration,
}

impl<'a> Wire<'a> {
    pub(super) fn new(
        link: Link,
        settings: &'a SerialSettings,
        sets_rate: bool,
        redactor: &'a Redactor,
        stop: &'a CancellationToken,
    ) -> Self {
        Self { link, settings, sets_rate, changed_lines: ModemLines::default(), redactor, stop }
    }

    pub(super) fn uart(&self) -> Option<&dyn Uart> {
        self.link.controls.uart()
    }

    pub(super) fn rate(&self) -> Option<u32> {
        self.uart().filter(|_| self.sets_rate).map(Uart::baud)
    }

    pub(super) fn errors(&self) -> Option<LineErrors> {
        self.uart()?.errors()
    }

    pub(super) fn has_handshake(&self) -> bool {
        self.settings.flow_control == FlowControl::Hardware
    }

    pub(super) fn bytes_per_second(&self) -> f64 {
        let SerialSettings { data_bits, parity, stop_bits, .. } = *self.settings;
        let frame = 1 + data_bits + u8::from(parity != Parity::None) + stop_bits;
        f64::from(self.rate().unwrap_or(ASSUMED_RATE)) / f64::from(frame)
    }

    /// A request to the driver, or why it was refused. It is not interrupted, so that its effect is known.
    pub(super) async fn ask<T>(
        &self,
        request: impl AsyncFnOnce(&dyn Uart) -> Result<T, LinkError>,
    ) -> Result<T, String> {
        let uart = self.uart().ok_or("this link carries only bytes")?;
        bounded(CONTROL_LIMIT, request(uart)).await.map_err(|error| self.redactor.message(&error.to_string()))
    }

    /// The inner error says why the driver has refused.
    pub(super) async fn set_rate(&mut self, rate: Option<u32>) -> Result<Result<(), String>, Halt> {
        let Some(rate) = rate.filter(|rate| Some(*rate) != self.rate()) else { return Ok(Ok(())) };
        let result = self.ask(async |uart| uart.set_baud(rate).await).await;
        // An adapter may make a byte of the change.
        self.listen(SETTLE).await?;
        Ok(result)
    }

    /// The levels that opening has given the lines.
    pub(super) fn opening_levels(&self) -> ModemLines {
        let ModemLines { dtr, rts } = self.settings.lines;
        ModemLines { dtr: dtr.or(Some(true)), rts: rts.or(Some(true)) }
    }

    pub(super) async fn set_lines(&mut self, lines: ModemLines) -> Result<(), String> {
        let (opening, before) = (self.opening_levels(), self.changed_lines);
        let way_back = |level: Option<bool>, opening, before| match level {
            None => before,
            level if level == opening => None,
            _ => opening,
        };
        self.ask(async |uart| uart.set_lines(lines).await).await?;
        self.changed_lines = ModemLines {
            dtr: way_back(lines.dtr, opening.dtr, before.dtr),
            rts: way_back(lines.rts, opening.rts, before.rts),
        };
        Ok(())
    }

    /// What arrives within `time`.
    pub(super) async fn listen(&mut self, time: Duration) -> Result<Vec<u8>, Halt> {
        let (deadline, mut heard) = (Instant::now() + time, Vec::new());
        let listening = async {
            while heard.len() < MAX_UNASKED
                && let Ok(result) = timeout_at(deadline, read(&mut self.link.reader, &mut heard)).await
            {
                result?;
            }
            Ok(())
        };
        self.stop.run_until_cancelled(listening).await.unwrap_or(Err(Halt::Interrupted)).map(|()| heard)
    }

    /// Sends `bytes`, and meanwhile reads until they are back or the line is silent.
    pub(super) async fn exchange(&mut self, bytes: &[u8]) -> Result<Echo, Halt> {
        let limit = SLACK + Duration::from_secs_f64(4.0 * bytes.len() as f64 / self.bytes_per_second());
        let (Link { reader, writer, .. }, mut is_written) = (&mut self.link, false);
        let writing = async {
            if writer.write_all(bytes).await.is_ok() && writer.flush().await.is_ok() {
                is_written = true;
                pending::<()>().await;
            }
        };
        let echo = tokio::select! {
            biased;
            () = self.stop.cancelled() => return Err(Halt::Interrupted),
            echo = timeout(limit, read_back(reader, bytes)) => echo,
            () = writing => return Err(gone()),
        };
        let slow = |_| Halt::Broken(format!("bytes were still trickling in after {} s", limit.as_secs()));
        let echo = echo.map_err(slow)??;
        if !is_written {
            return Err(Halt::Broken(format!("the port stopped taking bytes when {} had come back", echo.bytes.len())));
        }
        Ok(echo)
    }

    /// Puts the lines and the rate back, and frees the port.
    pub(super) async fn close(mut self) -> Result<(), String> {
        let mut result = Ok(());
        if self.changed_lines != ModemLines::default() {
            result = self.set_lines(self.changed_lines).await;
        }
        if self.rate().is_some_and(|rate| rate != self.settings.baud) {
            result = result.and(self.ask(async |uart| uart.set_baud(self.settings.baud).await).await);
        }
        let Link { reader, writer, controls } = self.link;
        drop((reader, writer));
        controls.close().await;
        result.map_err(|why| format!("the port's settings were not put back: {why}"))
    }
}

pub(super) async fn bounded<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, LinkError>>,
) -> Result<T, LinkError> {
    let late = |_| Err(LinkError::Io(format!("the port gave no answer within {} s", limit.as_secs())));
    timeout(limit, work).await.unwrap_or_else(late)
}

async fn read_back(reader: &mut (impl AsyncRead + Unpin), sent: &[u8]) -> Result<Echo, Halt> {
    let (started_at, tail) = (Instant::now(), &sent[sent.len().saturating_sub(TAIL)..]);
    let mut echo = Echo { bytes: Vec::new(), took: Duration::ZERO };
    while !echo.bytes.ends_with(tail) && echo.bytes.len() < sent.len() + MAX_UNASKED {
        let patience = if echo.bytes.len() < sent.len() { SILENCE } else { SETTLE };
        let Ok(result) = timeout(patience, read(reader, &mut echo.bytes)).await else { break };
        result?;
        echo.took = started_at.elapsed();
    }
    Ok(echo)
}

async fn read(reader: &mut (impl AsyncRead + Unpin), bytes: &mut Vec<u8>) -> Result<(), Halt> {
    bytes.reserve(MAX_UNASKED);
    reader.read_buf(bytes).await.ok().filter(|count| *count > 0).map(drop).ok_or_else(gone)
}

fn gone() -> Halt {
    Halt::Broken("the port went away".into())
}
