//! The host keys that a board has printed on its console.

use russh::keys::{HashAlg, PublicKey, parse_public_key_base64};
use sha1::{Digest, Sha1};

#[derive(Clone, Debug, Default)]
pub struct ShownKeys {
    whole: Vec<PublicKey>,
    sha256: Vec<String>,
    /// dropbear printed these before 2022.82.
    sha1: Vec<[u8; 20]>,
}

impl ShownKeys {
    /// Takes every public key and fingerprint in `text`, as OpenSSH's and dropbear's programs print them.
    pub fn find(text: &str) -> Self {
        let words = || text.split(|char: char| char.is_whitespace() || "()".contains(char));
        Self {
            whole: words().filter_map(|word| parse_public_key_base64(word).ok()).collect(),
            sha256: words().filter(|word| word.starts_with("SHA256:")).map(Into::into).collect(),
            sha1: words().filter_map(|word| hex::decode(word.replace(':', "")).ok()?.try_into().ok()).collect(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.sha256.is_empty() && self.sha1.is_empty()
    }

    pub(super) fn whole(&self) -> &[PublicKey] {
        &self.whole
    }

    pub(super) fn contains(&self, key: &PublicKey) -> bool {
        self.whole.iter().any(|shown| shown.key_data() == key.key_data())
            || self.sha256.contains(&key.fingerprint(HashAlg::Sha256).to_string())
            || key.to_bytes().is_ok_and(|bytes| self.sha1.contains(&Sha1::digest(bytes).into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIBsDFuWifupU7TLBW84of0uM7q1xaCAOE1bCbDhpHdxz";

    #[test]
    fn a_key_is_known_by_each_form_and_no_other_key_is() {
        let [key, other] = [KEY, &KEY.replace("Hdxz", "Hdxy")].map(|text| parse_public_key_base64(text).unwrap());
        for text in [
            &format!("ssh-ed25519 {KEY} root@board"),
            "(ssh-ed25519 fingerprint SHA256:6znMuC61T6O1D19JsXz0x4giEb50If21K4HBUzScZBE)",
            "(ssh-ed25519 fingerprint sha1!! 8f:23:77:26:84:51:b5:1f:30:b1:25:3b:0e:86:4b:48:10:4b:fb:6d)",
        ] {
            let shown = ShownKeys::find(text);
            assert!(shown.contains(&key) && !shown.contains(&other), "{text}");
        }
        assert!(ShownKeys::find("inet6 fe80::1/64\nup 1.5 0.2\nAAAA").is_empty());
    }
}
