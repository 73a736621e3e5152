//! Seating a person at a session. A seat is a stream in both directions, and so is no [`Request`](crate::Request).

use boardhand_session::{Attachment, View};

use crate::{Caller, Error, Lab, ops::Need};

impl Lab {
    /// Finds or opens `session` as any request does. The view starts with its last `history_bytes`.
    pub async fn seat(
        &self,
        caller: &Caller,
        session: Option<&str>,
        history_bytes: u64,
    ) -> Result<(Attachment, View), Error> {
        let entry = self.visit(caller).session(session, Need::Link).await?;
        let view = View::new(entry.session(), history_bytes, self.secrets.clone());
        Ok((Attachment::new(entry.session(), &view), view))
    }
}
