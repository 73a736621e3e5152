//! Where `tracing` events go: to each [`Layer`] that wants them, as one masked line of text.
//!
//! Until a layer is added there is no subscriber, and an event costs one comparison. Only events
//! of boardhand's own crates reach a layer, since libraries trace requests and packets, which
//! hold secrets. Spans are ignored.

mod text;
mod writer;

use std::{
    fmt::{self, Write},
    sync::{Once, PoisonError, RwLock, RwLockReadGuard},
};

use tracing::{Event, Metadata, Subscriber, field::Field, level_filters::LevelFilter, span};

pub use self::{
    text::{mask_with, safe_line},
    writer::{LineWriter, open_private},
};

/// One destination of log lines, with its own filter and format.
pub trait Layer: Send + Sync + 'static {
    /// The most detailed level that it ever wants.
    fn max_level(&self) -> LevelFilter;

    /// Whether it wants the events of this place in the code. The answer is cached.
    fn wants(&self, metadata: &Metadata) -> bool;

    /// `text` is the message and then each other field as ` name=value`, as a [`safe_line`].
    /// This runs inside capture and calls, so it must not block.
    fn write(&self, metadata: &Metadata, text: &str);

    /// Waits briefly for lines that are still on their way.
    fn flush(&self);
}

static LAYERS: RwLock<Vec<Box<dyn Layer>>> = RwLock::new(Vec::new());

fn layers() -> RwLockReadGuard<'static, Vec<Box<dyn Layer>>> {
    LAYERS.read().unwrap_or_else(PoisonError::into_inner)
}

/// Adds a destination, at any time.
pub fn add_layer(layer: impl Layer) {
    static INSTALL: Once = Once::new();
    LAYERS.write().unwrap_or_else(PoisonError::into_inner).push(Box::new(layer));
    INSTALL.call_once(|| tracing::subscriber::set_global_default(Dispatcher).expect("there is no other subscriber"));
    tracing::callsite::rebuild_interest_cache();
}

/// Flushes every layer. Call it before the process exits.
pub fn flush() {
    layers().iter().for_each(|layer| layer.flush());
}

struct Dispatcher;

impl Subscriber for Dispatcher {
    fn enabled(&self, metadata: &Metadata) -> bool {
        let is_ours = metadata.module_path().is_some_and(|path| path.starts_with("boardhand"));
        is_ours && !metadata.is_span() && layers().iter().any(|layer| layer.wants(metadata))
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        layers().iter().map(|layer| layer.max_level()).max()
    }

    fn event(&self, event: &Event) {
        let (mut message, mut fields) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            // Writing to a string cannot fail.
            _ = if field.name() == "message" {
                write!(message, "{value:?}")
            } else {
                write!(fields, " {field}={value:?}")
            };
        });
        let (metadata, text) = (event.metadata(), safe_line(&(message + &fields)));
        layers().iter().filter(|layer| layer.wants(metadata)).for_each(|layer| layer.write(metadata, &text));
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
