//! Commands that go on until they are interrupted.

/// Each program; the options without which it ends by itself; and those with which it does.
const KNOWN: [(&str, &[&str], &[&str]); 11] = [
    ("ping", &[], &["-c", "-w"]),
    ("ping6", &[], &["-c", "-w"]),
    ("logcat", &[], &["-d", "-c", "-t", "-g"]),
    ("top", &[], &["-n"]),
    ("htop", &[], &[]),
    ("strace", &[], &[]),
    ("tcpdump", &[], &["-c", "-r"]),
    ("watch", &[], &[]),
    ("dmesg", &["-w", "-W", "--follow"], &[]),
    ("journalctl", &["-f", "--follow"], &[]),
    ("tail", &["-f", "-F", "--follow"], &[]),
];

/// A list of commands never counts, since Ctrl-C might hit another of them.
pub fn is_resident(command: &str, configured: &[String]) -> bool {
    if is_list(command) {
        return false;
    }
    let mut words: Vec<_> = command.split('|').next().unwrap_or_default().split_whitespace().collect();
    let is_configured = |words: &[&str]| {
        let mut entries = configured.iter().map(|entry| entry.split_whitespace().collect::<Vec<_>>());
        entries.any(|entry| !entry.is_empty() && words.starts_with(&entry))
    };
    let is_listed_by_path = is_configured(&words);
    let Some(program) = words.first_mut() else { return false };
    *program = program.rsplit('/').next().unwrap_or_default();
    let has = |options: &[&str]| options.iter().any(|option| words[1..].iter().any(|word| sets(word, option)));
    let is_known = |(name, endless, ending): &(&str, &[&str], &[&str])| {
        *name == words[0] && (endless.is_empty() || has(endless)) && !has(ending)
    };
    is_listed_by_path || is_configured(&words) || KNOWN.iter().any(is_known)
}

fn is_list(command: &str) -> bool {
    // In these an `&` only redirects.
    let command = [">&", "<&", "&>", "|&"].iter().fold(command.trim().to_owned(), |rest, sign| rest.replace(sign, " "));
    [";", "&", "||", "\n"].iter().any(|joint| command.contains(joint))
}

/// Whether `word` gives `option`, as `-bn1` gives `-n`.
fn sets(word: &str, option: &str) -> bool {
    match (word.strip_prefix('-'), option.strip_prefix('-')) {
        (Some(letters), Some(letter)) if letter.len() == 1 => !letters.starts_with('-') && letters.contains(letter),
        _ => word.starts_with(option),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_never_ends_is_resident() {
        let configured = ["logread -f".to_owned(), "./monitor".to_owned()];
        for endless in ["ping gw", "/bin/top", "tail -n5 -f log | grep x", "dmesg -Tw", "logread -f", "./monitor -v"] {
            assert!(is_resident(endless, &configured), "{endless}");
        }
        for ending in ["", "ping -c 30 gw", "top -bn1", "tail log | grep -f x", "ping gw; flashcp a b", "logread"] {
            assert!(!is_resident(ending, &configured), "{ending}");
        }
    }

    #[test]
    fn a_command_after_one_in_the_background_is_not_interrupted() {
        for list in ["tail -f log & flashcp a b", "ping gw >log 2>&1 & flashcp a b", "ping gw && flashcp a b"] {
            assert!(!is_resident(list, &[]), "{list}");
        }
        for single in ["ping gw 2>&1", "ping gw &>log", "ping gw |& grep ttl"] {
            assert!(is_resident(single, &[]), "{single}");
        }
    }
}
