//! Choosing among the profiles that share a prompt.

use std::sync::Arc;

use boardhand_profile::{Profile, Stage};
use boardhand_session::Failure;

use super::{prepare_prompt, query::query};
use crate::{conversation::Conversation, debug};

/// Finds the profile of the prompt that has just been learned, if anything shows it.
pub(crate) async fn recognise_profile(c: &mut Conversation) -> Result<(), Failure> {
    c.refresh();
    let (session, prompt) = (c.session().clone(), c.known_prompt().unwrap_or_default().to_owned());
    let (profiles, all) = (session.profiles(), session.profiles().all());
    if let Some(proven) = c.snapshot().profile.clone().filter(|_| profiles.is_proven()) {
        // Products give a firmware's shell a prompt of their own.
        let may_be_renamed = all.chosen().is_some() || (proven.stage == Stage::Firmware && proven.language.is_none());
        if may_be_renamed && !profiles.has_prompted() && !proven.is_promptless() && !prompt.is_empty() {
            debug!("{prompt:?} is taken for a prompt of `{}`", proven.name);
            profiles.prove(Arc::new(proven.with_prompt(&format!("^{}$", regex::escape(&prompt)))));
        }
        return Ok(());
    }
    // On other links, and under a shell, a REPL is no board's firmware.
    let is_board = session.endpoint().was_running() && !c.is_nested() && c.settings().has_echo;
    let question = |profile: &Arc<Profile>| profile.question.clone().filter(|_| is_board && profile.is_prompt(&prompt));
    if let Some(question) = all.iter().find_map(question) {
        prepare_prompt(c, &question).await?;
        // The session reads the answer, as it does any sign.
        query(c, &question).await?;
    }
    Ok(())
}
