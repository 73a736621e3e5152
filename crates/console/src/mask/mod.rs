//! Keeping secrets out of what is stored and shown, without mangling what only looks like them.

mod echo;
mod secrets;
mod visible;

pub use self::{
    echo::EchoMask,
    secrets::{SecretPrefix, Secrets},
};

const MASK: u8 = b'*';
