//! The settings as a person is shown them. A key gets here by being read, so none needs listing.

use serde::Serialize;

use crate::{Config, KeyProvider, Local};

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

/// Hides all from the colon of `user:password@host` to the last `@`, since a password can hold any sign.
fn without_login(text: &str) -> String {
    // A scheme further on is that of another jump host, or part of the password.
    let start = text.find(':').filter(|&at| text[at..].starts_with("://")).map_or(0, |at| at + 3);
    match (text[start..].find(':').map(|colon| start + colon), text.rfind('@')) {
        (Some(colon), Some(at)) if colon < at => format!("{}:{HIDDEN}{}", &text[..colon], &text[at..]),
        _ => text.into(),
    }
}

/// What most often matters of all that the file leaves unsaid.
pub(crate) fn defaults(config: &Config) -> Vec<Setting> {
    let mut all = Vec::new();
    let mut add = |key: &str, value: String| all.push(Setting::new(key, &value, Source::Default));
    config.default.iter().for_each(|name| add("default", name.clone()));
    add("logBytes", config.log_bytes.to_string());
    if config.allow.local == Local::Nothing {
        add("allow.local", false.to_string());
    }
    for board in &config.boards {
        let mut add = |key: &str, value: String| add(&format!("devices.{}.{key}", board.name), value);
        if let Some(serial) = board.serial.as_ref().map(|link| &link.settings) {
            serial.known_baud().into_iter().for_each(|baud| add("serial.baudRate", baud.to_string()));
            add("serial.dataBits", serial.data_bits.to_string());
            add("serial.stopBits", serial.stop_bits.to_string());
            add("serial.parity", format!("{:?}", serial.parity).to_lowercase());
            add("serial.flowControl", format!("{:?}", serial.flow_control).to_lowercase());
        }
        board.telnet.iter().for_each(|telnet| add("telnet.port", telnet.address.port.to_string()));
        for (link, console) in board.links().filter_map(|link| Some((link, board.console(link)?))) {
            add(&format!("{link}.encoding"), console.encoding.name().to_lowercase());
            if let KeyProvider::File { challenge, key, .. } = &console.key_provider {
                add(&format!("{link}.keyProvider.challengeFilePath"), challenge.display().to_string());
                add(&format!("{link}.keyProvider.keyFilePath"), key.display().to_string());
            }
        }
    }
    all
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
