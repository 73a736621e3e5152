//! The programs of libgpiod, whose options and output differ between its versions 1 and 2.
//!
//! A line is held by a `gpioset` that stays in the background. That process is the only record of
//! the hold, so every session sees it, and it is gone after a reset.

use std::time::Duration;

use async_trait::async_trait;

use super::{Runner, with_timeout};
use crate::{
    Error, Result,
    gpio::{Chip, Direction, Edge, GpioAccess, Line, LineFilter},
    value::is_plain,
};

pub(super) const PROGRAMS: [&str; 7] = ["gpiodetect", "gpioinfo", "gpioget", "gpioset", "gpiomon", "pidof", "tr"];

pub(super) struct Gpiod<'a> {
    pub(super) runner: Runner<'a>,
    pub(super) is_v1: bool,
}

#[async_trait]
impl GpioAccess for Gpiod<'_> {
    async fn list_chips(&self, filter: &LineFilter) -> Result<Vec<Chip>> {
        let lines = match filter {
            LineFilter::None => ":".into(),
            LineFilter::Offset(offset) => format!("gpioinfo|grep -e ^gpiochip -e 'line  *{offset}:'"),
            LineFilter::Name(name) if is_plain(name) => format!("gpioinfo|grep -i -e ^gpiochip -e '\"{name}\"'"),
            _ => "gpioinfo".into(),
        };
        let holders = r"for p in $(pidof gpioset);do echo holder $p $(tr '\0' ' ' </proc/$p/cmdline);done";
        let ran = self.runner.run(&format!("gpiodetect&&{{ {lines};{holders};}}")).await?;
        if ran.exit_code != Some(0) {
            return Err(self.runner.failure("/dev/gpiochip*", &ran.output).await);
        }
        Ok(self.chips(&ran.output))
    }

    fn reads_outputs(&self) -> bool {
        !self.is_v1
    }

    async fn get(&self, line: &Line) -> Result<bool> {
        let flags = if self.is_v1 { "" } else { "--as-is --numeric " };
        match self.run(line, &format!("gpioget {flags}{}", self.line_arguments(line)), Duration::ZERO).await?.trim() {
            level @ ("0" | "1") => Ok(level == "1"),
            other => Err(Error::unreadable("gpioget", other)),
        }
    }

    async fn set(&self, line: &Line, level: bool, pulse: Option<Duration>) -> Result<()> {
        if pulse.is_none() && line.held && line.value == Some(level.into()) {
            return Ok(());
        }
        let pulsing = pulse.map(|time| {
            let flags = match self.is_v1 {
                true => format!("-m time -s {} -u {}", time.as_secs(), time.subsec_micros()),
                false => format!("-t {}ms,0", time.as_millis()),
            };
            format!("gpioset {flags} {}={}&&", self.line_arguments(line), u8::from(!level))
        });
        let command = format!("{}{}{}", kill_holder(line), pulsing.unwrap_or_default(), self.hold(line, level));
        self.run(line, &command, pulse.unwrap_or_default()).await.map(drop)
    }

    async fn release(&self, line: &Line) -> Result<()> {
        self.run(line, &format!("{}gpioget {}", kill_holder(line), self.line_arguments(line)), Duration::ZERO)
            .await
            .map(drop)
    }

    async fn wait(&self, line: &Line, edge: Edge, timeout: Duration) -> Result<Option<Edge>> {
        let flags = match (edge, self.is_v1) {
            (Edge::Both, _) => "",
            (Edge::Rising, true) => " -r",
            (Edge::Falling, true) => " -f",
            (Edge::Rising, false) => " -e rising",
            (Edge::Falling, false) => " -e falling",
        };
        let monitor = format!("gpiomon -n 1{flags} -F edge=%e {}", self.line_arguments(line));
        let output = self.run(line, &with_timeout(&monitor, timeout), timeout).await?;
        // A falling edge is 0 in version 1, and 2 in version 2.
        let code = output.lines().find_map(|line| line.strip_prefix("edge="));
        Ok(code.map(|code| if code == "1" { Edge::Rising } else { Edge::Falling }))
    }
}

