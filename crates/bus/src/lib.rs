//! Transactions, not streams: I2C, SPI, GPIO, PWM and CAN.
//!
//! A [`Request`] is checked into an [`Operation`], which is performed on a [`BusTarget`] and gives an
//! [`Answer`]. What an action means is decided once, in its bus's module. Under that, three
//! backends give access: this machine's kernel (`host`), a board's programs (`shell`) and `uboot`.

mod answer;
mod backend;
pub mod can;
mod describe;
mod error;
pub mod gpio;
mod host;
pub mod i2c;
mod operation;
pub mod pwm;
mod shell;
pub mod spi;
mod sysfs;
mod uboot;
mod value;

pub use answer::{Answer, Data};
pub use backend::{CommandResult, Console};
pub use describe::{Bus, Kind, Unsupported};
pub use error::{Cause, Error, Hint};
pub use host::Host;
pub use operation::{BusTarget, Operation, Request};
pub use value::{Bytes, Number};

type Result<T> = std::result::Result<T, Error>;
