//! What follows `adb` on a command line. No shell of this machine ever reads it.

use boardhand_api::Error;

#[derive(Debug, Default, PartialEq)]
pub struct CommandLine {
    /// The options that choose a device.
    pub device: Vec<String>,
    /// `wait-for-device` and the like, which may stand before any command.
    pub wait: Option<String>,
    pub command: String,
    pub args: Vec<String>,
}

pub fn parse(text: &str) -> Result<CommandLine, Error> {
    let (mut rest, mut line) = (text, CommandLine::default());
    let mut word = next(&mut rest)?;
    if word.as_deref() == Some("adb") {
        word = next(&mut rest)?;
    }
    while let Some(option) = word.take_if(|word| ["-s", "-t", "-d", "-e"].contains(&word.as_str())) {
        let value = if option == "-s" || option == "-t" { Some(next(&mut rest)?.unwrap_or_default()) } else { None };
        line.device.extend([option].into_iter().chain(value));
        word = next(&mut rest)?;
    }
    line.wait = word.take_if(|word| word.starts_with("wait-for-") && !rest.trim().is_empty());
    let word = if line.wait.is_some() { next(&mut rest)? } else { word };
    line.command = word.ok_or_else(|| Error::invalid("`command` is what follows adb, such as: shell uname -a"))?;
    let is_for_shell = line.command == "shell" || line.command == "exec-out";
    while !is_for_shell || rest.trim_start().starts_with('-') {
        let Some(word) = next(&mut rest)? else { break };
        line.args.push(word);
    }
    // The device's shell gets its command as written, but for quotes around the whole.
    let written = rest.trim();
    match next(&mut rest) {
        Ok(None) => {}
        Ok(Some(whole)) if written.starts_with(['"', '\'']) && rest.trim().is_empty() => line.args.push(whole),
        _ => line.args.push(written.into()),
    }
    Ok(line)
}

/// Takes a word off `rest`. A backslash stands for itself, as in a Windows path, except in `\"` between quotes.
fn next(rest: &mut &str) -> Result<Option<String>, Error> {
    let (text, mut word, mut quote) = (rest.trim_start(), String::new(), None);
    let mut chars = text.chars();
    while let Some(char) = chars.next() {
        match (char, quote) {
            (_, None) if char.is_whitespace() => break,
            ('"' | '\'', None) => quote = Some(char),
            _ if quote == Some(char) => quote = None,
            ('\\', Some('"')) if chars.as_str().starts_with('"') => word.extend(chars.next()),
            _ => word.push(char),
        }
    }
    *rest = chars.as_str();
    match quote {
        Some(quote) => Err(Error::invalid(format!("`command` has a {quote} that is never closed"))),
        None => Ok((!text.is_empty()).then_some(word)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        let CommandLine { device, wait, command, args } = parse(text).unwrap();
        device.into_iter().chain(wait).chain([command]).chain(args).collect()
    }

    #[test]
    fn a_shells_command_stays_as_written() {
        assert_eq!(words("shell -T sh -c 'echo  a' | wc"), ["shell", "-T", "sh -c 'echo  a' | wc"]);
        assert_eq!(words(r#"adb shell "echo \"a\"; id""#), ["shell", r#"echo "a"; id"#]);
        assert_eq!(words("shell echo it's"), ["shell", "echo it's"]);
    }

    #[test]
    fn other_commands_are_split() {
        assert_eq!(words(r#"push C:\a\b "my file" /tmp"#), ["push", r"C:\a\b", "my file", "/tmp"]);
        assert_eq!(parse("-s A1 -d wait-for-device pull a").unwrap().command, "pull");
        assert_eq!(words("wait-for-device"), ["wait-for-device"]);
        assert!(["", "adb", "-s", "push 'a"].iter().all(|text| parse(text).is_err()));
    }
}