impl Gpiod<'_> {
    async fn run(&self, line: &Line, command: &str, extra_time: Duration) -> Result<String> {
        self.runner.succeed(command, extra_time, &format!("/dev/{}", line.chip)).await
    }

    fn line_arguments(&self, line: &Line) -> String {
        format!("{}{} {}", if self.is_v1 { "" } else { "-c " }, line.chip, line.offset)
    }

    /// Version 1 cannot name a consumer, so our holders are known by this exact spelling.
    fn hold(&self, line: &Line, level: bool) -> String {
        let flags = if self.is_v1 { "--background --mode signal --" } else { "--daemonize --consumer boardhand" };
        format!("gpioset {flags} {}={}", self.line_arguments(line), u8::from(level))
    }

    /// From the output of gpiodetect, gpioinfo and the list of holders, in that order.
    fn chips(&self, output: &str) -> Vec<Chip> {
        let (mut chips, mut current) = (Vec::<Chip>::new(), None);
        for row in output.lines() {
            let (first, rest) = row.trim().split_once(' ').unwrap_or_default();
            match first {
                "line" => {
                    let Some(chip) = current.map(|at: usize| &mut chips[at]) else { continue };
                    chip.lines.extend(line(&chip.name, rest));
                }
                "holder" => chips.iter_mut().flat_map(|chip| &mut chip.lines).for_each(|line| self.claim(line, rest)),
                _ if rest.starts_with("- ") => current = chips.iter().position(|chip| chip.name == first),
                _ => chips.extend(chip(first, rest)),
            }
        }
        chips
    }

    /// Marks `line` as ours if `holder`, a process's id and arguments, holds it.
    fn claim(&self, line: &mut Line, holder: &str) {
        let (id, command) = holder.split_once(' ').unwrap_or_default();
        // Version 2 splits its own argument at the equals sign.
        let holds = |&level: &bool| command.replace('=', " ") == self.hold(line, level).replace('=', " ");
        if let Some(level) = [false, true].into_iter().find(holds) {
            (line.held, line.value, line.consumer, line.handle) = (true, Some(level.into()), None, id.parse().ok());
        }
    }
}

/// Ends our holder of the line, and waits until the kernel has closed its files.
fn kill_holder(line: &Line) -> String {
    let end = |id| format!("kill -9 {id}&&while grep -qs '^State:.[^Z]' /proc/{id}/status;do :;done&&");
    line.handle.map(end).unwrap_or_default()
}

/// From `gpiochip0` and `[label] (8 lines)`.
fn chip(name: &str, rest: &str) -> Option<Chip> {
    name.strip_prefix("gpiochip")?.parse::<u32>().ok()?;
    let (label, count) = rest.strip_prefix('[')?.strip_suffix(" lines)")?.rsplit_once("] (")?;
    Some(Chip { name: name.into(), label: Some(label.into()), count: count.parse().ok()?, ..Chip::default() })
}

/// From `3: "name" "consumer" output active-high [used]` in version 1, and from
/// `3: "name" output consumer="consumer"` in version 2.
fn line(chip: &str, row: &str) -> Option<Line> {
    let (offset, rest) = row.split_once(':')?;
    let (name, rest) = field(rest);
    let (second, after) = field(rest);
    let (direction, consumer) = match Direction::named(second) {
        Some(direction) => (direction, after.split_once("consumer=").map(|(_, consumer)| field(consumer).0)),
        None => (Direction::named(field(after).0)?, Some(second).filter(|consumer| *consumer != "unused")),
    };
    let unquoted = |text: &str| text.trim_matches('"').to_owned();
    Some(Line {
        chip: chip.into(),
        offset: offset.trim().parse().ok()?,
        name: (name != "unnamed").then(|| unquoted(name)),
        direction: Some(direction),
        consumer: consumer.map(unquoted),
        ..Line::default()
    })
}

/// The first word, or the first text in quotes with its quotes; and the rest.
fn field(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map(|at| at + 2),
        None => text.find(char::is_whitespace),
    };
    text.split_at(end.unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_of_gpioinfo_give_the_same_lines() {
        let cases = [
            (
                r#"  7: "SD CD" "input" input active-low [used]"#,
                "  7:\t\"SD CD\"  \tinput active-low consumer=\"input\"",
            ),
            ("  7:   unnamed    kernel  output  active-high [used]", "  7:\tunnamed \toutput consumer=\"kernel\""),
            ("  7: \"unused\"  unused   input  active-high ", "  7:\t\"unused\"\tinput bias=pull-up"),
        ];
        let expected = [(Some("SD CD"), Some("input")), (None, Some("kernel")), (Some("unused"), None)];
        for ((old, new), expected) in cases.into_iter().zip(expected) {
            let old = line("gpiochip0", old).unwrap();
            assert_eq!((old.name.as_deref(), old.consumer.as_deref()), expected);
            assert_eq!(line("gpiochip0", new), Some(old));
        }
    }
}
