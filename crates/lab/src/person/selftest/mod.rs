//! Checks of an adapter whose TX is wired to RX, or of a configured board, with a report for a bug report.
//! Only a person may send every byte value to a port.

mod adapter;
mod board;
mod options;
mod port;
mod redact;
mod report;

use boardhand_api::{Code, Error};
use boardhand_config::Target;
use tokio_util::sync::CancellationToken;

use self::{board::BoardTest, port::PortTest, redact::Redactor};
pub use self::{
    options::Options,
    report::{Adapter, Check, LinkReport, Report, Verdict},
};
use crate::{caller::Caller, context::Context, lab::Lab, sessions};

/// A test whose target has been accepted, and not yet opened.
pub struct Selftest<'a> {
    kind: Kind<'a>,
    redactor: Redactor,
}

enum Kind<'a> {
    Port(Box<PortTest>),
    Board(Box<BoardTest<'a>>),
}

impl<'a> Selftest<'a> {
    pub async fn prepare(lab: &'a Lab, caller: &'a Caller, options: Options) -> Result<Self, Error> {
        if !caller.is_person() {
            return Err(Error::new(Code::NotAllowed, "only a person may start a selftest"));
        }
        let cx = Context::new(lab, caller);
        // The config says which ports are consoles, and what is secret.
        cx.check_config()?;
        let target = sessions::target(&cx, Some(&options.target))?;
        let redactor = Redactor::new(lab, &cx.config, &target);
        let kind = match target {
            Target::Board { .. } if !options.rates.is_empty() || options.is_board_unplugged => {
                return Err(Error::invalid("--rates and --board-unplugged are for a port, and this is a board")
                    .with_hint("To test the board's adapter with a loop, name its port."));
            }
            Target::Board { name, link } => {
                Kind::Board(BoardTest::new(cx, name, options.target.contains('/').then_some(link)).into())
            }
            port => Kind::Port(PortTest::prepare(&cx, port, options).await?.into()),
        };
        Ok(Self { kind, redactor })
    }

    /// All that [`run`](Self::run) may send, in lines for a person.
    pub fn plan(&self) -> Vec<String> {
        match &self.kind {
            Kind::Port(test) => test.plan(),
            Kind::Board(test) => test.plan(),
        }
    }

    /// Ends soon after `stop`, with the checks so far. Dropping the future instead may leave a modem line changed.
    pub async fn run(self, stop: CancellationToken) -> Result<Report, Error> {
        let (links, note) = match self.kind {
            Kind::Port(test) => (vec![test.run(&self.redactor, &stop).await?], port::LIMITS),
            Kind::Board(test) => (test.run(&self.redactor, &stop).await, board::LIMITS),
        };
        Ok(Report::new(links, note, stop.is_cancelled()))
    }
}
