//! `/sys/class/gpio`, for boards without libgpiod. It knows no names and no owners: an exported
//! line counts as held, and a chip is named after its first line's number.

use std::time::Duration;

use async_trait::async_trait;

use super::{Runner, sleep};
use crate::{
    Cause, Error, Result,
    gpio::{Chip, Direction, GpioAccess, Line, LineFilter},
    sysfs::{Folder, Sysfs},
};

const CLASS: &str = "/sys/class/gpio";
/// `ngpio` is 16 bits wide in the kernel.
const MAX_LINES: u32 = u16::MAX as u32;

pub(super) struct SysfsGpio<'a>(pub(super) Runner<'a>);

#[async_trait]
impl GpioAccess for SysfsGpio<'_> {
    async fn list_chips(&self, filter: &LineFilter) -> Result<Vec<Chip>> {
        if let LineFilter::Name(_) = filter {
            return Err(Error::unsupported("the board lacks gpioinfo, and sysfs does not know lines by name")
                .with_hint("Give `chip`, and the offset as `line`; or put gpiod on the board."));
        }
        let sysfs: &dyn Sysfs = &self.0;
        let chips = sysfs.folders(&format!("{CLASS}/gpiochip*"), &["base", "ngpio", "label"]).await?;
        let exported = sysfs.folders(&format!("{CLASS}/gpio[0-9]*"), &["direction", "value", "active_low"]).await?;
        let chip = |folder: &Folder| {
            let (base, count) = (folder.number::<u32>("base")?, folder.number::<u32>("ngpio")?.min(MAX_LINES));
            let lines = (0..count).map(|offset| line(folder.name(0), offset, base.saturating_add(offset), &exported));
            let label = folder.text("label").map(Into::into);
            Some(Chip { name: folder.name(0).into(), label, count, lines: lines.collect(), problem: None })
        };
        Ok(chips.iter().filter_map(chip).collect())
    }

    async fn get(&self, line: &Line) -> Result<bool> {
        let output = self.with_export(line, &format!("cat value;{}", unexport(line)), Duration::ZERO).await?;
        match output.trim() {
            level @ ("0" | "1") => Ok(level == "1"),
            other => Err(Error::unreadable("cat", other)),
        }
    }

    async fn set(&self, line: &Line, level: bool, pulse: Option<Duration>) -> Result<()> {
        // Unlike `value`, this gives the level on the wire, and sets it together with the direction.
        let drive = |level| format!("echo {} >direction", if level { "high" } else { "low" });
        let pulsing = pulse.map(|time| format!("{}&&{}&&", drive(!level), sleep(time))).unwrap_or_default();
        self.with_export(line, &(pulsing + &drive(level)), pulse.unwrap_or_default()).await.map(drop)
    }

    async fn release(&self, line: &Line) -> Result<()> {
        self.with_export(line, &format!("echo in >direction&&{}", unexport(line)), Duration::ZERO).await.map(drop)
    }
}

impl SysfsGpio<'_> {
    /// Runs `command` in the line's folder.
    async fn with_export(&self, line: &Line, command: &str, extra_time: Duration) -> Result<String> {
        if !line.held {
            let held = || Error::new(Cause::InUse, format!("{line} is held by another driver or program"));
            let exported = self.0.write(&format!("{CLASS}/export"), &number(line).to_string()).await;
            exported.map_err(|error| if error.cause == Cause::InUse { held() } else { error })?;
        }
        let folder = format!("{CLASS}/gpio{}", number(line));
        self.0.succeed(&format!("cd {folder}&&{command}"), extra_time, &format!("{folder}/direction")).await
    }
}

fn number(line: &Line) -> u32 {
    line.handle.unwrap_or(u32::MAX)
}

fn unexport(line: &Line) -> String {
    format!("echo {} >{CLASS}/unexport", number(line))
}

fn line(chip: &str, offset: u32, number: u32, exported: &[Folder]) -> Line {
    let folder = exported.iter().find(|folder| folder.name(0) == format!("gpio{number}"));
    Line {
        chip: chip.into(),
        offset,
        direction: folder.and_then(|folder| Direction::named(folder.text("direction")?)),
        value: folder.and_then(|folder| Some(folder.number::<u8>("value")? ^ folder.number::<u8>("active_low")?)),
        held: folder.is_some(),
        handle: Some(number),
        ..Line::default()
    }
}
