//! The operations. Each file has one's request, its result, and how it is carried out.
//!
//! The comments on a request's fields are what a model reads about them. In them, `{wait}` stands
//! for whatever the front calls the operation of that name.

pub mod await_reboot;
pub mod boots;
pub mod bus;
pub mod close;
pub mod control;
pub mod debug;
pub mod enter;
pub mod events;
pub mod find_prompt;
pub mod flash;
pub mod list;
pub mod open;
pub mod power;
pub mod read;
pub mod run;
pub mod script;
pub mod send;
pub mod transfer;
pub mod wait;
