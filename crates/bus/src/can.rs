//! CAN and CAN FD, on SocketCAN interfaces.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Answer, Bus, Bytes, Cause, Data, Error, Kind, Number, Result,
    error::{quote, says},
    operation,
    place::Place,
    sysfs::Sysfs,
    value::{is_plain, required, timeout, unwanted, within},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// capture ends at count frames or after timeout_ms.
    pub action: Action,
    /// A session or board, for its buses. Default: this machine's.
    pub session: Option<String>,
    /// Its interface, such as can0.
    pub bus: Option<String>,
    /// To send, or to capture alone, such as 0x123.
    pub id: Option<Number>,
    /// For capture: the bits of id that must match. Default all.
    pub mask: Option<Number>,
    /// A 29-bit id. Default true above 0x7ff.
    pub extended: Option<bool>,
    /// Bytes to send, in hex: "0xde 0xad".
    pub data: Option<Bytes>,
    /// Send an FD frame.
    pub fd: Option<bool>,
    /// Send an FD frame with a bit rate switch.
    pub brs: Option<bool>,
    /// Send a remote frame that asks for this many bytes.
    pub remote_length: Option<u8>,
    /// Default 100.
    pub count: Option<u32>,
    /// Default 2000.
    pub timeout_ms: Option<u64>,
    /// Must be true to send.
    pub confirm: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    List,
    Send,
    Capture,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    /// When it was received, by the clock of the machine that has the bus.
    #[schemars(with = "Option<String>")]
    pub timestamp: Option<Timestamp>,
    /// The identifier, in hex.
    pub id: Id,
    /// Whether the identifier has 29 bits.
    pub extended: bool,
    /// Whether it is a CAN FD frame.
    pub fd: bool,
    /// Whether the data is sent at the faster bit rate.
    pub brs: bool,
    /// The length that a remote frame asks for.
    pub remote_length: Option<u8>,
    /// The payload, in hex.
    pub data: Data,
}

/// Written as hex text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "String")]
#[serde(from = "Number", into = "String")]
pub struct Id(pub u32);

/// In the kernel's form: a frame passes if its id and flags agree with `id` in the bits of `mask`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Filter {
    pub(crate) id: u32,
    pub(crate) mask: u32,
}

#[async_trait]
pub(crate) trait Access: Sync {
    async fn send(&self, bus: &str, frame: &Frame) -> Result<()>;

    async fn capture(&self, bus: &str, filter: Filter, count: u32, timeout: Duration) -> Result<Vec<Frame>>;
}

pub(crate) enum Task {
    Send { bus: String, frame: Frame },
    Capture { bus: String, filter: Filter, count: u32, timeout: Duration },
}

pub(crate) const EXTENDED_FLAG: u32 = 1 << 31;
const STANDARD_BITS: u32 = 0x7ff;
const EXTENDED_BITS: u32 = 0x1fff_ffff;
const LONG_FD_LENGTHS: [usize; 7] = [12, 16, 20, 24, 32, 48, 64];
const MAX_FRAMES: u32 = 1000;
/// `ARPHRD_CAN`, `IFF_UP` and `CANFD_MTU` of the kernel's headers.
const CAN_TYPE: u32 = 280;
const UP_FLAG: u32 = 1;
const FD_MTU: u32 = 72;

impl Request {
    pub(crate) fn check(self) -> Result<operation::Task> {
        Ok(operation::Task::Can(match self.action {
            Action::List => return Ok(operation::Task::List(Kind::Can)),
            Action::Send => Task::Send { bus: self.bus()?, frame: self.frame()? },
            Action::Capture => Task::Capture {
                bus: self.bus()?,
                filter: unwanted("data", &self.data).and(self.filter())?,
                count: within("count", self.count.unwrap_or(100), 1..=MAX_FRAMES)?,
                timeout: timeout(self.timeout_ms.unwrap_or(2000))?,
            },
        }))
    }

    fn bus(&self) -> Result<String> {
        let name = required("bus", self.bus.as_deref())?.trim();
        let wrong = || Error::invalid(format!("`bus` is an interface, such as can0, not `{}`", quote(name)));
        if is_plain(name) { Ok(name.into()) } else { Err(wrong()) }
    }

    /// The id, and whether it is extended.
    fn id(&self) -> Result<(u32, bool)> {
        let Number(id) = required("id", self.id)?;
        let extended = self.extended.unwrap_or(id > STANDARD_BITS);
        match if extended { EXTENDED_BITS } else { STANDARD_BITS } {
            highest if id > highest => Err(Error::invalid(format!("`id` is {id:#x}, and the highest is {highest:#x}"))),
            _ => Ok((id, extended)),
        }
    }

