//! `become`, on a device or on one of its links.

use boardhand_link::ElevationMethod::{self, Su, Sudo};

use super::field::{Field, Result};
use super::secret::secret;
use super::section::Section;
use super::yaml::Value;
use crate::Become;
use crate::values::{choose, flag};

const METHODS: [(&str, ElevationMethod); 2] = [("sudo", Sudo), ("su", Su)];
/// Linux allows no longer name.
const MAX_USER_BYTES: usize = 32;

/// Its secret is approved for `destination` only.
pub fn elevation(field: &Field, destination: &str) -> Result<Option<Become>> {
    let usual = || Become { is_enabled: true, method: Sudo, user: "root".into(), password: None };
    let section = |keys: &Section| {
        Ok(Become {
            method: keys.get("method").parse(|text| choose(text, &METHODS))?.unwrap_or_default(),
            user: keys.get("user").parse(user)?.unwrap_or(usual().user),
            password: secret(&keys.get("password"), destination)?,
            ..usual()
        })
    };
    let word = |text: &str| match (choose(text, &METHODS), flag(text)) {
        (Ok(method), _) => Ok(Become { method, ..usual() }),
        (_, Ok(is_enabled)) => Ok(Become { is_enabled, ..usual() }),
        _ => Err("must be sudo, su, true, false, or a section with `method`, `password` and `user`".into()),
    };
    match field.value() {
        Value::Map(_) => field.section(section).map(Some),
        _ => field.parse(word),
    }
}

/// It is typed into a command with no quotes.
fn user(text: &str) -> Result<String, String> {
    let name = text.trim();
    let is_plain = name.chars().all(|char| char.is_ascii_alphanumeric() || "._-".contains(char));
    let is_name = name.starts_with(|char: char| char.is_ascii_alphabetic() || char == '_');
    match is_plain && is_name && name.len() <= MAX_USER_BYTES {
        true => Ok(name.into()),
        false => Err(format!("must be a user's name, of up to {MAX_USER_BYTES} letters, digits, `.`, `_` and `-`")),
    }
}
