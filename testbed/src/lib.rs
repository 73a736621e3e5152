//! Real peers for tests: the QEMU [`Board`] and [`Firmware`], OpenSSH ([`sshd`]), shells ([`program`]),
//! a debugger ([`gdb_multiarch`]) and a client ([`mcp`]).
//! Other hosts for boardhand itself: the QEMU [`Pc`], and [`Wine`].
//!
//! What the host lacks is fetched once into `target/testbed`; nothing is installed. Where that
//! cannot be done the peer is [`Missing`], and [`require`] turns that into a named skip.
//!
//! ```no_run
//! use boardhand_testbed::{Board, require};
//!
//! let Some(board) = require(Board::start()) else { return };
//! board.resume();
//! board.wait_for("login: ");
//! ```

pub mod adb;
mod board;
mod cache;
mod crasher;
pub mod debian;
mod debugger;
mod faulty;
mod firmware;
mod gauge;
pub mod labgrid;
mod lan;
pub mod mcp;
mod meter;
mod missing;
mod node;
mod pc;
mod private_network;
mod program;
pub mod python;
mod qemu;
mod relink;
mod ring;
mod sabre;
pub mod server;
mod source;
pub mod sshd;
mod tap;
mod uboot;
mod usage;
mod users;
mod valve;
mod wine;

pub use board::Board;
pub use cache::{folder, repository};
pub use crasher::{crasher, crasher_library, crasher_stripped};
pub use debugger::{cortex_m_qemu, gdb_multiarch, openocd};
pub use faulty::{BootFault, OOPS_COMMAND, oops_module};
pub use firmware::{Firmware, FirmwareKind};
pub use gauge::gauge_elf;
pub use meter::{meter_elf, meter_stripped_elf, meter_svd, meter_variant_elf};
pub use missing::{Missing, require, take_skips};
pub use node::node;
pub use pc::{Adapter, Pc, Wiring};
pub use program::{program, with_own_mounts, write_program};
pub use relink::relinked_programs;
pub use ring::{RingHistory, RingVariant, ring_elf, ring_repository};
pub use sabre::Sabre;
pub use source::marked_line;
pub use tap::GdbTap;
pub use uboot::uboot_elf_with_symbol;
pub use usage::{Usage, cpu_time};
pub use users::{ROOT_PASSWORD, USER_PASSWORD};
pub use valve::{valve_elf, valve_variant_elf};
pub use wine::Wine;
