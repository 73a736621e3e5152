//! can-utils.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{Shell, with_timeout};
use crate::{
    Data, Error, Result,
    can::{CanAccess, EXTENDED_FLAG, Filter, Frame, Id, failure},
};

/// About what a frame's line takes on a slow console.
const PER_FRAME: Duration = Duration::from_millis(20);

#[async_trait]
impl CanAccess for Shell<'_> {
    async fn send(&self, bus: &str, frame: &Frame) -> Result<()> {
        let id = id_text(frame.id.0, frame.extended);
        let content = match frame.remote_length {
            Some(length) => format!("R{length}"),
            None if frame.fd => format!("#{}{}", u8::from(frame.brs), hex::encode(&frame.data.0)),
            None => hex::encode(&frame.data.0),
        };
        let ran = self.runner.run(&format!("cansend {bus} '{id}#{content}'")).await?;
        if ran.exit_code == Some(0) { Ok(()) } else { Err(failure(bus, &ran.output)) }
    }

    async fn capture(&self, bus: &str, filter: Filter, count: u32, timeout: Duration) -> Result<Vec<Frame>> {
        let id = id_text(filter.id & !EXTENDED_FLAG, filter.id & EXTENDED_FLAG != 0);
        let dump = format!("candump -L -d -n {count} {bus},{id}:{:x}", filter.mask);
        let ran = self.runner.run_for(&with_timeout(&dump, timeout), timeout + PER_FRAME * count).await?;
        let (frames, others): (Vec<_>, Vec<_>) = ran.output.lines().partition(|line| line.starts_with('('));
        if ran.exit_code != Some(0) {
            return Err(failure(bus, &others.join(" ")));
        }
        if others.iter().any(|line| line.starts_with("DROPCOUNT")) {
            self.runner.0.note("The board dropped frames that came faster than it could print them. Filter by id.");
        }
        frames.into_iter().map(|line| frame(line).ok_or_else(|| Error::unreadable("candump", line))).collect()
    }
}

/// To can-utils, eight digits make an id extended.
fn id_text(id: u32, extended: bool) -> String {
    if extended { format!("{id:08x}") } else { format!("{id:03x}") }
}

/// From `(1700000000.123456) can0 123#DEAD`, with `##` and a digit of flags for FD, or `#R` for remote.
fn frame(line: &str) -> Option<Frame> {
    let [time, _, text, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let microseconds = time.trim_matches(['(', ')']).replace('.', "").parse().ok()?;
    let (id, content) = text.split_once('#')?;
    let mut frame = Frame {
        timestamp: Some(Timestamp::from_microsecond(microseconds).ok()?),
        id: Id(u32::from_str_radix(id, 16).ok()?),
        extended: id.len() == 8,
        ..Frame::default()
    };
    // After an underscore comes a length code above 8, which adds no data.
    let content = content.split('_').next()?;
    match content.split_at_checked(1) {
        Some(("R", length)) => frame.remote_length = Some(length.parse().unwrap_or(0)),
        Some(("#", rest)) => {
            let (flags, data) = rest.split_at_checked(1)?;
            (frame.fd, frame.brs) = (true, u8::from_str_radix(flags, 16).ok()? & 1 != 0);
            frame.data = Data(hex::decode(data).ok()?);
        }
        _ => frame.data = Data(hex::decode(content).ok()?),
    }
    Some(frame)
}
