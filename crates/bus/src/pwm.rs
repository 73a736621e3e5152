//! PWM, which Linux offers only through sysfs.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Answer, Bus, Cause, Error, Kind, Result,
    error::quote,
    operation,
    place::Place,
    sysfs::Sysfs,
    value::{bare, required, within},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// set enables the output, and keeps what is not given.
    pub action: Action,
    /// A session or board, for its buses. Default: this machine's.
    pub session: Option<String>,
    /// Its number.
    pub chip: Option<String>,
    /// From 0.
    pub channel: Option<u32>,
    /// Or give frequency_hz.
    pub period_ns: Option<u64>,
    /// Or give period_ns.
    pub frequency_hz: Option<f64>,
    /// The active time. Or give duty_percent.
    pub duty_ns: Option<u64>,
    /// 0 to 100.
    pub duty_percent: Option<f64>,
    /// Whether the active level is low.
    pub inverted: Option<bool>,
    /// Must be true to set or disable.
    pub confirm: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    List,
    Get,
    Set,
    Disable,
}

/// The kernel tells nothing about a channel that is not exported.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Channel {
    pub chip: String,
    pub channel: u32,
    /// Whether the channel is exported in sysfs.
    pub exported: bool,
    pub enabled: Option<bool>,
    pub period_ns: Option<u64>,
    /// The active time of each period.
    pub duty_ns: Option<u64>,
    /// Whether the polarity is inverted.
    pub inverted: Option<bool>,
}

pub(crate) enum Task {
    List,
    Get(Channel),
    Set(Channel, Wave),
    Disable(Channel),
}

pub(crate) struct Wave {
    period_ns: Option<u64>,
    duty_ns: Option<u64>,
    duty_percent: Option<f64>,
    inverted: Option<bool>,
}

const CLASS: &str = "/sys/class/pwm";
/// udev gives a group access to a channel's files only a moment after its export.
const UDEV_WAITS: [Duration; 3] = [Duration::from_millis(50), Duration::from_millis(200), Duration::from_secs(1)];

impl Request {
    pub(crate) fn check(self) -> Result<operation::Task> {
        Ok(operation::Task::Pwm(match self.action {
            Action::List => Task::List,
            Action::Get => Task::Get(self.channel()?),
            Action::Set => Task::Set(self.channel()?, self.wave()?),
            Action::Disable => Task::Disable(self.channel()?),
        }))
    }

    fn channel(&self) -> Result<Channel> {
        let name = required("chip", self.chip.as_deref())?;
        let wrong = |_| Error::invalid(format!("`chip` is a number, such as 0 for pwmchip0, not `{}`", quote(name)));
        let chip = format!("pwmchip{}", bare(name, "pwmchip").parse::<u32>().map_err(wrong)?);
        Ok(Channel { chip, channel: required("channel", self.channel)?, ..Channel::default() })
    }

    fn wave(&self) -> Result<Wave> {
        if self.period_ns.and(self.frequency_hz).or(self.duty_ns.and(self.duty_percent)).is_some() {
            return Err(Error::invalid(
                "give `period_ns` or `frequency_hz`, and `duty_ns` or `duty_percent`, not both",
            ));
        }
        let frequency = self.frequency_hz.map(|hertz| within("frequency_hz", hertz, 0.001..=1e9)).transpose()?;
        let period = self.period_ns.map(|period| within("period_ns", period, 1..=u64::MAX)).transpose()?;
        Ok(Wave {
            period_ns: period.or(frequency.map(|hertz| (1e9 / hertz).round() as u64)),
            duty_ns: self.duty_ns,
            duty_percent: self.duty_percent.map(|duty| within("duty_percent", duty, 0.0..=100.0)).transpose()?,
            inverted: self.inverted,
        })
    }
}

impl Task {
    pub(crate) fn action(&self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Get(_) => "get",
            Self::Set(..) => "set",
            Self::Disable(_) => "disable",
        }
    }

    pub(crate) async fn perform(self, place: &dyn Place) -> Result<Answer> {
        let sysfs = place.sysfs()?;
        let channel = match self {
            Self::List => {
                let answer = Kind::Pwm.describe(place, buses(sysfs).await?);
                return Ok(Answer { channels: Some(exported(sysfs, "*/pwm[0-9]*").await?), ..answer });
            }
            Self::Get(channel) => channel.read(sysfs).await?,
            Self::Set(channel, wave) => {
                let channel = channel.export(sysfs).await?;
                channel.write(sysfs, &wave.steps_from(&channel)?).await?
            }
            Self::Disable(channel) => {
                // A bootloader may have left it running, though it is not exported.
                let channel = channel.export(sysfs).await?;
                let steps = [("enable", "0".to_owned())];
                if channel.enabled == Some(false) { channel } else { channel.write(sysfs, &steps).await? }
            }
        };
        Ok(Answer { channels: Some(vec![channel]), ..Answer::default() })
    }
}

