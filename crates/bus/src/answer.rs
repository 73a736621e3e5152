//! An operation's result, which has the same form for every backend.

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
    /// For a wait, whether its event came.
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
        let Self {
            buses,
            unsupported,
            name,
            lines,
            channels,
            devices: _,
            address: _,
            register: _,
            settings: _,
            written_bytes: _,
            data: _,
            unreadable: _,
            edge: _,
            frames: _,
            matched: _,
            notes: _,
        } = self;
        let buses = buses.iter_mut().flatten().flat_map(|bus| {
            let Bus { name, label, kind: _, count: _, features: _, actions: _, problem: _ } = bus;
            label.iter_mut().chain([name])
        });
        let unsupported = unsupported
            .iter_mut()
            .flatten()
            .flat_map(|Unsupported { name, reason, kind: _, actions: _ }| name.iter_mut().chain([reason]));
        let lines = lines.iter_mut().flatten().flat_map(|line| {
            let gpio::Line { chip, name, consumer, offset: _, direction: _, value: _, held: _, handle: _ } = line;
            name.iter_mut().chain(consumer).chain([chip])
        });
        let channels = channels.iter_mut().flatten().map(|channel| {
            let pwm::Channel { chip, channel: _, exported: _, enabled: _, period_ns: _, duty_ns: _, inverted: _ } =
                channel;
            chip
        });
        buses.chain(unsupported).chain(lines).chain(channels).chain(name)
    }
}
