//! `/dev/i2c-N`.

use std::{fs::File, io, ops::RangeInclusive, os::fd::AsRawFd};

use async_trait::async_trait;
use i2cdev::{
    core::{I2CDevice, I2CMessage, I2CTransfer},
    linux::{LinuxI2CDevice, LinuxI2CError, LinuxI2CMessage},
};

use super::{Host, blocking, failure};
use crate::{
    Cause, Error, Result,
    i2c::{Adapter, Chip, Device, Functions, I2cAccess, Step, adapters_in},
};

#[async_trait]
impl I2cAccess for Host {
    async fn adapters(&self) -> Result<Vec<(Adapter, String)>> {
        adapters_in(self).await
    }

    async fn functions(&self, adapter: Adapter) -> Result<Functions> {
        let bits = functionality(&adapter.path()).map_err(|error| failure(adapter.path(), error))?;
        // The bits of `I2C_FUNC_*` in linux/i2c.h.
        let has = |bit: u32| bits & (1 << bit) != 0;
        Ok(Functions {
            plain: has(0),
            lacks_i2ctransfer: false,
            quick: has(16),
            receive: has(17),
            send: has(18),
            read_byte: has(19),
            write_byte: has(20),
            read_word: has(21),
            write_word: has(22),
            read_block: has(26),
            write_block: has(27),
        })
    }

    async fn scan(&self, adapter: Adapter, addresses: RangeInclusive<u8>, functions: Functions) -> Result<Vec<Device>> {
        let probe = move |address| {
            let mut device = match open(Chip { adapter, address }) {
                Err(error) if error.cause == Cause::InUse => return Ok(Some(Device::at(address, true))),
                device => device?,
            };
            // A quick write can lock or corrupt an EEPROM, and a read can hang a write-only chip.
            let answer = match address {
                _ if functions.quick && !matches!(address, 0x30..=0x37 | 0x50..=0x5f) => {
                    device.smbus_write_quick(false)
                }
                _ if functions.receive => device.smbus_read_byte().map(drop),
                _ => return Err(Error::unsupported(format!("{adapter} has no safe way to probe {address:#04x}"))),
            };
            Ok(answer.ok().map(|()| Device::at(address, false)))
        };
        blocking(move || addresses.filter_map(|address| probe(address).transpose()).collect()).await
    }

    async fn exchange(&self, chip: Chip, steps: Vec<Step>) -> Result<Vec<u8>> {
        blocking(move || {
            let mut device = open(chip)?;
            let pieces: std::result::Result<Vec<_>, _> = steps.iter().map(|step| take(&mut device, step)).collect();
            pieces.map(|pieces| pieces.concat()).map_err(|error| chip.failure(&io::Error::from(error).to_string()))
        })
        .await
    }

    async fn dump(&self, chip: Chip, registers: RangeInclusive<u8>) -> Result<Vec<Option<u8>>> {
        blocking(move || {
            let mut device = open(chip)?;
            Ok(registers.map(|register| device.smbus_read_byte_data(register).ok()).collect())
        })
        .await
    }
}

/// The kernel refuses an address that a driver has claimed, and that is never overridden.
fn open(chip: Chip) -> Result<LinuxI2CDevice> {
    LinuxI2CDevice::new(chip.adapter.path(), chip.address.into()).map_err(|error| match error {
        LinuxI2CError::Errno(libc::EBUSY) => chip.in_use(),
        error => failure(chip.adapter.path(), error),
    })
}

fn take(device: &mut LinuxI2CDevice, step: &Step) -> std::result::Result<Vec<u8>, LinuxI2CError> {
    match *step {
        Step::Plain { ref write, read } => {
            let mut data = vec![0; read];
            let messages = [
                (!write.is_empty()).then_some(LinuxI2CMessage::write(write)),
                (read > 0).then_some(LinuxI2CMessage::read(&mut data)),
            ];
            let mut messages: Vec<_> = messages.into_iter().flatten().collect();
            let is_whole = device.transfer(&mut messages)? as usize == messages.len();
            if is_whole { Ok(data) } else { Err(LinuxI2CError::Errno(libc::EIO)) }
        }
        Step::Receive(count) => (0..count).map(|_| device.smbus_read_byte()).collect(),
        Step::ReadBytes { register, count } => {
            (register..=u8::MAX).take(count).map(|register| device.smbus_read_byte_data(register)).collect()
        }
        Step::ReadWord { register } => device.smbus_read_word_data(register).map(|word| word.to_le_bytes().into()),
        Step::ReadBlock { register, length } => device.smbus_read_i2c_block_data(register, length as u8),
        Step::Write { register, ref data } => match data[..] {
            [] => device.smbus_write_byte(register),
            [byte] => device.smbus_write_byte_data(register, byte),
            [low, high] => device.smbus_write_word_data(register, u16::from_le_bytes([low, high])),
            _ => device.smbus_write_i2c_block_data(register, data),
        }
        .map(|()| Vec::new()),
    }
}

#[expect(unsafe_code, reason = "i2cdev does not offer this request")]
fn functionality(path: &str) -> io::Result<libc::c_ulong> {
    const I2C_FUNCS: libc::Ioctl = 0x0705;
    let (file, mut bits) = (File::options().read(true).write(true).open(path)?, 0 as libc::c_ulong);
    // SAFETY: the request writes one `unsigned long`, and the file is open.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), I2C_FUNCS, &raw mut bits) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(bits) }
}
