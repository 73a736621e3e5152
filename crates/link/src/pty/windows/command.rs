//! From a program, its arguments and variables to what Windows starts a process with.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::{self, Path, PathBuf},
};

use super::launcher;
use crate::{
    LinkError,
    pty::{PtySettings, quoting},
};

/// What `CreateProcessW` takes, in UTF-16 units.
const MAX_LINE: usize = 32_766;

pub struct Command<'a> {
    pub program: PathBuf,
    pub line: String,
    pub variables: OsString,
    pub cwd: Option<&'a Path>,
}

impl<'a> Command<'a> {
    pub fn new(PtySettings { program, args, cwd, env, replaces_env, .. }: &'a PtySettings) -> Result<Self, LinkError> {
        let invalid = |why: &str| LinkError::Invalid(format!("cannot start {}: {why}", program.display()));
        if let Some(cwd) = cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
            return Err(LinkError::NotFound(format!("there is no folder {}", cwd.display())));
        }
        // Windows would take it for the end of the text, and run something other than was asked.
        if args.iter().chain(env.keys()).chain(env.values()).any(|text| text.contains('\0')) {
            return Err(invalid("an argument or variable holds a NUL character"));
        }
        if env.keys().any(|name| name.is_empty() || name.contains('=')) {
            return Err(invalid("a variable's name is empty or holds `=`"));
        }

        // Names ignore case, and Windows wants them in order.
        let given = env.iter().map(|(name, value)| (OsString::from(name), OsString::from(value)));
        // Few programs start without this one.
        let inherited = env::vars_os().filter(|(name, _)| !replaces_env || name.eq_ignore_ascii_case("SystemRoot"));
        let variables: BTreeMap<_, _> =
            inherited.chain(given).map(|(name, value)| (name.to_ascii_uppercase(), (name, value))).collect();
        let search = variables.get(OsStr::new("PATH")).map(|(_, value)| value.clone()).or_else(|| env::var_os("PATH"));
        let found = locate(program, cwd.as_deref().unwrap_or(Path::new(".")), &search.unwrap_or_default())?;

        let (program, words) = launcher::wrap(found, args)?;
        let line = quoting::command_line(&program.to_string_lossy(), &words);
        if line.encode_utf16().count() > MAX_LINE {
            return Err(invalid(&format!("Windows takes a command line of up to {MAX_LINE} characters")));
        }
        let variables = variables.values().flat_map(|(name, value)| [name, OsStr::new("="), value, OsStr::new("\0")]);
        Ok(Self { program, line, variables: variables.collect(), cwd: cwd.as_deref() })
    }
}

/// Unlike Windows, does not look for a bare name in the working directory, which anyone's files may fill.
fn locate(program: &Path, cwd: &Path, search: &OsStr) -> Result<PathBuf, LinkError> {
    let system = env::var_os("SystemRoot").map(|root| Path::new(&root).join("System32"));
    let folders: Vec<_> = match program.components().count() {
        1 => env::split_paths(search).chain(system).filter(|folder| folder.is_absolute()).collect(),
        _ => vec![cwd.into()],
    };
    let with_ending = |folder: &PathBuf, ending: &str| {
        let mut file = folder.join(program).into_os_string();
        file.push(ending);
        // This also drops the dots and blanks at the end, which Windows would.
        path::absolute(file).ok().filter(|file| file.extension().is_some() && file.is_file())
    };
    let endings = ["", ".exe", ".com", ".bat", ".cmd"];
    let found = folders.iter().find_map(|folder| endings.iter().find_map(|ending| with_ending(folder, ending)));
    let name = program.display();
    let found = found.ok_or_else(|| LinkError::NotFound(format!("cannot start {name}: there is no such program")))?;
    if found.extension().is_some_and(|ending| ["bat", "cmd"].iter().any(|batch| ending.eq_ignore_ascii_case(batch))) {
        return Err(LinkError::Unsupported(format!(
            "{name} is a batch file, whose arguments cmd.exe would read as commands; run it in a shell session"
        )));
    }
    Ok(found)
}