    fn frame(&self) -> Result<Frame> {
        let ((id, extended), data) = (self.id()?, Data(self.data.clone().unwrap_or_default().0));
        let (brs, length) = (self.brs == Some(true), data.0.len());
        let fd = self.fd == Some(true) || brs;
        let remote_length = self.remote_length.map(|length| within("remote_length", length, 0..=8)).transpose()?;
        Err(Error::invalid(match length {
            _ if remote_length.is_some() && (fd || length > 0) => "a remote frame is not FD, and has no `data`".into(),
            9.. if !fd => format!("`data` has {length} bytes, and without `fd` a frame holds 8"),
            9.. if !LONG_FD_LENGTHS.contains(&length) => {
                format!("`data` has {length} bytes, and an FD frame holds up to 8, or 12, 16, 20, 24, 32, 48 or 64")
            }
            _ => return Ok(Frame { timestamp: None, id: Id(id), extended, fd, brs, remote_length, data }),
        }))
    }

    fn filter(&self) -> Result<Filter> {
        let (id, extended, mask) = match (self.id, self.mask, self.extended) {
            (None, None, None) => return Ok(Filter::default()),
            (None, None, Some(extended)) => (0, extended, 0),
            _ => self.id().map(|(id, extended)| (id, extended, self.mask.map_or(u32::MAX, |Number(mask)| mask)))?,
        };
        Ok(Filter { id: if extended { id | EXTENDED_FLAG } else { id }, mask: mask & EXTENDED_BITS | EXTENDED_FLAG })
    }
}

impl Task {
    pub(crate) fn action(&self) -> &'static str {
        if let Self::Send { .. } = self { "send" } else { "capture" }
    }

    pub(crate) async fn perform(self, place: &dyn Place) -> Result<Answer> {
        let (Self::Send { bus: name, .. } | Self::Capture { bus: name, .. }) = &self;
        let bus = buses(place.sysfs()?).await?.into_iter().find(|bus| bus.name == *name);
        let bus =
            bus.ok_or_else(|| Error::new(Cause::NotFound, format!("there is no CAN interface {}", quote(name))))?;
        bus.problem.map_or(Ok(()), Err)?;
        let frames = match &self {
            Self::Send { frame, .. } if frame.fd && bus.features.is_empty() => {
                return Err(Error::unsupported(format!("{name} is not set up for CAN FD"))
                    .with_hint("If its controller can do FD, bring it up with `dbitrate` and `fd on`."));
            }
            Self::Send { frame, .. } => place.can()?.send(name, frame).await.map(|()| vec![frame.clone()])?,
            Self::Capture { filter, count, timeout, .. } => {
                place.can()?.capture(name, *filter, *count, *timeout).await?
            }
        };
        Ok(Answer { frames: Some(frames), ..Answer::about(name) })
    }
}

pub(crate) async fn buses(sysfs: &dyn Sysfs) -> Result<Vec<Bus>> {
    let folders = sysfs.folders("/sys/class/net/*", &["type", "mtu", "flags"]).await?;
    let buses = folders.iter().filter(|folder| folder.number("type") == Some(CAN_TYPE)).map(|folder| {
        let flags = folder.text("flags").and_then(|flags| u32::from_str_radix(flags.strip_prefix("0x")?, 16).ok());
        Bus {
            features: Vec::from_iter((folder.number("mtu") >= Some(FD_MTU)).then(|| "fd".into())),
            problem: flags.filter(|flags| flags & UP_FLAG == 0).map(|_| down(folder.name(0))),
            ..Bus::new(Kind::Can, folder.name(0))
        }
    });
    Ok(buses.collect())
}

fn down(bus: &str) -> Error {
    Error::new(Cause::Io, format!("{bus} is down"))
        .with_hint("Bring it up with its bit rate, as in: ip link set can0 up type can bitrate 500000")
}

pub(crate) fn failure(bus: &str, words: &str) -> Error {
    if says(words, &["network is down"]) {
        down(bus)
    } else if says(words, &["no buffer space", "temporarily unavailable"]) {
        Error::new(Cause::NoAcknowledge, format!("the send queue of {bus} is full: no node acknowledges its frames"))
            .with_hint("Check the bit rate, the termination, and that another node is on the bus.")
    } else {
        Error::of_system(bus, words)
    }
}

impl From<Number> for Id {
    fn from(Number(id): Number) -> Self {
        Self(id)
    }
}

impl From<Id> for String {
    fn from(Id(id): Id) -> Self {
        format!("{id:#x}")
    }
}
