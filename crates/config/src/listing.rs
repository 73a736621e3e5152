//! The settings as `boardhand config` shows them. Reading a key adds it to the listing.

use serde::Serialize;

pub(crate) const HIDDEN: &str = "***";

#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    /// Such as `devices.cam.serial.port` or `allow.hosts[0]`.
    pub key: String,
    /// As it was written, but a path is absolute and a secret is hidden.
    pub value: String,
    pub source: Source,
    /// The variable that it comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    /// `false` while it waits for trust or a restart.
    pub in_force: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    File,
    Variable,
    Default,
}

impl Setting {
    pub(crate) fn new(key: &str, value: &str, source: Source) -> Self {
        let name = key.rsplit('.').next().unwrap_or(key).to_ascii_lowercase();
        let is_secret = ["password", "passphrase", "secret", "token"].iter().any(|word| name.ends_with(word));
        let value = if is_secret { HIDDEN.into() } else { without_login(value) };
        Self { key: key.into(), value, source, variable: None, in_force: true }
    }
}

/// Marks `key`, and all that is under it, as not in force. `settings` are in the order of their keys.
pub(crate) fn withhold(settings: &mut [Setting], key: &str) {
    let first = settings.partition_point(|setting| setting.key.as_str() < key);
    for setting in settings[first..].iter_mut().take_while(|setting| setting.key.starts_with(key)) {
        let is_under = setting.key[key.len()..].chars().next().is_none_or(|next| ".[".contains(next));
        setting.in_force &= !is_under || setting.source == Source::Default;
    }
}

/// Hides all from the colon of `user:password@host` to the last `@`, since a password can hold any character.
fn without_login(text: &str) -> String {
    // A scheme further on is that of another jump host, or part of the password.
    let start = text.find(':').filter(|&at| text[at..].starts_with("://")).map_or(0, |at| at + 3);
    match (text[start..].find(':').map(|colon| start + colon), text.rfind('@')) {
        (Some(colon), Some(at)) if colon < at => format!("{}:{HIDDEN}{}", &text[..colon], &text[at..]),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_hidden_wherever_a_scheme_stands() {
        for (written, shown) in [
            ("ssh://me:hunter2@a:22", "ssh://me:***@a:22"),
            ("me:hunter2@a,ssh://b", "me:***@a,ssh://b"),
            ("me:hunter://2@a", "me:***@a"),
            ("ssh://me@a:22", "ssh://me@a:22"),
        ] {
            assert_eq!(without_login(written), shown);
        }
    }
}
