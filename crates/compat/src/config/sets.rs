//! The sets of tools that can be served: ours, and those of the servers that boardhand replaces.

use std::str::FromStr;

use boardhand_config::extension::choose;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SetName {
    #[default]
    Native,
    Toolkit,
    PtyServer,
    Hardware,
    Terminal,
}

impl FromStr for SetName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = [
            ("native", Self::Native),
            ("toolkit", Self::Toolkit),
            ("pty-server", Self::PtyServer),
            ("hardware", Self::Hardware),
            ("terminal", Self::Terminal),
        ];
        choose(text, &names)
    }
}
