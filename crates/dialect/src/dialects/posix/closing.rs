//! The closing marker. It holds each value twice, so that no single fault can change its meaning.

use boardhand_console::MARKER;

/// With up to this many faults, the start of a marker is still nearer to ours than to any other text.
const MAX_FAULTS: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Closing {
    pub(super) id: String,
    pub(super) exit_code: i32,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Plain,
    /// The shell has kept this much output.
    Kept(Sum),
    /// The shell is exiting. bash has then added a word of its own to the output.
    Exit {
        is_bash: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sum {
    pub(super) length: usize,
    pub(super) digest: String,
}

impl Closing {
    pub(super) fn plain(id: &str, exit_code: i32) -> Self {
        Self { id: id.into(), exit_code, kind: Kind::Plain }
    }

    /// The marker that `line` ends with, if it is whole.
    pub(super) fn of(line: &str) -> Option<Self> {
        let (id, body) = line.rsplit_once(MARKER)?.1.split_once('=')?;
        let fields = Vec::from_iter(body.strip_suffix('.')?.split('.'));
        let [code, again, rest @ ..] = fields.as_slice() else { return None };
        let kind = match rest {
            [] => Kind::Plain,
            [leaving @ ("!" | "!b")] => Kind::Exit { is_bash: *leaving == "!b" },
            [sum, again] if sum == again => {
                let (length, digest) = sum.split_once('-')?;
                Kind::Kept(Sum { length: length.parse().ok()?, digest: digest.into() })
            }
            _ => return None,
        };
        Some(Self { id: id.into(), exit_code: code.parse().ok().filter(|_| code == again)?, kind })
    }
}

pub(crate) fn is_closing(line: &str) -> bool {
    Closing::of(line).is_some()
}

/// Whether `line` starts like the opening marker of `id`, allowing for damage.
pub(super) fn resembles_opening(line: &str, id: &str) -> bool {
    is_near(line, id) && !resembles_closing(line, id)
}

/// The same for a closing marker anywhere in `text`, whose lines may have run together.
pub(super) fn resembles_closing(text: &str, id: &str) -> bool {
    text.char_indices().map(|(at, _)| &text[at..]).filter(|rest| is_near(rest, id)).any(|rest| {
        let line = rest.trim_start_matches(['\r', '\n']).split(['\r', '\n']).next().unwrap_or_default();
        let has_sign = line.chars().take(MARKER.len() + id.len() + 1).any(|char| char == '=');
        // A flipped bit makes `=` of a `5` or `9` in an opening marker's id, which a blank follows.
        let code = line.split(['=', '.']).nth(1).unwrap_or_default();
        (has_sign && !code.contains(' ')) || line.ends_with('.')
    })
}

fn is_near(text: &str, id: &str) -> bool {
    let marker = format!("{MARKER}{id}");
    (marker.len() - MAX_FAULTS..=marker.len())
        .any(|length| strsim::levenshtein(&String::from_iter(text.chars().take(length)), &marker) <= MAX_FAULTS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_each_fault(whole: &str) -> impl Iterator<Item = String> {
        (0..whole.len()).flat_map(move |at| {
            let flips = (0..8).map(move |bit| char::from(whole.as_bytes()[at] ^ 1 << bit).to_string());
            flips.chain([String::new()]).map(move |fault| [&whole[..at], &fault, &whole[at + 1..]].concat())
        })
    }

    #[test]
    fn a_fault_is_seen_and_changes_nothing() {
        for whole in ["@bhXy9z=127.127.", "@bhXy9z=1.1.120-00c0ffee.120-00c0ffee."] {
            for line in with_each_fault(whole) {
                assert_eq!(Closing::of(&line).filter(|closing| closing.id == "Xy9z"), None, "{line}");
                assert!(resembles_closing(&format!("out\r\n{line}\r\n# "), "Xy9z"), "{line}");
            }
        }
    }

    #[test]
    fn an_opening_is_no_closing() {
        for line in with_each_fault("@bhXy9z 12.50") {
            assert!(resembles_opening(&line, "Xy9z"), "{line}");
        }
        assert!(!resembles_closing("@bh000000=7.7.", "Xy9z"));
    }
}
