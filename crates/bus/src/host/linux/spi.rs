//! `/dev/spidevB.C`.

use std::io;

use async_trait::async_trait;
use spidev::{SpiModeFlags, Spidev, SpidevOptions, SpidevTransfer};

use super::{Host, blocking, failure};
use crate::{
    Result,
    spi::{Settings, SpiAccess},
};

#[async_trait]
impl SpiAccess for Host {
    async fn transfer(&self, path: &str, settings: Settings, data: Vec<u8>) -> Result<(Vec<u8>, Settings)> {
        let path = path.to_owned();
        blocking(move || transfer(&path, settings, &data).map_err(|error| failure(path, error))).await
    }
}

fn transfer(path: &str, wanted: Settings, data: &[u8]) -> io::Result<(Vec<u8>, Settings)> {
    let mut device = Spidev::open(path)?;
    // The mode is the device's and not the transfer's, so calls take turns.
    device.inner().lock()?;
    let before = device.query_configuration()?;
    let flags = before.spi_mode.unwrap_or(SpiModeFlags::empty());
    let used = wanted.or(Settings {
        mode: Some((flags & SpiModeFlags::SPI_MODE_3).bits() as u8),
        speed_hz: before.max_speed_hz,
        bits: before.bits_per_word,
    });
    // The other flags, such as an active-high chip select, describe the wiring and must stay.
    let mode = (flags - SpiModeFlags::SPI_MODE_3) | SpiModeFlags::from_bits_retain(used.mode.unwrap_or(0).into());
    let set_mode =
        |device: &mut Spidev, to| if mode == flags { Ok(()) } else { device.configure(SpidevOptions::new().mode(to)) };

    let mut received = vec![0; data.len()];
    let mut transfer = SpidevTransfer::read_write(data, &mut received);
    (transfer.speed_hz, transfer.bits_per_word) = (wanted.speed_hz.unwrap_or(0), wanted.bits.unwrap_or(0));
    set_mode(&mut device, mode)?;
    device.transfer(&mut transfer).and(set_mode(&mut device, flags))?;
    Ok((received, used))
}
