//! A prompt after which another program has printed, so that it is no longer the unfinished line.

use std::sync::LazyLock;

use regex::Regex;

use crate::{Prompt, State, text::ascii};

/// How far into a line a prompt's end is looked for.
const MAX_PROMPT: usize = 120;

/// The login's or shell's prompt that `line` starts with. Ordinary text can start so too, so it proves nothing.
pub fn leading_prompt(line: &str, classify: impl Fn(&str) -> Option<Prompt>) -> Option<(Prompt, &str)> {
    static END: LazyLock<Regex> = LazyLock::new(|| Regex::new(": ?|[#$%.] ").expect("valid"));
    END.find_iter(line).map(|end| &line[..end.end()]).take_while(|start| start.len() <= MAX_PROMPT).find_map(|start| {
        let is_known =
            |kind: &Prompt| matches!(kind, Prompt::Activate | Prompt::Login | Prompt::Password | Prompt::Shell);
        Some((classify(start).filter(is_known)?, start))
    })
}

/// The state in which a boot has ended, if `line` starts with a prompt that its messages do not resemble.
pub(crate) fn end_of_boot(line: &str) -> Option<State> {
    static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
        let login = r"(\S+ )?login: |Please press Enter to activate this console";
        Regex::new(&ascii(&format!(r"^(?:(?<login>{login})|\S*[/~]\S* ?[#$] )"))).expect("valid")
    });
    let found = PROMPT.captures(line).filter(|_| !line.starts_with("Last "))?;
    Some(if found.name("login").is_some() { State::Login } else { State::Shell })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Prompts;

    #[test]
    fn a_prompt_is_found_in_front_of_other_text() {
        let prompts = Prompts::default();
        for (line, prompt, state) in [
            ("cam login: app: started", Some((Prompt::Login, "cam login: ")), Some(State::Login)),
            ("Password:app: started", Some((Prompt::Password, "Password:")), None),
            ("root@cam:~# app: started", Some((Prompt::Shell, "root@cam:~# ")), Some(State::Shell)),
            ("# Welcome #", Some((Prompt::Shell, "# ")), None),
            ("Last login: Mon Jan  8", None, None),
            ("Starting network: OK", None, None),
        ] {
            assert_eq!((leading_prompt(line, |it| prompts.classify(it)), end_of_boot(line)), (prompt, state));
        }
    }
}
