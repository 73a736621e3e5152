//! What a front needs that serves many callers, and people who look on.

use boardhand_session::Alert;

use crate::Lab;

impl Lab {
    /// At most so many of the alerts that are kept, the gravest and latest, in order of time; and how
    /// many more there are. Nobody is held to have been told, so repeats go on folding for the agent.
    pub fn latest_alerts(&self, most: usize) -> (Vec<Alert>, usize) {
        let (mut alerts, left) = self.feed.peek(most);
        let secrets = self.secrets();
        alerts.iter_mut().flat_map(Alert::texts).for_each(|text| secrets.mask_excerpt(text));
        (alerts, left)
    }

    /// Drops what is kept for the callers whose names start with `prefix`, who will not come back.
    pub fn forget_callers(&self, prefix: &str) {
        self.registry.entries().iter().for_each(|entry| entry.forget_readers(prefix));
        self.feed.forget_callers(prefix);
        self.slots.forget_callers(prefix);
    }
}
