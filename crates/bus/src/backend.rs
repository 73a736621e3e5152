//! The traits of a backend (the host, a shell or U-Boot), and of the console that runs its commands.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Error, Kind, Result, can, gpio, i2c, spi, sysfs::Sysfs};

/// Each kind of access is optional.
pub(crate) trait Backend: Sync {
    /// Why an action cannot be done here, such as a missing program.
    fn why_unsupported(&self, kind: Kind, action: &str) -> Option<Error>;

    fn i2c(&self) -> Result<&dyn i2c::I2cAccess> {
        Err(absent())
    }

    fn spi(&self) -> Result<&dyn spi::SpiAccess> {
        Err(absent())
    }

    fn gpio(&self) -> Result<&dyn gpio::GpioAccess> {
        Err(absent())
    }

    fn can(&self) -> Result<&dyn can::CanAccess> {
        Err(absent())
    }

    fn sysfs(&self) -> Result<&dyn Sysfs> {
        Err(absent())
    }
}

fn absent() -> Error {
    Error::unsupported("this kind of bus is unsupported here")
}

/// Runs commands on a board.
#[async_trait]
pub trait Console: Sync {
    /// `extra_time` is how much longer than an ordinary command it may take.
    async fn run(&self, command: &str, extra_time: Duration) -> Result<CommandResult>;

    /// Adds a note to the reply.
    fn note(&self, note: &str);
}

pub struct CommandResult {
    pub output: String,
    /// Some bootloaders have none.
    pub exit_code: Option<i32>,
}
