//! `/dev/gpiochipN`, where a line is held for as long as its request is open.

use std::{
    collections::HashMap,
    io,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use async_trait::async_trait;
use gpiocdev::{
    Request,
    line::{self, EdgeDetection, EdgeKind, Value},
    request::Builder,
};

use super::{blocking, failure, watch};
use crate::{
    Error, Result,
    gpio::{Chip, Direction, Edge, GpioAccess, Line, LineFilter},
};

/// The lines that are held, by chip and offset.
#[derive(Clone, Default)]
pub(super) struct Lines(Arc<Mutex<HashMap<(String, u32), Request>>>);

#[async_trait]
impl GpioAccess for Lines {
    async fn list_chips(&self, _: &LineFilter) -> Result<Vec<Chip>> {
        let lines = self.clone();
        blocking(move || {
            let paths = gpiocdev::chip::chips().map_err(|error| explain("/dev", error))?;
            let closed = |path: &Path, error| Chip {
                name: path.file_name().unwrap_or_default().to_string_lossy().into(),
                problem: Some(explain(path, error)),
                ..Chip::default()
            };
            Ok(paths.iter().map(|path| lines.chip(path).unwrap_or_else(|error| closed(path, error))).collect())
        })
        .await
    }

    async fn get(&self, line: &Line) -> Result<bool> {
        self.with(line, |_, line| Ok(builder(line).as_is().request()?.lone_value()? == Value::Active)).await
    }

    async fn set(&self, line: &Line, level: bool, pulse: Option<Duration>) -> Result<()> {
        self.with(line, move |lines, line| {
            if let Some(time) = pulse {
                lines.drive(line, !level)?;
                thread::sleep(time);
            }
            lines.drive(line, level)
        })
        .await
    }

    async fn release(&self, line: &Line) -> Result<()> {
        self.with(line, |lines, line| {
            lines.held().remove(&key(line));
            builder(line).as_input().request().map(drop)
        })
        .await
    }

    async fn wait(&self, line: &Line, edge: Edge, timeout: Duration) -> Result<Option<Edge>> {
        let detection = match edge {
            Edge::Rising => EdgeDetection::RisingEdge,
            Edge::Falling => EdgeDetection::FallingEdge,
            Edge::Both => EdgeDetection::BothEdges,
        };
        let request = self.with(line, move |_, line| builder(line).with_edge_detection(detection).request()).await?;
        let events = watch(&request).map_err(|it| failure(path(line), it))?;
        if tokio::time::timeout(timeout, events.readable()).await.is_err() {
            return Ok(None);
        }
        let event = request.read_edge_event().map_err(|error| explain(path(line), error))?;
        Ok(Some(if event.kind == EdgeKind::Rising { Edge::Rising } else { Edge::Falling }))
    }
}

impl Lines {
    fn held(&self) -> MutexGuard<'_, HashMap<(String, u32), Request>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn with<T: Send + 'static>(
        &self,
        line: &Line,
        work: impl FnOnce(&Self, &Line) -> gpiocdev::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (lines, line) = (self.clone(), line.clone());
        blocking(move || work(&lines, &line).map_err(|error| explain(path(&line), error))).await
    }

    fn drive(&self, line: &Line, level: bool) -> gpiocdev::Result<()> {
        let (mut held, value) = (self.held(), if level { Value::Active } else { Value::Inactive });
        match held.get(&key(line)) {
            Some(request) => request.set_lone_value(value),
            None => builder(line).as_output(value).request().map(|request| drop(held.insert(key(line), request))),
        }
    }

    fn chip(&self, path: &Path) -> gpiocdev::Result<Chip> {
        let chip = gpiocdev::Chip::from_path(path)?;
        let info = chip.info()?;
        let lines = (0..info.num_lines).map(|offset| Ok(self.line(&info.name, chip.line_info(offset)?)));
        let lines = lines.collect::<gpiocdev::Result<_>>()?;
        Ok(Chip { name: info.name, label: Some(info.label), count: info.num_lines, lines, problem: None })
    }

    fn line(&self, chip: &str, info: line::Info) -> Line {
        // The request is dead if its chip was unplugged.
        let value = self.held().get(&(chip.into(), info.offset)).map(Request::lone_value);
        if let Some(Err(_)) = value {
            self.held().remove(&(chip.into(), info.offset));
        }
        let value = value.and_then(|value| value.ok());
        let consumer = if info.consumer.is_empty() { "kernel".into() } else { info.consumer };
        Line {
            chip: chip.into(),
            offset: info.offset,
            name: Some(info.name).filter(|name| !name.is_empty()),
            direction: Some(if info.direction == line::Direction::Output {
                Direction::Output
            } else {
                Direction::Input
            }),
            value: value.map(|value| (value == Value::Active).into()),
            held: value.is_some(),
            consumer: (info.used && value.is_none()).then_some(consumer),
            handle: None,
        }
    }
}

fn key(line: &Line) -> (String, u32) {
    (line.chip.clone(), line.offset)
}

fn path(line: &Line) -> String {
    format!("/dev/{}", line.chip)
}

fn builder(line: &Line) -> Builder {
    let mut builder = Request::builder();
    builder.on_chip(path(line)).with_consumer("boardhand").with_line(line.offset);
    builder
}

fn explain(path: impl AsRef<Path>, error: gpiocdev::Error) -> Error {
    failure(path, io::Error::other(error))
}
