//! The key `become`.

use boardhand_link::{ElevationMethod, ElevationSettings};

use crate::{Board, LinkKind, Secret};

/// Whose shell a link's commands run in, and how that is reached from the login's.
#[derive(Clone, Debug)]
pub struct Become {
    /// `false` keeps the device's setting from one of its links.
    pub is_enabled: bool,
    pub method: ElevationMethod,
    pub user: String,
    pub password: Option<Secret>,
}

impl Board {
    /// What `become` means on `link`, with its secret as it is now.
    pub fn elevation(&self, link: LinkKind) -> Option<ElevationSettings> {
        let console = self.console(link).filter(|_| link != LinkKind::Rtt)?;
        let wanted = console.elevation.as_ref().or(self.elevation.as_ref()).filter(|it| it.is_enabled)?;
        // Only this link's own, since a secret is approved for one destination.
        let ssh = self.ssh.as_ref().filter(|_| link == LinkKind::Ssh).map(|ssh| &ssh.login);
        let ssh = ssh.and_then(|login| Some((login.password.as_ref()?, login.username.clone())));
        let login = ssh.or(console.login_password.as_ref().map(|password| (password, console.login_username.clone())));
        let own = wanted.password.as_ref().map(|password| (password, None));
        let (password, login) = own.or(login.filter(|_| wanted.method == ElevationMethod::Sudo)).unzip();
        let password = match password {
            Some(password) => password.reveal().map_err(|error| format!("{error}. {}", error.hint())),
            None => Err("no `become.password` is configured".into()),
        };
        Some(ElevationSettings { method: wanted.method, user: wanted.user.clone(), password, login: login.flatten() })
    }
}
