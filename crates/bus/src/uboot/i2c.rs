//! U-Boot's `i2c`, with or without its driver model.

use std::{ops::RangeInclusive, time::Duration};

use async_trait::async_trait;

use super::Uboot;
use crate::{
    Cause, Error, Result,
    i2c::{Adapter, Chip, Device, Functions, I2cAccess, Step},
};

/// Some drivers time out and try again where nothing answers.
const PER_PROBE: Duration = Duration::from_secs(1);
/// `md` prints this many bytes a row, and `i2c md` reads each row by itself.
const ROW: usize = 16;
/// Each byte of a long write is typed into memory, and then what was there is typed back.
/// This is an EEPROM's largest page and its address.
const MAX_WRITE: usize = 258;

#[async_trait]
impl I2cAccess for Uboot<'_> {
    async fn adapters(&self) -> Result<Vec<(Adapter, String)>> {
        let adapter = |row: &str| {
            let (number, rest) = row.strip_prefix("Bus ")?.split_once(':')?;
            Some((Adapter(number.parse().ok()?), rest.split_whitespace().next()?.to_owned()))
        };
        Ok(self.run("i2c bus", Duration::ZERO).await?.lines().filter_map(adapter).collect())
    }

    /// A bus that cannot be chosen leaves another one current, so this must come before any use.
    async fn functions(&self, adapter: Adapter) -> Result<Functions> {
        let output = self.run(&format!("i2c dev {}", adapter.0), Duration::ZERO).await?;
        if !output.contains("Setting bus to") || output.contains("Failure") {
            return Err(Error::new(Cause::NotFound, format!("U-Boot cannot choose {adapter}")));
        }
        Ok(Functions { plain: true, ..Functions::default() })
    }

    async fn scan(&self, adapter: Adapter, addresses: RangeInclusive<u8>, _: Functions) -> Result<Vec<Device>> {
        // A bare `i2c probe` would try the reserved addresses too, the general call among them.
        let probes = addresses.clone().map(|address| format!("i2c probe {address:x}")).collect();
        let output = self.run_all(&choose(adapter), probes, PER_PROBE).await?;
        let answers: Vec<_> = output.split("Valid chip addresses:").skip(1).collect();
        if answers.len() != addresses.len() {
            return Err(Error::unreadable("i2c probe", &output));
        }
        let has = |address: u8, answer: &str| answer.lines().any(|row| row.trim() == format!("{address:02X}"));
        let found = addresses.zip(answers).filter(|(address, answer)| has(*address, answer));
        Ok(found.map(|(address, _)| Device::at(address, false)).collect())
    }

    async fn exchange(&self, chip: Chip, steps: Vec<Step>) -> Result<Vec<u8>> {
        match &steps[..] {
            [Step::Plain { write, read: 0 }] => self.write(chip, write).await.map(|()| Vec::new()),
            [Step::Plain { write, read }] => {
                if *read > ROW {
                    self.0.note("U-Boot read this 16 bytes at a time.");
                }
                rows(&self.on(chip, &format!("md {:x} {} {read:x}", chip.address, offset(write))).await?, *read)
            }
            _ => Err(Error::unsupported("U-Boot has no SMBus commands")),
        }
    }

    async fn dump(&self, chip: Chip, registers: RangeInclusive<u8>) -> Result<Vec<Option<u8>>> {
        let step = Step::Plain { write: vec![*registers.start()], read: registers.len() };
        Ok(self.exchange(chip, vec![step]).await?.into_iter().map(Some).collect())
    }
}

impl Uboot<'_> {
    async fn on(&self, chip: Chip, command: &str) -> Result<String> {
        let output = self.run(&format!("{}i2c {command}", choose(chip.adapter)), PER_PROBE).await?;
        // A row of data may hold any words.
        match output.lines().find(|row| row.starts_with("Error ") || row.starts_with("Usage:")) {
            Some(row) if row.ends_with(": -110") => Err(chip.failure(&format!("timed out: {row}"))),
            Some(row) if row.contains(" the chip") => Err(chip.failure(&format!("I/O error: {row}"))),
            Some(_) => Err(Error::unsupported("this U-Boot's `i2c` does not take such a command")),
            None => Ok(output),
        }
    }

    /// `i2c mw` sends one byte after an offset. More make one transaction only if they come from memory.
    async fn write(&self, chip: Chip, message: &[u8]) -> Result<()> {
        let (head, data) = message.split_at(message.len().saturating_sub(1).min(2));
        let place = format!("{:x} {}", chip.address, offset(head));
        if let [byte] = data {
            return self.on(chip, &format!("mw {place} {byte:x}")).await.map(drop);
        }
        if message.len() > MAX_WRITE {
            return Err(Error::new(Cause::TooMuch, format!("in U-Boot a write holds at most {MAX_WRITE} bytes")));
        }
        let memory = self.load_address().await?;
        let before = self.read_memory(memory, data.len()).await?;
        self.write_memory(memory, data, &before).await?;
        let written = self.on(chip, &format!("write {memory:x} {place} {:x} -s", data.len())).await;
        if !written.as_ref().is_err_and(|error| error.cause == Cause::Console) {
            // An image may have been loaded there.
            self.write_memory(memory, &before, data).await?;
        }
        written.map(drop)
    }

    async fn load_address(&self) -> Result<u64> {
        let output = self.run("echo ${loadaddr} ${kernel_addr_r}", Duration::ZERO).await?;
        let address =
            output.split_whitespace().next().map(|word| u64::from_str_radix(word.trim_start_matches("0x"), 16));
        address.and_then(|address| address.ok()).ok_or_else(|| {
            Error::unsupported("a write of more than 3 bytes needs free memory, and U-Boot has no `loadaddr`")
                .with_hint("Set it to an address in free RAM with setenv.")
        })
    }

    async fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        rows(&self.run(&format!("md.b {address:x} {length:x}"), Duration::ZERO).await?, length)
    }

    /// Puts `bytes` in the place of `old`, and checks that they are there.
    async fn write_memory(&self, address: u64, bytes: &[u8], old: &[u8]) -> Result<()> {
        let changes = (0..bytes.len()).filter(|&at| bytes[at] != old[at]);
        let commands =
            changes.map(|at| format!("mw.b {:x} {:x}", address.wrapping_add(at as u64), bytes[at])).collect();
        self.run_all("", commands, Duration::ZERO).await?;
        let failed =
            || Error::new(Cause::Io, format!("the memory at {address:#x} does not keep what is written to it"));
        if self.read_memory(address, bytes.len()).await? == bytes { Ok(()) } else { Err(failed()) }
    }
}

fn choose(adapter: Adapter) -> String {
    format!("i2c dev {};", adapter.0)
}

/// Bytes to send first, as an address and its length.
fn offset(bytes: &[u8]) -> String {
    format!("{}.{}", if bytes.is_empty() { "0".into() } else { hex::encode(bytes) }, bytes.len())
}

/// From rows such as `0100: 4b 00    K.`, whose text may look like more digits.
fn rows(output: &str, length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (address, cells) in output.lines().filter_map(|row| row.split_once(": ")) {
        if address.len() >= 4 && u64::from_str_radix(address, 16).is_ok() {
            let cells = cells.split(' ').take(ROW.min(length - bytes.len()));
            bytes.extend(cells.map_while(|cell| u8::from_str_radix(cell, 16).ok().filter(|_| cell.len() == 2)));
        }
    }
    if bytes.len() == length { Ok(bytes) } else { Err(Error::unreadable("md", output)) }
}
