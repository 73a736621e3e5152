//! An I2C request. The fields' comments become the descriptions in its schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Adapter, Chip, I2cTask};
use crate::{
    Bytes, Error, Kind, Number, Result,
    error::quote,
    operation,
    value::{bare, forbidden, required, transfer_length, within},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct I2cRequest {
    /// detect lists the buses. dump reads register by register.
    pub action: I2cAction,
    /// A session or board, for its buses. Default: this machine's.
    pub session: Option<String>,
    /// Its number.
    pub bus: Option<String>,
    /// 7-bit, such as 0x48. For scan: the first to probe.
    pub address: Option<Number>,
    /// Sent first, such as 0x0f. Default none, or 0 for dump.
    pub register: Option<Number>,
    /// 8 (default) or 16, high byte first.
    pub register_bits: Option<u8>,
    /// Bytes to read, or addresses to probe. Default 1, or 256 for dump.
    pub length: Option<u32>,
    /// Bytes to write, in hex: "0xde 0xad".
    pub data: Option<Bytes>,
    /// Must be true to write.
    pub confirm: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum I2cAction {
    #[default]
    #[serde(alias = "list")]
    Detect,
    Scan,
    Read,
    Write,
    Dump,
}

/// The addresses outside these are reserved.
const FIRST_ADDRESS: u8 = 0x08;
const LAST_ADDRESS: u8 = 0x77;
/// Some chips use reserved addresses from this one up anyway.
const FIRST_USABLE_ADDRESS: u8 = 0x03;

impl I2cRequest {
    pub(crate) fn check(self) -> Result<operation::Task> {
        if self.action != I2cAction::Write {
            forbidden("data", &self.data)?;
        }
        let length = |default| transfer_length("length", self.length.unwrap_or(default) as usize);
        Ok(operation::Task::I2c(match self.action {
            I2cAction::Detect => return Ok(operation::Task::List(Kind::I2c)),
            I2cAction::Scan if self.address.is_none() => I2cTask::Scan(self.adapter()?, FIRST_ADDRESS..=LAST_ADDRESS),
            I2cAction::Scan => {
                let Chip { adapter, address } = self.chip()?;
                let count = within("length", length(1)?, 1..=usize::from(LAST_ADDRESS - address) + 1)?;
                I2cTask::Scan(adapter, address..=address + (count - 1) as u8)
            }
            I2cAction::Read => {
                I2cTask::Read { chip: self.chip()?, register: self.register(None)?, length: length(1)?, is_dump: false }
            }
            I2cAction::Dump => {
                let register = self.register(Some(0))?;
                let length = match register[..] {
                    [first] => within("length", length(256 - u32::from(first))?, 1..=256 - usize::from(first))?,
                    _ => length(256)?,
                };
                I2cTask::Read { chip: self.chip()?, register, length, is_dump: true }
            }
            I2cAction::Write => {
                let (chip, register) = (self.chip()?, self.register(None)?);
                let Bytes(data) = required("data", self.data.or(self.register.map(|_| Bytes::default())))?;
                transfer_length("data", data.len().max(register.len()))?;
                I2cTask::Write { chip, register, data }
            }
        }))
    }

    fn adapter(&self) -> Result<Adapter> {
        let name = required("bus", self.bus.as_deref())?;
        let wrong = |_| Error::invalid(format!("`bus` is a number, such as 1 for i2c-1, not `{}`", quote(name)));
        bare(name, "i2c-").parse().map(Adapter).map_err(wrong)
    }

    fn chip(&self) -> Result<Chip> {
        let (adapter, Number(given)) = (self.adapter()?, required("address", self.address)?);
        let wrong = || Error::invalid(format!("`address` is {given:#04x}, and must be from 0x03 to 0x77"));
        match u8::try_from(given) {
            Ok(address @ FIRST_USABLE_ADDRESS..=LAST_ADDRESS) => Ok(Chip { adapter, address }),
            Ok(shifted @ 0x80..=0xef) => {
                Err(wrong().with_hint(format!("Without the read/write bit that is {:#04x}.", shifted >> 1)))
            }
            _ => Err(wrong()),
        }
    }

    fn register(&self, default: Option<u32>) -> Result<Vec<u8>> {
        let Some(register) = self.register.map(|Number(register)| register).or(default) else { return Ok(Vec::new()) };
        match (self.register_bits.unwrap_or(8), register.to_be_bytes()) {
            (8, [0, 0, 0, low]) => Ok(vec![low]),
            (16, [0, 0, high, low]) => Ok(vec![high, low]),
            (bits @ (8 | 16), _) => {
                Err(Error::invalid(format!("`register` is {register:#x}, which does not fit `register_bits` {bits}")))
            }
            (bits, _) => Err(Error::invalid(format!("`register_bits` is 8 or 16, not {bits}"))),
        }
    }
}
