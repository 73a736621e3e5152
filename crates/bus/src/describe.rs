//! One description for all buses: what exists, what each can do, and what cannot be done and why.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Answer, Cause, Error, Result, can, gpio, i2c, place::Place, pwm, spi};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    I2c,
    Spi,
    Gpio,
    Pwm,
    Can,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Bus {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub name: String,
    /// The driver's name for it.
    pub label: Option<String>,
    /// How many lines or channels it has.
    pub count: Option<u32>,
    /// What its hardware can do.
    pub features: Vec<String>,
    /// The actions that work on it.
    pub actions: Vec<String>,
    /// Why none does.
    #[serde(skip)]
    pub(crate) problem: Option<Error>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Unsupported {
    #[serde(rename = "type")]
    pub kind: Kind,
    /// The one bus that this is about.
    pub name: Option<String>,
    /// The actions that do not work.
    pub actions: Vec<String>,
    pub reason: String,
}

impl Kind {
    pub(crate) const ALL: [Self; 5] = [Self::I2c, Self::Spi, Self::Gpio, Self::Pwm, Self::Can];

    /// Besides listing.
    fn actions(self) -> &'static [&'static str] {
        match self {
            Self::I2c => &["scan", "read", "write", "dump"],
            Self::Spi => &["transfer", "read"],
            Self::Gpio => &["get", "set", "pulse", "release", "wait"],
            Self::Pwm => &["get", "set", "disable"],
            Self::Can => &["send", "capture"],
        }
    }

    fn why_none(self) -> &'static str {
        match self {
            Self::I2c => "there is no I2C bus; on Linux the i2c-dev module must be loaded",
            Self::Spi => "there is no SPI device; one must be bound to the spidev driver",
            Self::Gpio => "there is no GPIO chip",
            Self::Pwm => "there is no PWM chip",
            Self::Can => "there is no CAN interface",
        }
    }

    pub(crate) async fn buses(self, place: &dyn Place) -> Result<Vec<Bus>> {
        place.lack(self, "list").map_or(Ok(()), Err)?;
        match self {
            Self::I2c => i2c::buses(place.i2c()?).await,
            Self::Spi => spi::buses(place.sysfs()?).await,
            Self::Gpio => Ok(place.gpio()?.survey(&gpio::Wanted::None).await?.iter().map(gpio::Chip::bus).collect()),
            Self::Pwm => pwm::buses(place.sysfs()?).await,
            Self::Can => can::buses(place.sysfs()?).await,
        }
    }

    /// Adds to `buses` what can be done with them, and says what cannot.
    pub(crate) fn describe(self, place: &dyn Place, mut buses: Vec<Bus>) -> Answer {
        let (mut actions, mut unsupported) = (Vec::new(), Vec::<Unsupported>::new());
        for &action in self.actions() {
            let reason = match place.lack(self, action) {
                _ if buses.is_empty() => self.why_none().into(),
                Some(lack) => lack.message,
                None => {
                    actions.push(action.to_owned());
                    continue;
                }
            };
            match unsupported.iter_mut().find(|known| known.reason == reason) {
                Some(known) => known.actions.push(action.into()),
                None => unsupported.push(Unsupported { kind: self, name: None, actions: vec![action.into()], reason }),
            }
        }
        for bus in &mut buses {
            match bus.problem.take() {
                Some(problem) => unsupported.push(self.wholly_unsupported(Some(bus.name.clone()), problem)),
                None => bus.actions.clone_from(&actions),
            }
        }
        Answer { buses: Some(buses), unsupported: Some(unsupported), ..Answer::default() }
    }

    fn wholly_unsupported(self, name: Option<String>, why: Error) -> Unsupported {
        let actions = self.actions().iter().map(|&action| action.into()).collect();
        Unsupported { kind: self, name, actions, reason: why.message }
    }
}

impl Bus {
    pub(crate) fn new(kind: Kind, name: impl ToString) -> Self {
        let (label, count, features, actions, problem) = Default::default();
        Self { kind, name: name.to_string(), label, count, features, actions, problem }
    }
}

/// A kind that fails is described as unsupported, so that it does not hide the others.
pub(crate) async fn all(place: &dyn Place) -> Result<Answer> {
    let (mut buses, mut unsupported) = (Vec::new(), Vec::new());
    for kind in Kind::ALL {
        match kind.buses(place).await.map(|found| kind.describe(place, found)) {
            Ok(answer) => {
                buses.extend(answer.buses.into_iter().flatten());
                unsupported.extend(answer.unsupported.into_iter().flatten());
            }
            Err(error) if error.cause == Cause::Console => return Err(error),
            Err(error) => unsupported.push(kind.wholly_unsupported(None, error)),
        }
    }
    Ok(Answer { buses: Some(buses), unsupported: Some(unsupported), ..Answer::default() })
}
