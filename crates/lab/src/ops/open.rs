//! Opening a session.

use async_trait::async_trait;
use boardhand_api::{Error, Reply, Status};

pub use crate::registry::{KernelLines, LineEndingName, Open};
use crate::{
    context::Context,
    links,
    operation::Operation,
    sessions::{self, ResolvedSettings},
};

#[async_trait]
impl Operation for Open {
    const NAME: &'static str = "open";
    type Output = ();

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        sessions::check_open(cx, self)
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<()>, Error> {
        let (mut entry, mut is_new) = sessions::connect(cx, &self, false).await?;
        // The first to ask for a console gets the settings asked for, though it was captured before.
        if entry.origin.is_only_watched() {
            ResolvedSettings::new(&links::origin(cx, entry.origin.target.clone(), &self), &cx.config)?;
            let Open { encoding, kernel_lines, cols, rows, .. } = &self;
            if encoding.is_none() && kernel_lines.is_none() && cols.or(*rows).is_none() {
                is_new = entry.origin.first_request.set(self).is_ok();
            } else if entry.running_job().is_none() {
                entry.session().close().await;
                (entry, is_new) = sessions::connect(cx, &self, false).await?;
            }
        }
        let place = entry.session().endpoint().describe();
        let note = if is_new && entry.session().endpoint().listener().is_some() {
            format!("Listening on {place}.")
        } else if let Some(process) = entry.session().host_process() {
            format!("Capturing {place} through process {process}, which has the port and keeps its settings.")
        } else if is_new {
            format!("Capturing {place}.")
        } else {
            format!("{place} was already open, and keeps its settings.")
        };
        Ok(Reply::of(Status::Done).note(note).with_notes(entry.session().endpoint().limitation()))
    }
}
