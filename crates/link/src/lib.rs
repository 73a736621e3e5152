//! Byte streams to boards and programs.
//!
//! An [`Endpoint`] says where to connect, and opens a [`Link`]: a reader, a writer and the
//! [`Controls`] that this kind of link has. A link knows nothing of what its bytes mean.

mod adb;
mod best_effort;
mod blocking;
mod channels;
mod discovery;
mod elevation;
mod error;
mod host_output;
mod labgrid;
mod line_errors;
mod link;
mod memory;
mod output;
mod pipe;
mod pty;
mod relay;
mod serial;
mod socket;
mod ssh;
mod task;
mod telnet;
#[cfg(windows)]
mod windows;

pub use adb::{Adb, AdbDevice, AdbEndpoint, AdbRun, AdbSettings};
pub use best_effort::{OrLog, wait_at_most};
pub use channels::{Carrier, Channels, FileCopy, RemoteScript, shell_word};
pub use discovery::{
    NetworkAdapter, UsbChange, UsbDevice, UsbWatch, list_network, list_usb, port_driver, system_version,
};
pub use elevation::{Elevation, ElevationMethod, ElevationSettings, Identity, SharedElevation};
pub use error::LinkError;
pub use host_output::output_as_utf8;
pub use labgrid::{
    ExporterGuard, Farm, FarmError, Hold, Holds, KEEPER_COMMAND, Place, PlaceEndpoint, PlaceInfo, keep_place,
};
pub use line_errors::LineErrors;
pub use link::{Controls, Ending, Endpoint, InputLines, Link, Listener, ModemLines, Signal, Size, Terminal, Uart};
pub use memory::{LinkFacts, MemoryEndpoint, MemoryPeer};
pub use output::OutputEndpoint;
pub use pipe::{Captured, Finished, PipeEndpoint, PipeSettings, run_once};
pub use pty::{PtyEndpoint, PtySettings};
pub use serial::{
    BAUD_RATES, FlowControl, Holder, Inspection, Parity, Port, PortAccess, PortGuard, PortInfo, SerialEndpoint,
    SerialSettings, UsbIdentity, list_ports,
};
pub use socket::{Address, AddressGuard, Behind, ListenEndpoint, Socket, SocketEndpoint, port_number, resolve};
pub use ssh::{
    FoundSshEndpoint, HostKeys, ServerFinder, ShownKeys, Sighting, SshEndpoint, SshHost, SshProxy, SshSettings,
};
#[cfg(windows)]
pub use windows::{Job, prepare_process};
