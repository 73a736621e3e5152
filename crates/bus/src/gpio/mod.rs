//! GPIO: lines by name or offset. Values are levels on the wire, whatever is active.

mod request;

use std::{fmt, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::request::{Action, Request};
use crate::{Answer, Bus, Cause, Error, Kind, Result, error::quote, operation::Permit, place::Place, value::bare};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub chip: String,
    /// The line's number on its chip.
    pub offset: u32,
    pub name: Option<String>,
    pub direction: Option<Direction>,
    /// The level, 0 or 1.
    pub value: Option<u8>,
    /// Whether boardhand holds it.
    pub held: bool,
    /// The driver or program that holds it, if that is not boardhand.
    pub consumer: Option<String>,
    /// What a board's programs know the line by: its number in sysfs, or the process that holds it.
    #[serde(skip)]
    pub(crate) handle: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Input,
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Edge {
    Rising,
    Falling,
    Both,
}

#[derive(Debug, Default)]
pub(crate) struct Chip {
    pub(crate) name: String,
    pub(crate) label: Option<String>,
    pub(crate) count: u32,
    pub(crate) lines: Vec<Line>,
    /// Why it cannot be opened, which must not keep the others from being used.
    pub(crate) problem: Option<Error>,
}

/// The lines that a survey must include. Over a slow console it pays to leave out the others.
pub(crate) enum Wanted {
    None,
    All,
    Offset(u32),
    Name(String),
}

#[async_trait]
pub(crate) trait Access: Sync {
    /// Changes no line. A line has a value if that can be known without taking it.
    async fn survey(&self, wanted: &Wanted) -> Result<Vec<Chip>>;

    /// Whether [`get`](Self::get) leaves an output as it is.
    fn reads_outputs(&self) -> bool {
        true
    }

    async fn get(&self, line: &Line) -> Result<bool>;

    /// Holds `level`, after driving its opposite for the time of `pulse`.
    async fn set(&self, line: &Line, level: bool, pulse: Option<Duration>) -> Result<()>;

    /// Makes the line an input, and lets go of it.
    async fn release(&self, line: &Line) -> Result<()>;

    async fn wait(&self, _line: &Line, _edge: Edge, _timeout: Duration) -> Result<Option<Edge>> {
        Err(Error::unsupported("edges cannot be waited for here"))
    }
}

pub(crate) enum Task {
    List { chip: Option<String> },
    Line { chip: Option<String>, line: Wanted, deed: Deed },
}

#[derive(Clone, Copy)]
pub(crate) enum Deed {
    Get,
    Set(bool),
    Pulse(bool, Duration),
    Release,
    Wait(Edge, Duration),
}

impl Task {
    pub(crate) fn action(&self) -> &'static str {
        match self {
            Self::List { .. } => "list",
            Self::Line { deed: Deed::Get, .. } => "get",
            Self::Line { deed: Deed::Set(_), .. } => "set",
            Self::Line { deed: Deed::Pulse(..), .. } => "pulse",
            Self::Line { deed: Deed::Release, .. } => "release",
            Self::Line { deed: Deed::Wait(..), .. } => "wait",
        }
    }

    pub(crate) async fn perform(self, place: &dyn Place, permit: &Permit) -> Result<Answer> {
        let access = place.gpio()?;
        match self {
            Self::List { chip } => {
                let chips = choose(access.survey(&Wanted::All).await?, chip.as_deref())?;
                let answer = Kind::Gpio.describe(place, chips.iter().map(Chip::bus).collect());
                let is_notable = |line: &Line| line.name.is_some() || line.consumer.is_some() || line.held;
                let lines = chips.into_iter().flat_map(|chip| chip.lines);
                Ok(Answer { lines: Some(lines.filter(|line| chip.is_some() || is_notable(line)).collect()), ..answer })
            }
            Self::Line { chip, line, deed } => {
                let chips = choose(access.survey(&line).await?, chip.as_deref())?;
                deed.perform(access, find(chips, &line)?, permit).await
            }
        }
    }
}

impl Deed {
    async fn perform(self, access: &dyn Access, mut line: Line, permit: &Permit) -> Result<Answer> {
        let mut answer = Answer::default();
        let may_turn = || match line.direction {
            Some(Direction::Output) => permit.check(&format!("{line} is an output, which this would make an input")),
            _ => Ok(()),
        };
        match (self, &line.consumer) {
            (Self::Get, _) if line.value.is_some() => {}
            (_, Some(consumer)) => {
                return Err(Error::new(
                    Cause::InUse,
                    format!("{line} is held by another driver or program: {consumer}"),
                )
                .with_hint("Go through that driver, or have it let go of the line."));
            }
            (Self::Get, None) => {
                if !access.reads_outputs() {
                    may_turn()?;
                    line.direction = Some(Direction::Input);
                }
                line.value = Some(access.get(&line).await?.into());
            }
            (Self::Set(level), None) => line = drive(access, line, level, None).await?,
            (Self::Pulse(level, time), None) => line = drive(access, line, !level, Some(time)).await?,
            (Self::Release, None) => {
                access.release(&line).await?;
                line = Line { direction: Some(Direction::Input), value: None, held: false, ..line };
            }
            (Self::Wait(..), None) if line.held => {
                return Err(Error::new(Cause::InUse, format!("{line} is held at a level by an earlier set or pulse"))
                    .with_hint("Release it first."));
            }
            (Self::Wait(edge, timeout), None) => {
                may_turn()?;
                answer.edge = access.wait(&line, edge, timeout).await?;
                answer.matched = Some(answer.edge.is_some());
                line.direction = Some(Direction::Input);
            }
        }
        Ok(Answer { lines: Some(vec![line]), ..answer })
    }
}

