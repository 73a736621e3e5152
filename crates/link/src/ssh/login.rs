//! Offers credentials in turn: none, the given key, the user's own keys, the password.

use std::{ops::ControlFlow, path::Path, sync::Arc};

use russh::{
    MethodKind, MethodSet,
    client::{AuthResult, KeyboardInteractiveAuthResponse as Dialogue},
    keys::{Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg, agent::AgentIdentity},
};
use tracing::debug;

use super::{SshSettings, connection::Connection, keys};
use crate::{LinkError, OrLog};

/// Why the offers stop before all are made.
enum Stop {
    Accepted,
    Disconnected,
}

type Step = ControlFlow<Stop>;

pub struct Login<'a> {
    settings: &'a SshSettings,
    key: Option<&'a Arc<PrivateKey>>,
    /// What the server would take next.
    offered: MethodSet,
    /// The credentials offered so far, in words.
    tried: Vec<String>,
    skip_keys: bool,
    password_sent: bool,
}

impl<'a> Login<'a> {
    pub fn new(settings: &'a SshSettings, key: Option<&'a Arc<PrivateKey>>) -> Self {
        let (offered, tried) = (MethodSet::empty(), Vec::new());
        Self { settings, key, offered, tried, skip_keys: false, password_sent: false }
    }

    /// Returns `Break` once logged in. Returns `Continue`, once at most, if a fresh connection is needed: a server
    /// hangs up after an unknown number of tries, and keys can use them all up.
    pub async fn attempt(&mut self, on: &mut Connection) -> Result<ControlFlow<()>, LinkError> {
        let loss = match self.offer_all(on).await {
            ControlFlow::Break(Stop::Accepted) => return Ok(ControlFlow::Break(())),
            ControlFlow::Continue(()) => return Err(self.refused("")),
            ControlFlow::Break(Stop::Disconnected) => on.loss(),
        };
        debug!("the login was cut off: {loss}");
        let password_is_left = self.settings.password.is_some() && !self.password_sent;
        if password_is_left && !self.tried.is_empty() && !self.skip_keys {
            debug!("the keys have used up the tries ({loss}); connecting again to offer only the password");
            self.skip_keys = true;
            Ok(ControlFlow::Continue(()))
        } else if self.password_sent || self.tried.len() > 1 || on.was_dismissed() {
            Err(self.refused(&format!("; then {loss}")))
        } else {
            let server = self.settings.server();
            Err(LinkError::Unreachable(format!("cannot log in to {server}: {loss}")))
        }
    }

    /// Whether what got it in may have been one of the user's own keys, which open other machines too.
    pub fn may_have_used_own_key(&self) -> bool {
        self.settings.use_own_keys && !self.password_sent && self.tried.len() > usize::from(self.key.is_some())
    }

    async fn offer_all(&mut self, on: &mut Connection) -> Step {
        let settings = self.settings;
        debug!("logging in to {} as {}, first with no credential", settings.server(), settings.user);
        // Lets in an account with a blank password, and otherwise tells the methods.
        self.note(on.handle.authenticate_none(&settings.user).await)?;
        if !self.skip_keys && self.takes(MethodKind::PublicKey) {
            self.offer_keys(on).await?;
        }
        // By one method only: both check the same password, and failures can lock an account.
        match &settings.password {
            Some(password) if self.takes(MethodKind::Password) => {
                self.offer("the password".into());
                self.password_sent = true;
                self.note(on.handle.authenticate_password(&settings.user, password).await)
            }
            Some(password) if self.takes(MethodKind::KeyboardInteractive) => self.answer_prompts(on, password).await,
            Some(_) => {
                debug!("the password is not offered, because the server takes none");
                ControlFlow::Continue(())
            }
            None => {
                debug!("there is no password to offer");
                ControlFlow::Continue(())
            }
        }
    }

    async fn offer_keys(&mut self, on: &mut Connection) -> Step {
        if let (Some(path), Some(key)) = (&self.settings.key, self.key) {
            self.offer_key(on, path, key.clone()).await?;
        }
        if !self.settings.use_own_keys {
            return ControlFlow::Continue(());
        }
        // A key is often both in the agent and in a file, and each offer costs a try.
        let mut seen = Vec::from_iter(self.key.map(|key| key.public_key().key_data().clone()));
        for path in &self.settings.own_key_files {
            if let Some(key) = keys::load(path.clone(), None).await.or_log("use a key that the SSH config names") {
                seen.push(key.public_key().key_data().clone());
                self.offer_key(on, path, key).await?;
            }
        }
        if let Some(mut agent) = keys::agent(self.settings.agent_socket.as_deref()).await {
            if let Some(binding) = on.handle.agent_session_binding() {
                // Lets the agent enforce a key's limits on destinations. Older agents decline.
                agent.bind_session(binding, false).await.or_log("bind the SSH agent to this connection");
            }
            for identity in agent.request_identities().await.or_log("list the SSH agent's keys").unwrap_or_default() {
                if let AgentIdentity::PublicKey { key, .. } = &identity {
                    if seen.contains(key.key_data()) {
                        continue;
                    }
                    seen.push(key.key_data().clone());
                }
                self.offer_from_agent(on, &mut agent, identity).await?;
            }
        }
        for (path, key) in keys::unencrypted_own().await {
            if !seen.contains(key.public_key().key_data()) {
                self.offer_key(on, &path, key).await?;
            }
        }
        ControlFlow::Continue(())
    }

