//! I2C: finding chips, and reading and writing their registers.

mod plan;
mod request;

use std::{fmt, ops::RangeInclusive};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::plan::{Functions, Step};
pub use self::request::{Action, Request};
use crate::{
    Answer, Bus, Cause, Data, Error, Kind, Result,
    error::{quote, says},
    operation::Permit,
    sysfs::Sysfs,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    /// The 7-bit address, in hex.
    pub address: String,
    /// A driver has claimed the address, so it was not probed.
    pub in_use: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Adapter(pub(crate) u32);

#[derive(Clone, Copy)]
pub(crate) struct Chip {
    pub(crate) adapter: Adapter,
    pub(crate) address: u8,
}

#[async_trait]
pub(crate) trait Access: Sync {
    /// Each with its label.
    async fn adapters(&self) -> Result<Vec<(Adapter, String)>>;

    async fn functions(&self, adapter: Adapter) -> Result<Functions>;

    async fn scan(&self, adapter: Adapter, addresses: RangeInclusive<u8>, functions: Functions) -> Result<Vec<Device>>;

    /// Returns all that the steps have read.
    async fn exchange(&self, chip: Chip, steps: Vec<Step>) -> Result<Vec<u8>>;

    /// Reads each register by itself, and goes on past those that fail.
    async fn dump(&self, chip: Chip, registers: RangeInclusive<u8>) -> Result<Vec<Option<u8>>>;
}

pub(crate) enum Task {
    Scan(Adapter, RangeInclusive<u8>),
    /// A register is the bytes of its number, the high one first: none, one or two.
    Read {
        chip: Chip,
        register: Vec<u8>,
        length: usize,
        is_dump: bool,
    },
    Write {
        chip: Chip,
        register: Vec<u8>,
        data: Vec<u8>,
    },
}

impl Task {
    pub(crate) fn action(&self) -> &'static str {
        match self {
            Self::Scan(..) => "scan",
            Self::Read { is_dump: false, .. } => "read",
            Self::Read { is_dump: true, .. } => "dump",
            Self::Write { .. } => "write",
        }
    }

    pub(crate) async fn perform(self, access: &dyn Access, permit: &Permit) -> Result<Answer> {
        match self {
            Self::Scan(adapter, addresses) => {
                let devices = access.scan(adapter, addresses, access.functions(adapter).await?).await?;
                Ok(Answer { devices: Some(devices), ..Answer::about(adapter) })
            }
            Self::Read { chip, register, length, is_dump } => {
                let (functions, mut answer) = (access.functions(chip.adapter).await?, chip.answer(&register));
                let data = match register[..] {
                    [first] if is_dump && (functions.read_byte || functions.plain) => {
                        let cells = access.dump(chip, first..=first + (length - 1) as u8).await?;
                        if cells.iter().all(Option::is_none) {
                            return Err(chip.failure("every read failed"));
                        }
                        answer.unreadable = Some((0..cells.len()).filter(|&at| cells[at].is_none()).collect());
                        cells.into_iter().map(Option::unwrap_or_default).collect()
                    }
                    _ => {
                        let (steps, caveat) = functions.plan_read(chip.adapter, &register, length, permit)?;
                        answer.notes.extend(caveat);
                        access.exchange(chip, steps).await?
                    }
                };
                if data.len() != length {
                    return Err(Error::new(Cause::Io, format!("{chip} gave {} of {length} bytes", data.len())));
                }
                Ok(Answer { data: Some(Data(data)), ..answer })
            }
            Self::Write { chip, register, data } => {
                let message = [&register[..], &data].concat();
                let step = access.functions(chip.adapter).await?.plan_write(chip.adapter, message)?;
                access.exchange(chip, vec![step]).await?;
                Ok(Answer { written_bytes: Some(data.len()), ..chip.answer(&register) })
            }
        }
    }
}

pub(crate) async fn buses(access: &dyn Access) -> Result<Vec<Bus>> {
    let mut buses = Vec::new();
    for (adapter, label) in access.adapters().await? {
        let mut bus = Bus { label: Some(label), ..Bus::new(Kind::I2c, adapter) };
        match access.functions(adapter).await {
            Ok(functions) => bus.features.push(if functions.plain { "plain_i2c" } else { "smbus_only" }.into()),
            Err(error) if error.cause == Cause::Console => return Err(error),
            Err(error) => bus.problem = Some(error),
        }
        buses.push(bus);
    }
    Ok(buses)
}

pub(crate) async fn adapters_in(sysfs: &dyn Sysfs) -> Result<Vec<(Adapter, String)>> {
    let folders = sysfs.folders("/sys/class/i2c-dev/*", &["name"]).await?;
    let adapters = folders.iter().filter_map(|folder| {
        Some((Adapter(folder.name(0).strip_prefix("i2c-")?.parse().ok()?), folder.text("name")?.to_owned()))
    });
    Ok(adapters.collect())
}

impl Device {
    pub(crate) fn at(address: u8, in_use: bool) -> Self {
        Self { address: format!("{address:#04x}"), in_use }
    }
}

impl Adapter {
    pub(crate) fn path(self) -> String {
        format!("/dev/{self}")
    }
}

impl Chip {
    fn answer(self, register: &[u8]) -> Answer {
        Answer {
            address: Some(format!("{:#04x}", self.address)),
            register: (!register.is_empty()).then(|| format!("0x{}", hex::encode(register))),
            ..Answer::about(self.adapter)
        }
    }

    pub(crate) fn in_use(self) -> Error {
        Error::new(Cause::InUse, format!("{self} is in use by a kernel driver"))
            .with_hint("Go through that driver, or unbind it under /sys/bus/i2c/drivers.")
    }

    /// What the system's `words` mean once the adapter is open. Drivers differ in how they report
    /// a missing acknowledge, and i2c-tools say only that a read or write has failed.
    pub(crate) fn failure(self, words: &str) -> Error {
        let quoted = quote(words);
        if says(words, &["set address"]) && says(words, &["busy"]) {
            self.in_use()
        } else if says(words, &["timed out", "busy", "temporarily unavailable"]) {
            Error::new(Cause::Io, format!("no answer from {self}: the bus is stuck or contended ({quoted})"))
                .with_hint("Check the pull-ups, and whether a chip holds SDA or SCL low.")
        } else if says(words, &["no such device", "i/o error", "input/output", "read failed", "write failed"])
            && !says(words, &["not supported"])
        {
            Error::new(Cause::NoAcknowledge, format!("no acknowledge from {self} ({quoted})"))
                .with_hint("Check the 7-bit address with a scan, and the chip's power and reset.")
        } else {
            Error::of_system(&self.to_string(), words)
        }
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "i2c-{}", self.0)
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#04x} on {}", self.address, self.adapter)
    }
}
