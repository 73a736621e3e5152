//! A simulated board and a faulty wire, presented as a serial port.
//!
//! A [`Sim`] runs a [`Device`] behind a [`Wire`]. The device is a real program, [`Firmware`] with a
//! small shell, or a [`Board`]: a bootloader, a boot log and a login in front of a real shell.
//!
//! ```
//! use boardhand_sim::{Board, Device, Sim, Stage, Start, Wire};
//!
//! let board = Board { starts_at: Start::Login, ..Board::default() };
//! let wire = Wire { drop_one_in: Some(500), ..Wire::default() };
//! let sim = Sim::start(Device::Board(board), wire)?;
//! sim.wait_for(Stage::Login);
//! assert!(sim.port().exists());
//! # std::io::Result::Ok(())
//! ```
//!
//! The shell is the host's own, and this is no sandbox. `reboot`, `poweroff`, `halt`, `shutdown`
//! and `sim-panic` act on the simulation; `/sbin/reboot`, `busybox reboot` and
//! `/proc/sysrq-trigger` are still the host's.
//!
//! All that needs Unix. A [`LoopbackBoard`] runs anywhere, and has a simulated shell.

mod board;
#[cfg(unix)]
mod device;
#[cfg(unix)]
mod firmware;
#[cfg(unix)]
mod host;
mod loopback;
mod record;
mod sh;
#[cfg(unix)]
mod sim;
mod terminal;
mod wire;

pub use board::{Board, Bootloader, Cli, Flavour, Login, Psh, PshForm, RestrictedShell, Start, StopKey, psh_key};
#[cfg(unix)]
pub use device::Device;
#[cfg(unix)]
pub use firmware::{Firmware, FirmwareKind, Level, Logging};
pub use loopback::LoopbackBoard;
pub use record::{Record, Stage};
#[cfg(unix)]
pub use sim::Sim;
pub use wire::{BurstFifo, Fault, Fifo, Split, Wire};
