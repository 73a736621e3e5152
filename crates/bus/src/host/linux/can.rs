//! SocketCAN.

use std::{io, time::Duration};

use async_trait::async_trait;
use socketcan::{
    CanAnyFrame, CanDataFrame, CanFdFrame, CanFdSocket, CanRemoteFrame, EmbeddedFrame, ExtendedId, Frame as _, Socket,
    SocketOptions, StandardId, id::FdFlags,
};
use tokio::{
    io::Interest,
    time::{Instant, timeout_at},
};

use super::{Host, watch};
use crate::{
    Data, Result,
    can::{CanAccess, Filter, Frame, Id, failure},
};

#[async_trait]
impl CanAccess for Host {
    async fn send(&self, bus: &str, frame: &Frame) -> Result<()> {
        let send = || open(bus)?.write_frame(&encode(frame).ok_or(io::ErrorKind::InvalidInput)?);
        send().map_err(|error| failure(bus, &error.to_string()))
    }

    async fn capture(&self, bus: &str, filter: Filter, count: u32, timeout: Duration) -> Result<Vec<Frame>> {
        capture(bus, filter, count, Instant::now() + timeout).await.map_err(|error| failure(bus, &error.to_string()))
    }
}

fn open(bus: &str) -> io::Result<CanFdSocket> {
    let socket = CanFdSocket::open(bus)?;
    socket.set_nonblocking(true).map(|()| socket)
}

async fn capture(bus: &str, filter: Filter, count: u32, deadline: Instant) -> io::Result<Vec<Frame>> {
    let socket = open(bus)?;
    socket.set_recv_timestamp(true)?;
    socket.set_filters(&[(filter.id, filter.mask)])?;
    let (watched, mut frames) = (watch(&socket)?, Vec::new());
    while frames.len() < count as usize && Instant::now() < deadline {
        let next = watched.async_io(Interest::READABLE | Interest::ERROR, |_| socket.read_frame_with_timestamps());
        let Ok(next) = timeout_at(deadline, next).await else { break };
        let (frame, times) = next?;
        // Frames may have come between the socket's binding and its filter.
        if (frame.id_word() ^ filter.id) & filter.mask == 0 {
            frames.push(Frame { timestamp: times.socket.and_then(|time| time.try_into().ok()), ..decode(&frame) });
        }
    }
    Ok(frames)
}

fn encode(frame: &Frame) -> Option<CanAnyFrame> {
    let id: socketcan::Id = match frame.extended {
        true => ExtendedId::new(frame.id.0)?.into(),
        false => StandardId::new(frame.id.0.try_into().ok()?)?.into(),
    };
    let flags = if frame.brs { FdFlags::BRS } else { FdFlags::empty() };
    Some(match frame.remote_length {
        Some(length) => CanRemoteFrame::new_remote(id, length.into())?.into(),
        None if frame.fd => CanFdFrame::with_flags(id, &frame.data.0, flags)?.into(),
        None => CanDataFrame::new(id, &frame.data.0)?.into(),
    })
}

fn decode(frame: &CanAnyFrame) -> Frame {
    let remote_length = frame.is_remote_frame().then(|| frame.dlc() as u8);
    Frame {
        timestamp: None,
        id: Id(frame.raw_id()),
        extended: frame.is_extended(),
        fd: matches!(frame, CanAnyFrame::Fd(_)),
        brs: matches!(frame, CanAnyFrame::Fd(frame) if frame.is_brs()),
        remote_length,
        data: Data(if remote_length.is_some() { Vec::new() } else { frame.data().into() }),
    }
}