impl Wave {
    /// The kernel takes one value at a time, and refuses any that leaves the duty above the period.
    fn steps_from(&self, now: &Channel) -> Result<Vec<(&'static str, String)>> {
        let period = required("period_ns", self.period_ns.or(now.period_ns).filter(|period| *period > 0))?;
        let share = self.duty_percent.map(|percent| (period as f64 * percent / 100.0).round() as u64);
        let duty = within("duty_ns", self.duty_ns.or(share).or(now.duty_ns).unwrap_or(0), 0..=period)?;
        let mut steps = vec![("period", period.to_string()), ("duty_cycle", duty.to_string())];
        if now.duty_ns.is_some_and(|duty| duty > period) {
            steps.reverse();
        }
        if let Some(inverted) = self.inverted.filter(|inverted| Some(*inverted) != now.inverted) {
            // Many drivers change polarity only while the output is off.
            steps.extend((now.enabled == Some(true)).then(|| ("enable", "0".into())));
            steps.push(("polarity", if inverted { "inversed" } else { "normal" }.into()));
        }
        steps.push(("enable", "1".into()));
        Ok(steps)
    }
}

impl Channel {
    fn folder(&self) -> String {
        format!("{}/pwm{}", self.chip, self.channel)
    }

    async fn read(&self, sysfs: &dyn Sysfs) -> Result<Self> {
        if let Some(channel) = exported(sysfs, &self.folder()).await?.pop() {
            return Ok(channel);
        }
        let chip = buses(sysfs).await?.into_iter().find(|bus| bus.name == self.chip);
        match chip.and_then(|chip| chip.count) {
            Some(count) => within("channel", self.channel, 0..=count.saturating_sub(1)).map(|_| self.clone()),
            None => Err(Error::new(Cause::NotFound, format!("there is no {}", self.chip))),
        }
    }

    /// Unless it is exported already. Returns the channel as it is afterwards.
    async fn export(&self, sysfs: &dyn Sysfs) -> Result<Self> {
        let now = self.read(sysfs).await?;
        if now.exported {
            return Ok(now);
        }
        sysfs.write(&format!("{CLASS}/{}/export", self.chip), &self.channel.to_string()).await.map_err(|error| {
            let held = || Error::new(Cause::InUse, format!("{} is held by another driver", self.folder()));
            if error.cause == Cause::InUse { held() } else { error }
        })?;
        self.read(sysfs).await
    }

    /// Returns the channel as it is afterwards.
    async fn write(&self, sysfs: &dyn Sysfs, steps: &[(&str, String)]) -> Result<Self> {
        let mut waits = UDEV_WAITS.into_iter();
        for (file, value) in steps {
            while let Err(error) = sysfs.write(&format!("{CLASS}/{}/{file}", self.folder()), value).await {
                tokio::time::sleep(waits.next().filter(|_| error.cause == Cause::Denied).ok_or(error)?).await;
            }
        }
        self.read(sysfs).await
    }
}

async fn exported(sysfs: &dyn Sysfs, pattern: &str) -> Result<Vec<Channel>> {
    let folders = sysfs.folders(&format!("{CLASS}/{pattern}"), &["enable", "period", "duty_cycle", "polarity"]).await?;
    let channels = folders.iter().filter_map(|folder| {
        Some(Channel {
            chip: folder.name(1).into(),
            channel: folder.name(0).strip_prefix("pwm")?.parse().ok()?,
            exported: true,
            enabled: folder.text("enable").map(|enable| enable == "1"),
            period_ns: folder.number("period"),
            duty_ns: folder.number("duty_cycle"),
            inverted: folder.text("polarity").map(|polarity| polarity == "inversed"),
        })
    });
    Ok(channels.collect())
}

pub(crate) async fn buses(sysfs: &dyn Sysfs) -> Result<Vec<Bus>> {
    let folders = sysfs.folders(&format!("{CLASS}/*"), &["npwm"]).await?;
    Ok(folders.iter().map(|chip| Bus { count: chip.number("npwm"), ..Bus::new(Kind::Pwm, chip.name(0)) }).collect())
}