async fn drive(access: &dyn Access, line: Line, level: bool, pulse: Option<Duration>) -> Result<Line> {
    access.set(&line, level, pulse).await?;
    Ok(Line { direction: Some(Direction::Output), value: Some(level.into()), held: true, ..line })
}

fn choose(mut chips: Vec<Chip>, name: Option<&str>) -> Result<Vec<Chip>> {
    let Some(name) = name else { return Ok(chips) };
    let is_meant = |chip: &Chip| {
        bare(&chip.name, "gpiochip").eq_ignore_ascii_case(bare(name, "gpiochip")) || chip.label.as_deref() == Some(name)
    };
    // A closed chip's label is unknown.
    let problem = closed(&chips).filter(|_| bare(name, "gpiochip").parse::<u32>().is_err());
    chips.retain(is_meant);
    let absent = || Error::new(Cause::NotFound, format!("there is no GPIO chip `{}`", quote(name)));
    if chips.is_empty() { Err(problem.unwrap_or_else(absent)) } else { Ok(chips) }
}

fn closed(chips: &[Chip]) -> Option<Error> {
    chips.iter().find_map(|chip| chip.problem.clone())
}

fn find(chips: Vec<Chip>, wanted: &Wanted) -> Result<Line> {
    let problem = closed(&chips);
    let mut found: Vec<_> = chips.into_iter().flat_map(|chip| chip.lines).filter(|line| wanted.is(line)).collect();
    if found.len() > 1 {
        let places: Vec<_> = found.iter().map(|line| format!("{} {}", line.chip, line.offset)).collect();
        return Err(Error::invalid(format!("`line` fits several: {}", quote(&places.join(", "))))
            .with_hint("Give `chip`, and the offset as `line`."));
    }
    match (found.pop(), problem) {
        // An offset alone may have been meant on the closed chip.
        (Some(line), problem) if problem.is_none() || matches!(wanted, Wanted::Name(_)) => Ok(line),
        (_, problem) => Err(problem.unwrap_or_else(|| {
            Error::new(Cause::NotFound, "there is no such GPIO line")
                .with_hint("The list action shows chips and lines.")
        })),
    }
}

impl Wanted {
    pub(crate) fn is(&self, line: &Line) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::Offset(offset) => line.offset == *offset,
            Self::Name(name) => line.name.as_ref().is_some_and(|known| known.eq_ignore_ascii_case(name)),
        }
    }
}

impl Chip {
    pub(crate) fn bus(&self) -> Bus {
        let count = self.problem.is_none().then_some(self.count);
        Bus { label: self.label.clone(), count, problem: self.problem.clone(), ..Bus::new(Kind::Gpio, &self.name) }
    }
}

impl Direction {
    /// As gpioinfo, sysfs and U-Boot name it.
    pub(crate) fn named(word: &str) -> Option<Self> {
        match word {
            "in" | "input" => Some(Self::Input),
            "out" | "output" => Some(Self::Output),
            _ => None,
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        write!(formatter, "line {} of {}{name}", self.offset, self.chip)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_chip_hides_no_other_and_none_stands_in_for_it() {
        let look_up = |chip, wanted| {
            let line = Line { chip: "gpiochip1".into(), name: Some("LED".into()), ..Line::default() };
            let problem = Some(Error::new(Cause::Denied, "closed"));
            let chips = vec![
                Chip { name: "gpiochip0".into(), problem, ..Chip::default() },
                Chip { name: "gpiochip1".into(), lines: vec![line], ..Chip::default() },
            ];
            let found = choose(chips, chip).and_then(|chips| find(chips, &wanted));
            found.map_or_else(|error| error.message, |line| line.chip)
        };
        assert_eq!(look_up(None, Wanted::Name("led".into())), "gpiochip1");
        assert_eq!(look_up(Some("1"), Wanted::Offset(0)), "gpiochip1");
        assert_eq!(look_up(None, Wanted::Offset(0)), "closed");
        assert_eq!(look_up(None, Wanted::Name("key".into())), "closed");
        assert_eq!(look_up(Some("its-label"), Wanted::Offset(0)), "closed");
        assert_eq!(look_up(Some("2"), Wanted::Offset(0)), "there is no GPIO chip `2`");
    }
}
