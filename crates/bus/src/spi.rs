//! SPI: full-duplex transfers through spidev.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Answer, Bus, Bytes, Data, Error, Kind, Result,
    error::quote,
    operation,
    sysfs::Sysfs,
    value::{bare, required, transfer_length, unwanted, within},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// transfer sends data and returns what came back meanwhile. read sends zeros.
    pub action: Action,
    /// A session or board, for its buses. Default: this machine's.
    pub session: Option<String>,
    /// Bus and chip select, such as "0.1".
    pub device: Option<String>,
    /// Bytes to send, in hex: "0x9f 0x00".
    pub data: Option<Bytes>,
    /// Bytes to read.
    pub length: Option<u32>,
    /// 0 to 3. Default: the device's, as for speed and bits.
    pub mode: Option<u8>,
    /// The fastest clock to use.
    pub speed_hz: Option<u32>,
    /// Word size, 1 to 32.
    pub bits: Option<u8>,
    /// Must be true to transfer.
    pub confirm: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    List,
    Transfer,
    Read,
}

/// In a request, what is absent stays as it is. In an answer, it could not be found out.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// The SPI mode, from 0 to 3.
    pub mode: Option<u8>,
    pub speed_hz: Option<u32>,
    /// Bits per word.
    pub bits: Option<u8>,
}

#[async_trait]
pub(crate) trait Access: Sync {
    /// Leaves the device's settings as they were. Returns what came back, and the settings that were used.
    async fn transfer(&self, path: &str, settings: Settings, data: Vec<u8>) -> Result<(Vec<u8>, Settings)>;
}

pub(crate) struct Task {
    name: String,
    settings: Settings,
    data: Vec<u8>,
    is_read: bool,
}

const FASTEST_HZ: u32 = 125_000_000;

impl Request {
    pub(crate) fn check(self) -> Result<operation::Task> {
        let data = match self.action {
            Action::List => return Ok(operation::Task::List(Kind::Spi)),
            Action::Transfer => {
                let Bytes(data) = required("data", self.data)?;
                if self.length.is_some_and(|length| length as usize != data.len()) {
                    return Err(Error::invalid(
                        "a transfer reads as many bytes as it sends, so `length` cannot differ",
                    )
                    .with_hint("Add a zero to `data` for each further byte to read."));
                }
                transfer_length("data", data.len()).map(|_| data)?
            }
            Action::Read => {
                unwanted("data", &self.data)?;
                vec![0; transfer_length("length", required("length", self.length)? as usize)?]
            }
        };
        let settings = Settings {
            mode: self.mode.map(|mode| within("mode", mode, 0..=3)).transpose()?,
            speed_hz: self.speed_hz.map(|speed| within("speed_hz", speed, 1..=FASTEST_HZ)).transpose()?,
            bits: self.bits.map(|bits| within("bits", bits, 1..=32)).transpose()?,
        };
        let word = usize::from(settings.bits.unwrap_or(8)).div_ceil(8).next_power_of_two();
        if data.len() % word != 0 {
            return Err(Error::invalid(format!(
                "such a word takes {word} bytes, and {} are no whole words",
                data.len()
            )));
        }
        let name = name(&required("device", self.device)?)?;
        Ok(operation::Task::Spi(Task { name, settings, data, is_read: self.action == Action::Read }))
    }
}

fn name(given: &str) -> Result<String> {
    let numbers = bare(given, "spidev").split_once('.').map(|(bus, chip)| (bus.parse::<u32>(), chip.parse::<u32>()));
    match numbers {
        Some((Ok(bus), Ok(chip))) => Ok(format!("spidev{bus}.{chip}")),
        _ => Err(Error::invalid(format!("`device` is a bus and a chip select, such as 0.1, not `{}`", quote(given)))),
    }
}

impl Task {
    pub(crate) fn action(&self) -> &'static str {
        if self.is_read { "read" } else { "transfer" }
    }

    pub(crate) async fn perform(self, access: &dyn Access) -> Result<Answer> {
        let written_bytes = (!self.is_read).then_some(self.data.len());
        let (data, used) = access.transfer(&format!("/dev/{}", self.name), self.settings, self.data).await?;
        Ok(Answer { settings: Some(used), written_bytes, data: Some(Data(data)), ..Answer::about(self.name) })
    }
}

impl Settings {
    pub(crate) fn or(self, others: Self) -> Self {
        Self {
            mode: self.mode.or(others.mode),
            speed_hz: self.speed_hz.or(others.speed_hz),
            bits: self.bits.or(others.bits),
        }
    }
}

pub(crate) async fn buses(sysfs: &dyn Sysfs) -> Result<Vec<Bus>> {
    let folders = sysfs.folders("/sys/class/spidev/*", &["dev"]).await?;
    Ok(folders.iter().map(|folder| Bus::new(Kind::Spi, folder.name(0))).collect())
}
