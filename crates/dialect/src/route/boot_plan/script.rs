//! Reading U-Boot's boot scripts, and copying them so that they add our arguments just before the kernel starts.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

pub(super) type Environment = BTreeMap<String, String>;

/// Every variable of ours starts so.
pub(super) const PREFIX: &str = "_bh";

const KEYWORDS: [&str; 8] = ["if", "then", "elif", "else", "while", "until", "do", "!"];

/// What a command and the variables that it runs may do, on any of their branches.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Survey {
    starts_kernel: bool,
    /// It runs a script or a menu that is not in the environment.
    runs_file: bool,
    /// What it runs is known only as it goes.
    is_unclear: bool,
    pub(super) saves: bool,
    has_bootargs: bool,
    /// The variables that it runs.
    runs: BTreeSet<String>,
}

enum Statement<'a> {
    Run(Vec<&'a str>),
    StartKernel,
    RunFile,
    Unclear,
    Save,
    Set(&'a str),
    Other,
}

impl<'a> Statement<'a> {
    fn of(text: &'a str) -> Self {
        let words = Vec::from_iter(text.split_whitespace().map(|word| word.trim_matches(['"', '\''])));
        // U-Boot takes any start of a command's name that is not ambiguous.
        let is = |word: &str, name: &str| word.len() >= 3 && name.starts_with(word);
        match words[..] {
            ["run", ref names @ ..] | ["env", "run", ref names @ ..] => Self::Run(names.into()),
            ["boot" | "bootd"] => Self::Run(vec!["bootcmd"]),
            ["bootefi", "bootmgr", ..] => Self::RunFile,
            ["bootm", "start" | "loados" | "ramdisk" | "fdt" | "cmdline" | "bdt" | "prep" | "go", ..] => Self::Unclear,
            ["bootm" | "booti" | "bootz" | "zboot" | "bootefi", ..] => Self::StartKernel,
            ["source" | "autoscr" | "sysboot" | "bootmenu", ..] | ["pxe", "boot", ..] => Self::RunFile,
            ["bootflow", "scan" | "boot" | "menu", ..] => Self::RunFile,
            ["env", "import" | "default" | "load", ..] => Self::Unclear,
            [word] | ["env", word] if is(word, "saveenv") => Self::Save,
            ["env", "set", "-f", name, ..] | ["env", "set", name, ..] => Self::Set(name),
            [word, "-f", name, ..] | [word, name, ..] if is(word, "setenv") => Self::Set(name),
            [word, ..] if word.starts_with('$') => Self::Unclear,
            _ => Self::Other,
        }
    }
}

impl Survey {
    pub(super) fn of(environment: &Environment, command: &str) -> Self {
        let mut survey = Self { has_bootargs: environment.contains_key("bootargs"), ..Self::default() };
        let (mut scripts, mut set) = (vec![command], BTreeSet::new());
        while let Some(script) = scripts.pop() {
            for range in statements(script) {
                match Statement::of(&script[range]) {
                    Statement::Run(names) => {
                        for name in names {
                            survey.is_unclear |= !environment.contains_key(name);
                            let is_meant = |other: &str| {
                                name.split_once('$').map_or(other == name, |(start, _)| other.starts_with(start))
                            };
                            let new =
                                environment.iter().filter(|(it, _)| is_meant(it) && survey.runs.insert((*it).clone()));
                            scripts.extend(new.map(|(_, script)| script.as_str()));
                        }
                    }
                    Statement::StartKernel => survey.starts_kernel = true,
                    Statement::RunFile => survey.runs_file = true,
                    Statement::Unclear => survey.is_unclear = true,
                    Statement::Save => survey.saves = true,
                    Statement::Set(name) => _ = set.insert(name),
                    Statement::Other => {}
                }
            }
            // No copy of it could be typed.
            survey.is_unclear |= !script.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        }
        survey.has_bootargs |= set.contains("bootargs");
        survey.is_unclear |= set.iter().any(|name| survey.runs.contains(*name));
        survey
    }

    pub(super) fn may_boot(&self) -> bool {
        self.starts_kernel || self.runs_file
    }

    /// Whether copies cannot do. With no `bootargs` the kernel takes the device tree's line, which ours would replace.
    pub(super) fn needs_usual_line(&self) -> bool {
        self.runs_file || self.is_unclear || !self.starts_kernel || !self.has_bootargs
    }
}

/// A command that boots as `command` does, but with `append` before the kernel starts and without saving; and the
/// variables that it needs.
pub(super) fn with_arguments(
    environment: &Environment,
    command: &str,
    append: &str,
) -> (String, Vec<(String, String)>) {
    let differs = |name: &String| {
        let survey = Survey::of(environment, &environment[name]);
        survey.starts_kernel || survey.saves
    };
    let copied = Vec::from_iter(Survey::of(environment, command).runs.into_iter().filter(differs));
    let mut kernel_starts = Vec::new();
    let mut copy = |script: &str| {
        let mut copy = script.to_owned();
        for range in statements(script).into_iter().rev() {
            let text = &script[range.clone()];
            let renamed =
                |name| copied.iter().position(|it| it == name).map_or(String::from(name), |at| format!("{PREFIX}{at}"));
            let text = match Statement::of(text) {
                Statement::Run(names) => format!("run {}", Vec::from_iter(names.into_iter().map(renamed)).join(" ")),
                // As one statement, it keeps its place among `&&` and `||`.
                Statement::StartKernel => {
                    kernel_starts.push(format!("{append};{text}"));
                    format!("run {PREFIX}{}", copied.len() + kernel_starts.len() - 1)
                }
                Statement::Save => "echo".into(),
                _ => continue,
            };
            copy.replace_range(range, &text);
        }
        copy
    };
    let (command, mut scripts) = (copy(command), Vec::from_iter(copied.iter().map(|name| copy(&environment[name]))));
    scripts.extend(kernel_starts);
    (command, scripts.into_iter().enumerate().map(|(at, script)| (format!("{PREFIX}{at}"), script)).collect())
}

/// Where each simple command is, without the keywords before it.
fn statements(script: &str) -> Vec<Range<usize>> {
    let (mut found, mut start, mut quote, mut is_escaped) = (Vec::new(), 0, None, false);
    for (at, char) in script.char_indices() {
        match (char, quote) {
            _ if std::mem::take(&mut is_escaped) => {}
            ('\\', None | Some('"')) => is_escaped = true,
            ('\'' | '"', None) => quote = Some(char),
            (_, Some(open)) => quote = (char != open).then_some(open),
            (';' | '&' | '|' | '\n', None) => found.push(std::mem::replace(&mut start, at + 1)..at),
            _ => {}
        }
    }
    found.push(start..script.len());
    let bare = |range: Range<usize>| {
        let mut text = script[range.clone()].trim_start();
        while let Some((_, rest)) = text.split_once(char::is_whitespace).filter(|(word, _)| KEYWORDS.contains(word)) {
            text = rest.trim_start();
        }
        let start = range.end - text.len();
        start..start + text.trim_end().len()
    };
    found.into_iter().map(bare).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(text: &str) -> Environment {
        text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn only_what_leads_to_the_kernel_is_copied() {
        let environment = environment(
            "bootcmd=if run load; then run args go; else saveenv; fi\nload=echo 'a; bootm'\n\
             args=setenv bootargs a\\;b\ngo=test x && bootz ${a} - ${b} || run go",
        );
        let (command, copies) = with_arguments(&environment, "boot", "append");
        assert_eq!(command, "run _bh0");
        assert_eq!(
            Vec::from_iter(copies.iter().map(|(name, script)| format!("{name}={script}"))),
            [
                "_bh0=if run load; then run args _bh1; else echo; fi",
                "_bh1=test x && run _bh2 || run _bh1",
                "_bh2=append;bootz ${a} - ${b}",
            ]
        );
    }

    #[test]
    fn a_script_that_cannot_be_followed_is_not_copied() {
        let survey =
            |bootcmd| Survey::of(&environment(&format!("bootargs=a\nb_1=env save\nbootcmd={bootcmd}")), "boot");
        assert!(!survey("bootm 8000").needs_usual_line());
        for bootcmd in
            ["source 0; bootm", "run b_${n}; bootm", "env import 0; bootm", "setenv b_1 x; run b_1; bootm", "go 0"]
        {
            assert!(survey(bootcmd).needs_usual_line(), "{bootcmd}");
        }
        assert!(survey("run b_${n}").saves && survey("a&&save").saves && !survey("save mmc 0 a b c").saves);
        assert!(Survey::of(&Environment::new(), "bootm").needs_usual_line());
    }
}
