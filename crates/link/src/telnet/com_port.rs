//! A remote serial port's settings, by RFC 2217. One counts as made when the server has confirmed it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    protocol::State,
    wire::{MODEM_STATE, Shared, Wire},
};
use crate::{
    FlowControl, InputLines, LineErrors, LinkError, ModemLines, OrLog, Parity, SerialSettings, Uart, wait_at_most,
};

const SET_BAUD: u8 = 1;
const SET_DATA_BITS: u8 = 2;
const SET_PARITY: u8 = 3;
const SET_STOP_BITS: u8 = 4;
const SET_CONTROL: u8 = 5;
const SET_LINE_STATE_MASK: u8 = 10;
/// What the server adds to a request's code in its answer.
const ANSWER: u8 = 100;

/// Values of `SET_CONTROL` that switch something on. The next one up switches it off.
const BREAK_ON: u8 = 5;
const DTR_ON: u8 = 8;
const RTS_ON: u8 = 11;

/// Overrun, parity, framing and break, of which a server tells only on request.
const LINE_ERRORS: u8 = 0b1_1110;

const ANSWER_LIMIT: Duration = Duration::from_secs(5);
/// A server that does not answer a question about the modem lines looks at them once a second.
const MODEM_STATE_LIMIT: Duration = Duration::from_millis(1200);

#[derive(Clone)]
pub struct ComPort {
    wire: Arc<Wire>,
    /// The endpoint's, so that changes outlast this link.
    line: watch::Sender<SerialSettings>,
}

impl ComPort {
    pub fn new(wire: Arc<Wire>, line: watch::Sender<SerialSettings>) -> Self {
        Self { wire, line }
    }

    pub async fn configure(&self) -> Result<(), LinkError> {
        let line = self.line.borrow().clone();
        let decided = self.wire.until(|shared| Some(shared.protocol.com_port()).filter(|state| *state != State::Asked));
        match timeout(ANSWER_LIMIT, decided).await {
            Ok(Some(State::On)) => {}
            Ok(Some(_)) => {
                return Err(LinkError::Unsupported(format!("{} refuses RFC 2217; try telnet://", line.port)));
            }
            Ok(None) => return Err(self.hung_up()),
            Err(_) => {
                return Err(LinkError::Unreachable(format!("{} does not answer in RFC 2217; try tcp://", line.port)));
            }
        }
        let parity = match line.parity {
            Parity::None => 1,
            Parity::Odd => 2,
            Parity::Even => 3,
        };
        let flow_control = match line.flow_control {
            FlowControl::None => 1,
            FlowControl::Software => 2,
            FlowControl::Hardware => 3,
        };
        self.request_baud(line.baud).await?;
        let framing =
            [vec![SET_DATA_BITS, line.data_bits], vec![SET_PARITY, parity], vec![SET_STOP_BITS, line.stop_bits]];
        self.request("these data bits, parity and stop bits", &framing).await?;
        // Not awaited: one config should serve both a port and its stand-in on a PTY, which lacks these.
        self.send(&[vec![SET_CONTROL, flow_control], vec![SET_LINE_STATE_MASK, LINE_ERRORS]])?;
        self.send(&line_requests(line.lines))
    }

    async fn request_baud(&self, baud: u32) -> Result<(), LinkError> {
        self.request(&format!("{baud} baud"), &[[&[SET_BAUD][..], &baud.to_be_bytes()].concat()]).await
    }

    /// In one packet, so that the server acts on them as nearly at once as it can.
    fn send(&self, requests: &[Vec<u8>]) -> Result<(), LinkError> {
        let sent = self.wire.change(|shared| {
            shared.messages.clear();
            requests.iter().for_each(|request| shared.protocol.send_com_port(request));
        });
        sent.map_err(|_| self.hung_up())
    }

    /// `what` names the settings for an error.
    async fn request(&self, what: &str, requests: &[Vec<u8>]) -> Result<(), LinkError> {
        self.send(requests)?;
        let is_granted = |shared: &Shared| {
            let granted = |request: &Vec<u8>| {
                let answer = shared.messages.iter().rfind(|message| answers(message, request))?;
                Some(answer[1..] == request[1..])
            };
            requests.iter().try_fold(true, |all, request| Some(granted(request)? && all))
        };
        // Controls are also sent with no wait. A late answer to one of those looks like a refusal of
        // this one, so a refusal counts only when the time is up.
        let is_control = requests.iter().any(|request| request.starts_with(&[SET_CONTROL]));
        let decided = self.wire.until(|shared| is_granted(shared).filter(|&granted| granted || !is_control));
        let verdict = match timeout(ANSWER_LIMIT, decided).await {
            Ok(None) => return Err(self.hung_up()),
            Ok(verdict) => verdict,
            Err(_) => self.wire.change(|shared| is_granted(shared)).map_err(|_| self.hung_up())?,
        };
        let port = self.line.borrow().port.clone();
        match verdict {
            Some(true) => Ok(()),
            Some(false) => Err(LinkError::Invalid(format!("{port} does not take {what}"))),
            None => Err(LinkError::Io(format!("{port} was asked for {what}, and did not confirm it"))),
        }
    }

