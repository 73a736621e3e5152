//! Becoming another user on the far side, with sudo or su.
//!
//! This holds what a console and the channels beside it share: whom to become, the command for it, and the password.

mod channels;

use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::shell_word;

/// Neither sudo nor su is sure to put root's programs, such as `reboot`, on the `PATH`.
const ADD_SBIN: &str = "case :$PATH: in *:/sbin:*);;*)PATH=$PATH:/usr/sbin:/sbin;esac";
/// Prints what [`Identity::parse`] reads. It has each value twice, since a line may damage one.
const ASK_IDENTITY: &str = r#"_bid=$(id -u):$(id -un):${SSH_CONNECTION:+s};echo "@id=$_bid=$_bid=""#;

const REFUSED: &str =
    "it has refused the password, which is not sent again until it is changed or the session is closed";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ElevationMethod {
    #[default]
    Sudo,
    Su,
}

impl ElevationMethod {
    pub fn program(self) -> &'static str {
        match self {
            Self::Sudo => "sudo",
            Self::Su => "su",
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct ElevationSettings {
    pub method: ElevationMethod,
    /// Whom to become. It is a plain name, which needs no quotes.
    pub user: String,
    /// The password, or why there is none.
    pub password: Result<String, String>,
    /// Whose password it is, if it is the login's.
    pub login: Option<String>,
}

/// The settings, and whether their password has been refused.
pub struct Elevation {
    pub settings: ElevationSettings,
    is_refused: AtomicBool,
}

/// Who runs a shell.
#[derive(Debug, PartialEq)]
pub struct Identity {
    pub uid: u32,
    /// Empty if the id has no name.
    pub name: String,
    pub is_over_ssh: bool,
}

impl Identity {
    pub fn parse(line: &str) -> Option<Self> {
        let (answer, again) = line.rsplit_once("@id=")?.1.trim_end().strip_suffix('=')?.split_once('=')?;
        let [uid, name, ssh] = Vec::from_iter(answer.split(':'))[..] else { return None };
        Some(Self { uid: uid.parse().ok().filter(|_| answer == again)?, name: name.into(), is_over_ssh: ssh == "s" })
    }
}

impl Elevation {
    /// Prints a shell's [`Identity`], and completes its `PATH`.
    pub fn question(&self) -> String {
        format!("{ADD_SBIN};{ASK_IDENTITY}")
    }

    pub fn is_reached(&self, Identity { uid, name, .. }: &Identity) -> bool {
        if self.settings.user == "root" { *uid == 0 } else { *name == self.settings.user }
    }

    /// The password for the sudo or su that `caller` runs, or why none may be sent.
    pub fn password(&self, caller: &Identity) -> Result<&str, String> {
        let ElevationSettings { password, login, .. } = &self.settings;
        match login {
            _ if self.is_refused() => Err(REFUSED.into()),
            Some(login) if *login != caller.name => Err(format!(
                "the password is `{login}`'s, and this shell is `{:.40}`'s, which a raw `exit` leaves",
                caller.name
            )),
            // The rest would be typed at whatever reads next.
            _ if password.as_ref().is_ok_and(|it| it.contains(char::is_control)) => {
                Err("the configured password holds a line break or another control character".into())
            }
            _ => password.as_deref().map_err(String::clone),
        }
    }

    pub fn is_refused(&self) -> bool {
        self.is_refused.load(Relaxed)
    }

    pub fn note_refused(&self) {
        self.is_refused.store(true, Relaxed);
    }

    /// Whether what was `said` after the password, with no success, is a refusal of it. sudo asks again after a wrong
    /// one, and otherwise has another reason. su tells none that can be relied on.
    pub fn is_refusal(&self, said: &str) -> bool {
        let said = said.to_ascii_lowercase();
        self.settings.method == ElevationMethod::Su
            || said.contains(" password:")
            || said.contains("incorrect password")
    }

    /// The command that runs `script` as the user, or else a shell. sudo asks with `tag` in its prompt, and with no tag
    /// it does not ask: even a question that is cancelled may count as a failed attempt.
    pub fn command(&self, tag: Option<&str>, script: Option<&str>) -> String {
        let (user, script) = (&self.settings.user, script.map(|script| format!("sh -c {}", shell_word(script))));
        // The quote keeps the command's echo from looking like the prompt.
        let asking = tag.map_or("-n".into(), |tag| format!("-p {tag}' password: '"));
        match (self.settings.method, script) {
            (ElevationMethod::Sudo, None) => format!("sudo {asking} -u {user} -H -s"),
            (ElevationMethod::Sudo, Some(script)) => format!("sudo {asking} -u {user} -H -S {script}"),
            // su's prompt cannot be chosen, and must be in English to be recognised.
            (ElevationMethod::Su, None) => format!("LANGUAGE=C su {user}"),
            (ElevationMethod::Su, Some(script)) => format!("LANGUAGE=C su {user} -c {}", shell_word(&script)),
        }
    }

    /// Whether `line` is the password prompt of the [`command`](Self::command) that was given `tag`.
    pub fn is_own_prompt(&self, tag: &str, line: &str) -> bool {
        let line = line.trim().to_ascii_lowercase();
        match self.settings.method {
            ElevationMethod::Sudo => line.contains(&format!("{tag} password:")),
            ElevationMethod::Su => {
                let user = self.settings.user.to_ascii_lowercase();
                ["password:".into(), format!("{user}'s password:"), format!("password for {user}:")].contains(&line)
            }
        }
    }
}

/// A session's elevation, which follows its config.
#[derive(Clone, Default)]
pub struct SharedElevation(Arc<Mutex<Option<Arc<Elevation>>>>);

impl SharedElevation {
    /// While the settings stay the same, a refusal is remembered.
    pub fn update(&self, settings: Option<ElevationSettings>) -> Option<Arc<Elevation>> {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if current.as_ref().map(|current| &current.settings) != settings.as_ref() {
            *current = settings.map(|settings| Arc::new(Elevation { settings, is_refused: AtomicBool::new(false) }));
        }
        current.clone()
    }

    fn current(&self) -> Option<Arc<Elevation>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_single_fault_makes_root_of_a_user() {
        let whole = "@id=10:pi:=10:pi:=";
        assert_eq!(Identity::parse(whole), Some(Identity { uid: 10, name: "pi".into(), is_over_ssh: false }));
        for at in 0..whole.len() {
            let flips = (0..7).map(|bit| char::from(whole.as_bytes()[at] ^ 1 << bit).to_string());
            for fault in flips.chain([String::new()]) {
                assert_eq!(Identity::parse(&[&whole[..at], &fault, &whole[at + 1..]].concat()), None);
            }
        }
        assert_eq!([ASK_IDENTITY, "@id=::=::="].map(Identity::parse), [None, None]);
    }
}
