//! What an operation comes to, in one shape wherever it was performed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Bus, Unsupported, can, gpio, i2c, pwm, spi};

/// A field that does not apply is absent. `docs/buses.md` describes each.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// The buses that were found.
    pub buses: Option<Vec<Bus>>,
    /// What cannot be done here, and why.
    pub unsupported: Option<Vec<Unsupported>>,
    /// The bus or device that was used.
    pub name: Option<String>,
    /// The devices that answered an I2C scan.
    pub devices: Option<Vec<i2c::Device>>,
    /// The I2C address that was used, in hex.
    pub address: Option<String>,
    /// The register that was used, in hex.
    pub register: Option<String>,
    /// The SPI settings in force.
    pub settings: Option<spi::Settings>,
    pub written_bytes: Option<usize>,
    /// The bytes that were read, in hex.
    pub data: Option<Data>,
    /// The offsets in `data` that a dump could not read.
    pub unreadable: Option<Vec<usize>>,
    /// The GPIO lines that were listed, read or set.
    pub lines: Option<Vec<gpio::Line>>,
    /// The edge that ended a wait.
    pub edge: Option<gpio::Edge>,
    /// The PWM channels that were listed or set.
    pub channels: Option<Vec<pwm::Channel>>,
    /// The CAN frames that were sent or received.
    pub frames: Option<Vec<can::Frame>>,
    /// Whether what was waited for came, if anything was.
    #[serde(skip)]
    pub matched: Option<bool>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// Written as plain hex digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Data(
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub Vec<u8>,
);

impl Answer {
    pub(crate) fn about(name: impl ToString) -> Self {
        Self { name: Some(name.to_string()), ..Self::default() }
    }

    /// Every field that may hold a board's text.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let buses = self.buses.iter_mut().flatten().flat_map(|bus| bus.label.iter_mut().chain([&mut bus.name]));
        let reasons = self.unsupported.iter_mut().flatten().map(|unsupported| &mut unsupported.reason);
        let lines = self.lines.iter_mut().flatten().flat_map(|line| line.name.iter_mut().chain(&mut line.consumer));
        buses.chain(reasons).chain(lines)
    }
}