    fn hung_up(&self) -> LinkError {
        LinkError::Unreachable(format!("{} closed the connection; its port may be in use", self.line.borrow().port))
    }
}

/// Whether `message` tells the setting that `request` asks for, be it granted or not.
fn answers(message: &[u8], request: &[u8]) -> bool {
    match (message, request) {
        // Each control has three values in a row: ask, on and off.
        ([code, told], [SET_CONTROL, asked]) => *code == SET_CONTROL + ANSWER && told.div_ceil(3) == asked.div_ceil(3),
        ([code, ..], [asked, ..]) => *code == asked + ANSWER,
        _ => false,
    }
}

fn switch(on: u8, level: bool) -> Vec<u8> {
    vec![SET_CONTROL, on + u8::from(!level)]
}

fn line_requests(ModemLines { dtr, rts }: ModemLines) -> Vec<Vec<u8>> {
    dtr.map(|level| switch(DTR_ON, level)).into_iter().chain(rts.map(|level| switch(RTS_ON, level))).collect()
}

#[async_trait]
impl Uart for ComPort {
    fn baud(&self) -> u32 {
        self.line.borrow().baud
    }

    async fn set_baud(&self, baud: u32) -> Result<(), LinkError> {
        SerialSettings { baud, ..self.line.borrow().clone() }.validate()?;
        if let Err(error) = self.request_baud(baud).await {
            // A server that lacks a rate may fall back to one of its own choice.
            self.request_baud(self.baud()).await.or_log("restore the baud rate");
            return Err(error);
        }
        self.line.send_modify(|line| line.baud = baud);
        Ok(())
    }

    async fn set_lines(&self, lines: ModemLines) -> Result<(), LinkError> {
        self.request("these modem lines", &line_requests(lines)).await?;
        self.line.send_modify(|line| line.lines = lines.or(line.lines));
        Ok(())
    }

    async fn send_break(&self, length: Duration) -> Result<(), LinkError> {
        let port = self.clone();
        // A task of its own, so that the break ends even if the caller stops waiting.
        let task = tokio::spawn(async move {
            let (start, end) = ([switch(BREAK_ON, true)], [switch(BREAK_ON, false)]);
            // A server that sends no break confirms its end all the same, so the start has to be confirmed too.
            if let Err(error) = port.request("a break", &start).await {
                return port.send(&end).and(Err(error));
            }
            sleep(length).await;
            port.request("the end of a break", &end).await
        });
        task.await.map_err(|_| LinkError::closed())?.map_err(|error| match error {
            LinkError::Invalid(why) | LinkError::Io(why) => LinkError::Unsupported(why),
            other => other,
        })
    }

    async fn input_lines(&self) -> Result<InputLines, LinkError> {
        self.send(&[vec![MODEM_STATE - ANSWER]])?;
        let is_told = |shared: &Shared| shared.messages.iter().any(|message| message.starts_with(&[MODEM_STATE]));
        wait_at_most(MODEM_STATE_LIMIT, self.wire.until(|shared| is_told(shared).then_some(()))).await;
        let untold = || LinkError::Unsupported(format!("{} does not tell its modem lines", self.line.borrow().port));
        self.wire.look(|shared| shared.input_lines).ok_or_else(untold)
    }

    fn errors(&self) -> Option<LineErrors> {
        // Only a report shows that the server makes any.
        Some(self.wire.look(|shared| shared.errors)).filter(|errors| *errors != LineErrors::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Port, Size, telnet::protocol::Protocol};

    /// The server's answers take longer than the break lasts.
    #[tokio::test]
    async fn a_late_answer_to_the_start_of_a_break_is_no_refusal_of_its_end() {
        let wire = Arc::new(Wire::new(Protocol::new(Size::default(), true)));
        let port = ComPort::new(wire.clone(), watch::Sender::new(SerialSettings::new(Port::Path("unused".into()))));
        let answering = async {
            for state in [BREAK_ON, BREAK_ON + 1] {
                wire.change(|shared| shared.messages.push_back(vec![SET_CONTROL + ANSWER, state])).unwrap();
                tokio::task::yield_now().await;
            }
        };
        let end = [switch(BREAK_ON, false)];
        let (ended, ()) = tokio::join!(biased; port.request("a break", &end), answering);
        ended.unwrap();
    }
}
