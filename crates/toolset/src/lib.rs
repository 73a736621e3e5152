//! What a set of MCP tools is made of. Our own set and the compatible ones are built from this.
//!
//! A [`ToolSet`] declares its [`Tool`]s, and reaches devices through its [`LabClient`].

pub mod arguments;
mod call_context;
mod client;
pub mod schema;
pub mod scripts;
mod set;
mod template;
mod tool;

pub use call_context::{CallContext, CallObserver};
pub use client::{LabClient, Notice};
pub use set::{Found, ToolSet, WebConsole};
pub use template::{Blank, Template};
pub use tool::{Effect, Tool, text_result};