    async fn offer_key(&mut self, on: &mut Connection, path: &Path, key: Arc<PrivateKey>) -> Step {
        if !self.takes(MethodKind::PublicKey) {
            return ControlFlow::Continue(());
        }
        self.offer(format!("the key {}", path.display()));
        let hash = rsa_hash(on, key.algorithm()).await;
        let key = PrivateKeyWithHashAlg::new(key, hash);
        self.note(on.handle.authenticate_publickey(&self.settings.user, key).await)
    }

    async fn offer_from_agent(
        &mut self,
        on: &mut Connection,
        agent: &mut keys::Agent,
        identity: AgentIdentity,
    ) -> Step {
        if !self.takes(MethodKind::PublicKey) {
            return ControlFlow::Continue(());
        }
        self.offer(format!("the agent's key {:?}", identity.comment()));
        let user = &self.settings.user;
        let hash = rsa_hash(on, identity.public_key().algorithm()).await;
        let answer = match identity {
            AgentIdentity::PublicKey { key, .. } => on.handle.authenticate_publickey_with(user, key, hash, agent).await,
            AgentIdentity::Certificate { certificate, .. } => {
                on.handle.authenticate_certificate_with(user, certificate, hash, agent).await
            }
        };
        match answer {
            // The agent would not sign, which leaves the other credentials.
            Err(russh::AgentAuthError::Key(error)) => {
                debug!("the agent would not sign with it: {error}");
                ControlFlow::Continue(())
            }
            answer => self.note(answer),
        }
    }

    async fn answer_prompts(&mut self, on: &mut Connection, password: &str) -> Step {
        self.offer("the password by keyboard-interactive".into());
        let user = &self.settings.user;
        let mut said = on.handle.authenticate_keyboard_interactive_start(user, None).await;
        loop {
            let prompts = match said {
                Ok(Dialogue::InfoRequest { prompts, .. }) => prompts,
                Ok(Dialogue::Success) => return accepted(),
                Ok(Dialogue::Failure { .. }) => {
                    debug!("the server has refused it");
                    return ControlFlow::Continue(());
                }
                Err(_) => return ControlFlow::Break(Stop::Disconnected),
            };
            let answers = match &prompts[..] {
                [] => Vec::new(),
                [prompt] if !prompt.echo && !self.password_sent => {
                    self.password_sent = true;
                    vec![password.to_owned()]
                }
                [first, ..] => {
                    let question: String = first.prompt.chars().take(100).collect();
                    debug!("the server asks {question:?}, to which there is no answer");
                    self.tried.push(format!("but had no answer to {question:?}"));
                    return ControlFlow::Continue(());
                }
            };
            said = on.handle.authenticate_keyboard_interactive_respond(answers).await;
        }
    }

    fn offer(&mut self, credential: String) {
        debug!("offering {credential}");
        self.tried.push(credential);
    }

    fn takes(&self, method: MethodKind) -> bool {
        self.offered.contains(&method)
    }

    fn note<E>(&mut self, answer: Result<AuthResult, E>) -> Step {
        match answer {
            Ok(AuthResult::Success) => accepted(),
            // russh reports a lost connection as a refusal that leaves no method.
            Ok(AuthResult::Failure { remaining_methods, .. }) if !remaining_methods.is_empty() => {
                self.offered = remaining_methods;
                debug!("the server has refused it, and offers {}", self.offered_methods());
                ControlFlow::Continue(())
            }
            _ => ControlFlow::Break(Stop::Disconnected),
        }
    }

    fn offered_methods(&self) -> String {
        match &self.offered[..] {
            [] => "no method".into(),
            offered => offered.iter().map(String::from).collect::<Vec<_>>().join(", "),
        }
    }

    fn refused(&self, epilogue: &str) -> LinkError {
        let (server, user) = (self.settings.server(), &self.settings.user);
        let tried = match &self.tried[..] {
            [] => "had no credential of a kind that it takes".into(),
            tried => format!("tried {}", tried.join(", ")),
        };
        let offered = self.offered_methods();
        LinkError::LoginRefused(format!(
            "{server} refused the login of {user}: {tried}; the server offers {offered}{epilogue}"
        ))
    }
}

fn accepted() -> Step {
    debug!("the server has accepted it");
    ControlFlow::Break(Stop::Accepted)
}

/// The best hash that the server names for RSA signatures. One that names none knows only SHA-1.
async fn rsa_hash(on: &Connection, algorithm: Algorithm) -> Option<HashAlg> {
    if !algorithm.is_rsa() {
        return None;
    }
    on.handle.best_supported_rsa_hash().await.ok().flatten().flatten()
}
