//! Attaching a person to a session. That is a stream in both directions, and so is no operation.

use boardhand_api::Error;
use boardhand_session::{Attachment, View};

use crate::{
    caller::Caller,
    context::Context,
    lab::Lab,
    sessions::{self, Need},
};

/// Finds or opens `session` as any operation does. The view starts with its last `history_bytes`.
pub async fn attach(
    lab: &Lab,
    caller: &Caller,
    session: Option<&str>,
    history_bytes: u64,
) -> Result<(Attachment, View), Error> {
    let entry = sessions::find_even_halted(&mut Context::new(lab, caller), session, Need::Link).await?;
    let view = View::new(entry.session(), history_bytes, lab.secrets.clone());
    Ok((Attachment::new(entry.session(), &view), view))
}
