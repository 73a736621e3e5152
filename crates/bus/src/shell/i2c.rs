//! i2c-tools, or BusyBox's applets of the same names.

use std::{ops::RangeInclusive, time::Duration};

use async_trait::async_trait;

use super::Shell;
use crate::{
    Error, Result,
    i2c::{Adapter, Chip, Device, Functions, I2cAccess, Step, adapters_in},
};

/// A stuck bus makes each transaction wait for its driver's timeout, and a slow board starts a program for each.
const PER_TRANSACTION: Duration = Duration::from_millis(100);

#[async_trait]
impl I2cAccess for Shell<'_> {
    async fn adapters(&self) -> Result<Vec<(Adapter, String)>> {
        adapters_in(&self.runner).await
    }

    async fn functions(&self, adapter: Adapter) -> Result<Functions> {
        self.missing(&["i2cdetect"]).map_or(Ok(()), Err)?;
        let table =
            self.runner.succeed(&format!("i2cdetect -F {}", adapter.0), Duration::ZERO, &adapter.path()).await?;
        let table = table.to_lowercase();
        let has = |name| table.lines().any(|row| row.strip_prefix(name).is_some_and(|rest: &str| rest.trim() == "yes"));
        Ok(Functions {
            plain: has("i2c") && self.has("i2ctransfer"),
            lacks_i2ctransfer: has("i2c") && !self.has("i2ctransfer"),
            quick: has("smbus quick command"),
            receive: has("smbus receive byte"),
            send: has("smbus send byte"),
            read_byte: has("smbus read byte"),
            write_byte: has("smbus write byte"),
            read_word: has("smbus read word"),
            write_word: has("smbus write word"),
            read_block: has("i2c block read") && self.has("i2c-tools-4.3"),
            write_block: has("i2c block write"),
        })
    }

    async fn scan(&self, adapter: Adapter, addresses: RangeInclusive<u8>, functions: Functions) -> Result<Vec<Device>> {
        // Without quick writes i2cdetect would skip most addresses, unless it is told to read.
        let flags = format!("{}{}", self.flags(*addresses.start()), if functions.quick { "" } else { " -r" });
        let command = format!("i2cdetect {flags} {} {:#x} {:#x}", adapter.0, addresses.start(), addresses.end());
        let table = self.runner.succeed(&command, PER_TRANSACTION * addresses.len() as u32, &adapter.path()).await?;
        let device = |address| match cell(&table, address) {
            Some("--") => None,
            Some("UU") => Some(Ok(Device::at(address, true))),
            Some(found) if found == format!("{address:02x}") => Some(Ok(Device::at(address, false))),
            _ => Some(Err(Error::unreadable("i2cdetect", &table))),
        };
        addresses.filter_map(device).collect()
    }

    async fn exchange(&self, chip: Chip, steps: Vec<Step>) -> Result<Vec<u8>> {
        let (commands, counts): (Vec<_>, Vec<_>) = steps.iter().map(|step| self.command(chip, step)).unzip();
        for step in &steps {
            self.missing(&[program(step)]).map_or(Ok(()), Err)?;
        }
        let ran =
            self.runner.run_for(&commands.join("&&"), PER_TRANSACTION * counts.iter().sum::<usize>() as u32).await?;
        // A byte is printed as 0x12, and a word, whose low byte came first, as 0x1234.
        let number = |word: &str| hex::decode(word.strip_prefix("0x")?).ok();
        let numbers: Option<Vec<_>> = ran.output.split_whitespace().map(number).collect();
        let error_text = || ran.output.lines().filter(|line| !line.starts_with("0x")).collect::<Vec<_>>().join(" ");
        match numbers {
            _ if ran.exit_code != Some(0) => Err(chip.failure(&error_text())),
            Some(numbers) => Ok(numbers.into_iter().flat_map(|bytes| bytes.into_iter().rev()).collect()),
            None => Err(Error::unreadable("the I2C tools", &error_text())),
        }
    }

    async fn dump(&self, chip: Chip, registers: RangeInclusive<u8>) -> Result<Vec<Option<u8>>> {
        let (flags, range) = (self.flags(chip.address), format!("{:#x}-{:#x}", registers.start(), registers.end()));
        let command = format!("i2cdump {flags} -r {range} {} {:#x} b", chip.adapter.0, chip.address);
        let ran = self.runner.run_for(&command, PER_TRANSACTION * registers.len() as u32).await?;
        if ran.exit_code != Some(0) {
            return Err(chip.failure(&ran.output));
        }
        let value = |register| match cell(&ran.output, register)? {
            "XX" => Some(None),
            digits => u8::from_str_radix(digits, 16).ok().map(Some),
        };
        registers.map(value).collect::<Option<_>>().ok_or_else(|| Error::unreadable("i2cdump", &ran.output))
    }
}

impl Shell<'_> {
    /// BusyBox and older i2c-tools take the reserved addresses from 0x03 as they are.
    fn flags(&self, address: u8) -> &'static str {
        if address < 0x08 && self.has("i2c-tools-4.3") { "-y -a" } else { "-y" }
    }

    /// The command for a step, and how many transactions that is.
    fn command(&self, Chip { adapter, address }: Chip, step: &Step) -> (String, usize) {
        let start = format!("{} {} {}", program(step), self.flags(address), adapter.0);
        let list = |bytes: &[u8]| bytes.iter().map(|byte| format!(" {byte}")).collect::<String>();
        let repeat = |from: usize, to: usize, each: &str| {
            format!("i={from}&&while [ $i -lt {to} ]&&{start} {address:#x}{each};do i=$((i+1));done&&[ $i = {to} ]")
        };
        let command = match *step {
            Step::Plain { ref write, read } => {
                let writes = (!write.is_empty()).then(|| format!(" w{}@{address:#x}{}", write.len(), list(write)));
                let reads = (read > 0).then(|| format!(" r{read}@{address:#x}"));
                format!("{start}{}{}", writes.unwrap_or_default(), reads.unwrap_or_default())
            }
            Step::Receive(count) => return (repeat(0, count, ""), count),
            Step::ReadBytes { register, count: 1 } => format!("{start} {address:#x} {register:#x}"),
            // BusyBox takes a register for hex even without its 0x.
            Step::ReadBytes { register, count } => {
                return (repeat(register.into(), usize::from(register) + count, " $(printf 0x%x $i)"), count);
            }
            Step::ReadWord { register } => format!("{start} {address:#x} {register:#x} w"),
            Step::ReadBlock { register, length } => format!("{start} {address:#x} {register:#x} i {length}"),
            Step::Write { register, ref data } => match data[..] {
                [] | [_] => format!("{start} {address:#x} {register:#x}{}", list(data)),
                [low, high] => format!("{start} {address:#x} {register:#x} {} w", u16::from_le_bytes([low, high])),
                _ => format!("{start} {address:#x} {register:#x}{} i", list(data)),
            },
        };
        (command, 1)
    }
}

fn program(step: &Step) -> &'static str {
    match step {
        Step::Plain { .. } => "i2ctransfer",
        Step::Write { .. } => "i2cset",
        _ => "i2cget",
    }
}

/// The two characters for `index` in a table of i2cdetect or i2cdump, whose rows have 16 cells.
fn cell(table: &str, index: u8) -> Option<&str> {
    let (head, at) = (format!("{:02x}: ", index & 0xf0), usize::from(index & 0x0f) * 3);
    table.lines().find_map(|row| row.strip_prefix(&head))?.get(at..at + 2)
}
