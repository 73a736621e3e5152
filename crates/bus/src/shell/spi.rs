//! spi-tools.

use std::time::Duration;

use async_trait::async_trait;

use super::Shell;
use crate::{
    Error, Result,
    spi::{Settings, SpiAccess},
};

#[async_trait]
impl SpiAccess for Shell<'_> {
    async fn transfer(&self, path: &str, wanted: Settings, data: Vec<u8>) -> Result<(Vec<u8>, Settings)> {
        let before = match self.missing(&["spi-config"]) {
            None => settings(&self.runner.succeed(&format!("spi-config -d {path} -q"), Duration::ZERO, path).await?),
            Some(missing) if wanted.mode.or(wanted.bits).is_some() => return Err(missing),
            Some(_) => Settings::default(),
        };
        let speed = wanted.speed_hz.map(|speed| format!(" -s {speed}")).unwrap_or_default();
        let pipe = format!("spi-pipe -d {path}{speed} -b {} -n 1", data.len());
        let transfer = match data.iter().all(|&byte| byte == 0) {
            true => format!("{pipe} </dev/zero|od -An -v -tx1"),
            false => {
                let escaped: String = data.iter().map(|byte| format!("\\{byte:o}")).collect();
                format!("printf '{escaped}'|{pipe}|od -An -v -tx1")
            }
        };
        let used = wanted.or(before);
        let configure = |settings| match settings {
            Settings { mode: Some(mode), bits: Some(bits), .. } => {
                Ok(format!("spi-config -d {path} -m {mode} -b {bits}"))
            }
            _ => Err(Error::unreadable("spi-config", "it did not tell the mode and the word size")),
        };
        // spi-config clears the device's other flags, such as an active-high chip select, so it runs only if it must.
        let command = match (used.mode, used.bits) == (before.mode, before.bits) {
            true => transfer,
            false => format!("{}&&{transfer};{}", configure(used)?, configure(before)?),
        };
        let clocking = Duration::from_secs(data.len() as u64 * 8) / used.speed_hz.unwrap_or(u32::MAX).max(1);
        let output = self.runner.run_for(&command, clocking).await?.output;
        // A pipe's exit code is its last program's, so only the output tells of a failure.
        match hex::decode(output.split_whitespace().collect::<String>()) {
            Ok(received) if received.len() == data.len() => Ok((received, used)),
            _ => Err(self.runner.failure(path, &output).await),
        }
    }
}

/// From `/dev/spidev0.0: mode=0, lsb=0, bits=8, speed=500000, spiready=0`.
fn settings(report: &str) -> Settings {
    let value = |name| report.split([' ', ',', '\n']).find_map(|word| word.strip_prefix(name));
    Settings {
        mode: value("mode=").and_then(|mode| mode.parse().ok()),
        speed_hz: value("speed=").and_then(|speed| speed.parse().ok()),
        bits: value("bits=").and_then(|bits| bits.parse().ok()),
    }
}
