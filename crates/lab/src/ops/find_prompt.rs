//! Finding out where a console waits, without moving the board on.

use std::time::Duration;

use async_trait::async_trait;
use boardhand_api::{Error, Reply, Status};
use boardhand_session::Outcome;
use serde::Serialize;
use tokio::time::Instant;

use crate::{
    context::Context,
    jobs,
    operation::Operation,
    registry::Entry,
    sessions::{self, Need},
};

const SEARCH: Duration = Duration::from_secs(8);

/// It is an error if no prompt is found.
#[derive(Serialize)]
pub struct FindPrompt {
    pub session: Option<String>,
}

#[async_trait]
impl Operation for FindPrompt {
    const NAME: &'static str = "find_prompt";
    type Output = ();

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<()>, Error> {
        let entry = sessions::find(cx, self.session.as_deref(), Need::Link).await?;
        match probe(cx, &entry).await? {
            Some(Outcome::Failed(failure)) => Err(failure.into()),
            _ => Ok(Reply::of(Status::Done)),
        }
    }
}

/// Makes the console show its prompt, after which the session's state says what is there.
pub async fn probe(cx: &Context<'_>, entry: &Entry) -> Result<Option<Outcome>, Error> {
    let (job, _cancel) = jobs::start(cx, entry, None, Instant::now() + SEARCH, |job| entry.console.locate(job)).await?;
    job.ended().await;
    Ok(job.progress().outcome)
}
