//! Keeping secrets out of what is stored and shown, without mangling what only looks like them.

mod echo;
mod legible;
mod secrets;

pub use self::{
    echo::EchoMask,
    secrets::{Begun, Secrets},
};

const MASK: u8 = b'*';
