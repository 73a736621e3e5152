//! From a request to its answer. All arguments are checked before anything is opened or sent.

use serde::{Deserialize, Serialize};

use crate::{
    Answer, Cause, Console, Error, Host, Kind, Result, backend::Backend, can, describe, gpio, i2c, pwm, shell::Shell,
    spi, uboot::Uboot,
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// All buses of every kind.
    Describe {
        session: Option<String>,
    },
    I2c(i2c::I2cRequest),
    Spi(spi::SpiRequest),
    Gpio(gpio::GpioRequest),
    Pwm(pwm::PwmRequest),
    Can(can::CanRequest),
}

pub struct Operation {
    /// The board whose buses are meant, or else this machine's are.
    pub session: Option<String>,
    task: Task,
    permit: WritePermit,
}

pub(crate) enum Task {
    Describe,
    List(Kind),
    I2c(i2c::I2cTask),
    Spi(spi::SpiTask),
    Gpio(gpio::GpioTask),
    Pwm(pwm::PwmTask),
    Can(can::CanTask),
}

pub enum BusTarget<'a> {
    Host(&'a Host),
    /// A board at a POSIX shell.
    Shell(&'a dyn Console),
    Uboot(&'a dyn Console),
}

/// Whether the hardware may be changed. Some reads learn only while running that they need a write.
pub(crate) struct WritePermit {
    refusal: Option<Error>,
    is_confirmed: bool,
}

impl WritePermit {
    pub(crate) fn check(&self, because: &str) -> Result<()> {
        match &self.refusal {
            Some(refusal) => Err(Error { message: format!("{because}, and {}", refusal.message), ..refusal.clone() }),
            None if self.is_confirmed => Ok(()),
            None => Err(Error::new(Cause::Unconfirmed, format!("{because}, and writes require confirm: true"))),
        }
    }
}

impl Request {
    /// `refusal` is why the caller may not write, if it may not.
    pub fn check(self, refusal: Option<Error>) -> Result<Operation> {
        let (session, confirm, task) = match self {
            Self::Describe { session } => (session, None, Task::Describe),
            Self::I2c(request) => (request.session.clone(), request.confirm, request.check()?),
            Self::Spi(request) => (request.session.clone(), request.confirm, request.check()?),
            Self::Gpio(request) => (request.session.clone(), request.confirm, request.check()?),
            Self::Pwm(request) => (request.session.clone(), request.confirm, request.check()?),
            Self::Can(request) => (request.session.clone(), request.confirm, request.check()?),
        };
        let operation =
            Operation { session, task, permit: WritePermit { refusal, is_confirmed: confirm == Some(true) } };
        if operation.writes() {
            operation.permit.check("this changes the hardware")?;
        }
        Ok(operation)
    }
}

impl Task {
    fn action(&self) -> Option<(Kind, &'static str)> {
        Some(match self {
            Self::Describe => return None,
            Self::List(kind) => (*kind, "list"),
            Self::I2c(task) => (Kind::I2c, task.action()),
            Self::Spi(task) => (Kind::Spi, task.action()),
            Self::Gpio(task) => (Kind::Gpio, task.action()),
            Self::Pwm(task) => (Kind::Pwm, task.action()),
            Self::Can(task) => (Kind::Can, task.action()),
        })
    }
}

impl Operation {
    pub fn writes(&self) -> bool {
        let is_read_only = |action| ["list", "scan", "read", "dump", "get", "wait", "capture"].contains(&action);
        self.task.action().is_some_and(|(_, action)| !is_read_only(action))
    }

    pub async fn perform(self, target: BusTarget<'_>) -> Result<Answer> {
        match target {
            BusTarget::Host(host) => self.perform_at(host).await,
            BusTarget::Uboot(console) => self.perform_at(&Uboot(console)).await,
            BusTarget::Shell(console) => {
                let kinds = self.task.action().map_or(Kind::ALL.into(), |(kind, _)| vec![kind]);
                self.perform_at(&Shell::examine(console, &kinds).await?).await
            }
        }
    }

    async fn perform_at(self, backend: &dyn Backend) -> Result<Answer> {
        let action = self.task.action();
        action.and_then(|(kind, action)| backend.why_unsupported(kind, action)).map_or(Ok(()), Err)?;
        let result = match self.task {
            Task::Describe => describe::all(backend).await,
            Task::List(kind) => kind.buses(backend).await.map(|buses| kind.describe(backend, buses)),
            Task::I2c(task) => task.perform(backend.i2c()?, &self.permit).await,
            Task::Spi(task) => task.perform(backend.spi()?).await,
            Task::Gpio(task) => task.perform(backend, &self.permit).await,
            Task::Pwm(task) => task.perform(backend).await,
            Task::Can(task) => task.perform(backend).await,
        };
        match (result, action) {
            (Err(error @ Error { cause: Cause::NotFound, hint: None, .. }), Some((kind, _))) => {
                let names: Vec<_> = kind.buses(backend).await?.into_iter().map(|bus| bus.name).collect();
                let others = if names.is_empty() { "none".into() } else { names.join(", ") };
                Err(error.with_hint(format!("Of this kind there are: {others}.")))
            }
            (result, _) => result,
        }
    }
}
