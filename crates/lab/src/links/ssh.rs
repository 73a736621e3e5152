//! The way to an SSH server: what the caller or the config names, filled in from `~/.ssh/config`.

use std::sync::Arc;

use boardhand_api::{Code, Error};
use boardhand_config::{Authority, Board, MAX_JUMPS, Secret, SshLink, SshLogin, SshUrl};
use boardhand_link::{HostKeys, Size, SshHost, SshProxy, SshSettings};

use super::guard::forbidden;
use crate::lab::Lab;

pub(super) struct Route<'a> {
    pub(super) lab: &'a Lab,
    pub(super) authority: Authority,
    pub(super) board: Option<&'a Board>,
    pub(super) size: Size,
}

impl Route<'_> {
    /// `jump` lists the hosts on the way, the nearest first.
    pub(super) fn to(&self, login: &SshLogin, jump: &[SshLogin]) -> Result<SshSettings, Error> {
        self.hop(login, jump, self.board.is_some_and(|board| board.trusted), 0)
    }

    /// The same with no host yet. Whoever finds one judges it.
    pub(super) fn to_found(&self, link: &SshLink) -> Result<SshSettings, Error> {
        let settings = self.settings(&link.login, &link.jump, self.board.is_some_and(|board| board.trusted), 0)?;
        Ok(SshSettings { address_guard: None, ..settings })
    }

    fn hop(&self, login: &SshLogin, jump: &[SshLogin], is_trusted: bool, depth: usize) -> Result<SshSettings, Error> {
        let settings = self.settings(login, jump, is_trusted, depth)?;
        if settings.jump.is_some() {
            self.authority.network().behind_jump(&settings.host, settings.use_own_keys)?;
        }
        Ok(settings)
    }

    fn settings(
        &self,
        login: &SshLogin,
        jump: &[SshLogin],
        is_trusted: bool,
        depth: usize,
    ) -> Result<SshSettings, Error> {
        let (name, authority) = (&login.host, &self.authority);
        let in_config = |why: String| Error::new(Code::InvalidConfig, why).with_hint("Correct ~/.ssh/config.");
        if depth > MAX_JUMPS {
            return Err(in_config(format!("more than {MAX_JUMPS} jump hosts lead to {name}; is it its own?")));
        }
        let home = self.lab.environment.home.as_deref();
        let found = home.map(|home| SshHost::look_up(home, name, login.username.as_deref())).transpose();
        let found = found.map_err(|error| in_config(error.to_string()))?.unwrap_or_default();
        let host = found.host_name.clone().unwrap_or(name.clone());
        let port = login.port.or(found.port).unwrap_or(22);
        let user = login.username.clone().or(found.user.clone()).unwrap_or("root".into());
        // That file also names servers that are no boards, so being in it is not enough.
        let use_own_keys = authority.network().own_keys(name, is_trusted) || authority.network().own_keys(&host, false);

        let jump = match (jump.split_last(), &found.proxy) {
            (Some((last, before)), _) => Some(self.hop(last, before, is_trusted, depth + 1)?),
            (None, Some(SshProxy::Jump(text))) => {
                let urls = SshUrl::parse_jumps(text).map_err(|why| in_config(format!("{name}'s ProxyJump: {why}")))?;
                let mut jump: Vec<SshLogin> = urls.into_iter().map(Into::into).collect();
                // Whoever stands behind a host stands behind the way that they wrote down for it.
                jump.pop().map(|last| self.hop(&last, &jump, use_own_keys, depth + 1)).transpose()?
            }
            (None, Some(SshProxy::Command)) => {
                let message = format!("~/.ssh/config reaches {name} by a ProxyCommand, which boardhand does not run");
                return Err(Error::new(Code::Unsupported, message)
                    .with_hint("Use ProxyJump there, or name the jump host: ssh://host?jump=user@bastion."));
            }
            (None, _) => None,
        };
        let (authority, board, names) = (authority.clone(), self.board.cloned(), [name.clone(), host.clone()]);
        let guard = move |address| {
            let is_configured = is_trusted || board.as_ref().is_some_and(|board| board.trusts_address(address));
            let [by_name, by_host] =
                names.each_ref().map(|name| authority.network().address(name, address, is_configured));
            by_host.or(by_name).map_err(forbidden)
        };
        let password = login.password.as_ref().map(Secret::reveal).transpose()?;
        password.iter().for_each(|password| self.lab.add_secret(password));
        let (own_key_files, agent_socket) =
            home.map(|home| found.identities(home, &host, port, &user)).unwrap_or_default();
        Ok(SshSettings {
            host,
            port,
            user,
            password,
            key: login.private_key.clone(),
            passphrase: login.passphrase.as_ref().map(Secret::reveal).transpose()?,
            use_own_keys,
            own_key_files,
            agent_socket,
            host_keys: HostKeys::at(self.lab.environment.known_hosts()),
            accept_changed_host_key: login.accept_changed_host_key,
            size: self.size,
            address_guard: Some(Arc::new(guard)),
            jump: jump.map(Arc::new),
        })
    }
}
