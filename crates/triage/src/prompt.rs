//! What an unfinished line is asking for.

use std::sync::{Arc, LazyLock};

use boardhand_profile::{Profile, ProfileDialect, Profiles};
use regex::{Regex, RegexSet};

use crate::text::ascii;

/// A longer line is output that has not ended yet.
const MAX_PROMPT: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prompt {
    /// A bootloader that any input may stop.
    Countdown,
    Bootloader,
    /// "Please press Enter to activate this console."
    Activate,
    Login,
    /// Any line typed here uses up an attempt.
    Password,
    /// A restricted shell that opens with a key.
    Locked,
    /// It looks like a shell's, which only an answer can prove.
    Shell,
    /// A vendor's CLI with a known way to the shell.
    VendorCli,
    /// A REPL, a debugger or a microcontroller's shell.
    Application,
    /// A shell that waits for a closing quote, or a REPL with the barest of prompts.
    Continuation,
    Pager,
    Question,
    /// It ends like a prompt, and that is all that is known.
    Unsure,
}

/// `PS C:\Users\me> `, perhaps after a virtual environment's or a remote host's name.
pub const POWERSHELL_PROMPT: &str = r"(^|[)\]:] )PS( [^<>]*)?>+ $";
/// `C:\Users\me>`, perhaps after a virtual environment's name, or OpenSSH's `me@HOST `.
pub const CMD_PROMPT: &str = r"^(\([^<>]*\) ?|[^<>@]+@[^ <>]+ )*[A-Za-z]:\\[^<>|]*>$";

/// The forms that no profile has for its own. The first that matches counts.
const BUILT_IN: [(Prompt, &str); 14] = [
    (Prompt::Shell, POWERSHELL_PROMPT),
    (Prompt::Shell, CMD_PROMPT),
    (
        Prompt::Countdown,
        r"(?i)^\W*(hit|press|type|enter)\s.*\s(stop|abort|interrupt)\s(the )?(auto-?)?boot|^auto-?boot(ing)? in \d",
    ),
    (Prompt::Activate, r"(?i)press enter to activate this console\W*$"),
    (Prompt::Login, r"(?i)^\s*(\S+ ){0,4}(login|user ?name): ?$"),
    (Prompt::Password, r"(?i)\b(password|passphrase)( for [^:]*)?: ?$|^key> ?$|\benter (key|code|pin)\b[^:]*: ?$"),
    // sulogin's, which also hides what is typed.
    (Prompt::Password, r"(?i)\(or (press|type) (control|ctrl)-d (to continue|for normal startup)\): ?$"),
    (Prompt::Locked, r"^locked> ?$"),
    (
        Prompt::Pager,
        r"(?i)-- ?more ?--|---\(more[^)]*\)---|^\(END\) ?$|^:$|--Type <RET> for more|^lines \d+-\d+|press RETURN\) ?$",
    ),
    (
        Prompt::Question,
        r"(?i)[\[(]y(es)?(/| or )\[?no?\]?(/\S+)?[\])]\W*$|\[confirm\] ?$|\? $|press (any key|enter)[a-z .]*:? ?$",
    ),
    (
        Prompt::Application,
        r"^ *\.\.\.[>:]? +$|^(>>>|\((lldb|Pdb)\)|(ghci|mysql|ftp|sftp)>) ?$|^[A-Za-z][\w.-]*(\([\w-]+\))?[#>]$",
    ),
    (Prompt::Continuation, r"^(d?quote|heredoc|cmdsubst)?> $"),
    (Prompt::Shell, r"(^|[^#])# $|[$❯] $|(^|[^\d ] ?)% $|^[#$]$|^\[?[\w.-]+@[\w.-]+[: ].*[^#][#$]$"),
    (Prompt::Unsure, r"[^=-]> $|\w=> $"),
];

static MATCHER: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(BUILT_IN.map(|(_, regex)| ascii(regex))).expect("valid"));

/// The prompts of one console, beyond those that are built in.
#[derive(Clone, Default)]
pub struct Prompts {
    /// Tried first, in order.
    pub custom: Vec<(Regex, Prompt)>,
    /// Lines which say that the shell is locked, and that it has opened.
    pub locked: Vec<Arc<Regex>>,
    pub unlocked: Vec<Arc<Regex>>,
    pub profiles: Profiles,
}

impl Prompt {
    pub fn of(profile: &Profile) -> Self {
        if profile.dialect == ProfileDialect::Uboot { Self::Bootloader } else { Self::Application }
    }
}

impl Prompts {
    pub fn classify(&self, line: &str) -> Option<Prompt> {
        if line.is_empty() || line.len() > MAX_PROMPT {
            return None;
        }
        self.custom(line).or_else(|| self.profiles.owner_of(line).map(|owner| Prompt::of(owner))).or_else(|| {
            let prompt = BUILT_IN[MATCHER.matches(line).iter().next()?].0;
            let is_greeting = prompt == Prompt::Login && line.trim_start().starts_with("Last ");
            (!is_greeting).then_some(prompt)
        })
    }

    pub(crate) fn custom(&self, line: &str) -> Option<Prompt> {
        let matches = |regex: &Regex| regex.is_match(line) || regex.is_match(line.trim_end());
        self.custom.iter().find(|(regex, _)| matches(regex)).map(|(_, prompt)| *prompt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_are_told_apart() {
        use Prompt::*;
        let cases: [(Option<Prompt>, &[&str]); 13] = [
            (Some(Countdown), &["Hit any key to stop autoboot:  2 ", "Press SPACE to abort autoboot in 2 seconds"]),
            (
                Some(Bootloader),
                &["=> ", "U-Boot> ", "u-boot=> ", "Marvell>> ", "hisilicon # ", "barebox@Phytec i.MX6:/ "],
            ),
            (Some(Activate), &["Please press Enter to activate this console. "]),
            (Some(Login), &["board login: ", "login:", "Username: ", "My Cam v2 login: "]),
            (Some(Password), &["Password: ", "root@cam's password:", "[sudo] password for pi: ", "key> "]),
            (Some(Locked), &["locked> "]),
            (Some(Pager), &[" --More-- ", "(END)", ":"]),
            (Some(Question), &["Continue? [Y/n] ", "rm: remove 'a'? ", "Quit anyway? (y or n) "]),
            (
                Some(Application),
                &[">>> ", "...     ", "   ...> ", "(gdb) ", "uart:~$ ", "Router#", "Router(config-if)#", "Switch>"],
            ),
            (Some(Continuation), &["> ", "dquote> "]),
            (
                Some(Shell),
                &["~ # ", "# ", "#", "pi@pi:~ $ ", "[root@cam /]# ", "root@cam:~#", "host% ", "Verdin AM62 # "],
            ),
            (Some(Unsure), &["router> ", "BOOT> "]),
            (
                None,
                &[
                    "Last login: ",
                    "crc32 for 0 ... f ==> ",
                    "Loading: ####",
                    "#### ",
                    " 45% ",
                    "-> ",
                    "Net:   eth0: net#",
                ],
            ),
        ];
        for (prompt, lines) in cases {
            for line in lines {
                assert_eq!(Prompts::default().classify(line), prompt, "{line:?}");
            }
        }
    }
}
