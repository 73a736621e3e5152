//! The forms of PSH, a restricted shell that opens when its challenge is answered with a key.

use std::sync::{Arc, LazyLock};

use regex::{Regex, RegexBuilder};

/// The prompts and messages of one kind of locked shell.
#[derive(Clone)]
pub struct Lock {
    pub name: &'static str,
    /// Shared, like `ready`: sessions search their lines for it, and each clone of a regex has a cache of its own.
    pub locked: Arc<Regex>,
    /// The prompt for the key.
    pub unlocking: Regex,
    pub ready: Arc<Regex>,
    pub error: Regex,
    pub challenge: Regex,
    /// What is typed to make it ask for the key.
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub struct Step {
    pub send: String,
    pub expect: Regex,
}

fn regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).unicode(false).build().expect("valid")
}

static BUILT_IN: LazyLock<[Lock; 2]> = LazyLock::new(|| {
    let lock = |name, [locked, unlocking, ready, error, challenge]: [&str; 5]| Lock {
        name,
        locked: regex(locked).into(),
        unlocking: regex(unlocking),
        ready: regex(ready).into(),
        error: regex(error),
        challenge: regex(challenge),
        steps: vec![Step { send: "debug".into(), expect: regex(unlocking) }],
    };
    [
        lock(
            "psh",
            [
                r"System is LOCKED|^locked>\s*$|Command not supported in locked mode|Type 'debug' to unlock",
                r"Enter key to unlock|^key>\s*$|Password:\s*$",
                r"PSH_AUTH=1|built-in shell \(ash\)|Access Granted",
                r"Invalid key|Returning to locked mode|Access denied",
                r"PSH(-[0-9A-F]{4}){4}",
            ],
        ),
        lock(
            "psh_generic",
            [
                r"Protect Shell \(psh\)|Not Supported[ -~]*Try 'help'|davinci system commands",
                r"Password:\s*$",
                r"Enter (Debug|BASH) Mode|built-in shell \(ash\)|Bourne-Again Shell \(bash\)",
                // The devices' own spelling.
                r"Incorrect Password|input invaild len param|\d+ Times Left",
                r"[A-Za-z0-9+/=]{40,}",
            ],
        ),
    ]
});

static ATTEMPTS_LEFT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(\d+)\s+(times?|attempts?|tries|try)\s+(left|remain)"));

impl Lock {
    /// `psh`, with its `locked> ` prompt, and `psh_generic`, with a plain `#`.
    pub fn built_in() -> &'static [Self; 2] {
        &BUILT_IN
    }
}

/// The last count of attempts that `text` gives.
pub(super) fn attempts_left(text: &str) -> Option<u32> {
    ATTEMPTS_LEFT.captures_iter(text).last()?[1].parse().ok()
}
