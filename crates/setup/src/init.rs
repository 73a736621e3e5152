//! Adding what is missing, and updating what `init` wrote and nobody has edited.

use std::{collections::BTreeSet, fs, path::Path};

use crate::{
    CONFIG, Client, KEY_FILES, Launch, Outcome, Step,
    folder::Folder,
    record::{self, Entry},
    settings::Settings,
    step::Skipped,
};

const CONFIG_TEXT: &str = include_str!("../templates/boardhand.yaml");
const SKILL_TEXT: &str = include_str!("../templates/SKILL.md");
/// The board's name in [`CONFIG_TEXT`].
const EXAMPLE_BOARD: &str = "board-example";

#[derive(Clone, Debug)]
pub struct Init {
    pub clients: Vec<Client>,
    pub launch: Launch,
    /// `false` if the launch names a config of the user's.
    pub writes_config: bool,
    /// `false` if the server is not to serve the tools that the skill teaches.
    pub writes_skill: bool,
    /// The board's name in a new config.
    pub board: Option<String>,
    /// Replaces an entry or skill that is the user's. A config is never replaced.
    pub force: bool,
}

/// `config` is the one that a server finds in the folder. A file that fails is left as it was, and
/// does not hold up the others.
pub fn init(path: &Path, config: Option<&str>, init: &Init) -> Result<Vec<Step>, String> {
    let board = init.board.as_deref().map(board_name).transpose()?;
    fs::create_dir_all(path).map_err(|error| format!("cannot create {}: {error}", path.display()))?;
    let (mut folder, mut steps) = (Folder::open(path)?, Vec::new());
    if init.writes_config {
        let config = config.unwrap_or(CONFIG);
        steps.push(Step::new(config, folder.add_config(config, board)));
        // Any other config says for itself where its key files are.
        if folder.record.files.contains_key(config) {
            steps.extend(KEY_FILES.map(|path| Step::new(path, folder.add_missing(path, ""))));
        }
    }
    for &client in BTreeSet::from_iter(&init.clients) {
        let path = folder.settings_of(client);
        steps.push(Step::new(path, folder.add_entry(client, path, init)));
    }
    let skills: BTreeSet<_> = init.clients.iter().filter(|_| init.writes_skill).map(|client| client.skill()).collect();
    steps.extend(skills.into_iter().map(|path| Step::new(path, folder.add_skill(path, init.force))));
    folder.close().map(|()| steps)
}

/// Only a name that YAML takes as it is written.
fn board_name(name: &str) -> Result<&str, String> {
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|char| char.is_alphanumeric() || "-_.".contains(char))
        && !name.eq_ignore_ascii_case("null");
    let problem = || format!("{name:?} cannot name a board: use letters and digits, with - _ or . between them");
    is_plain.then_some(name).ok_or_else(problem)
}

impl Folder {
    fn add_config(&mut self, path: &str, board: Option<&str>) -> Result<Outcome, Skipped> {
        let text = CONFIG_TEXT.replace(EXAMPLE_BOARD, board.unwrap_or(EXAMPLE_BOARD));
        if !self.has(path) {
            return self.put(path, &text);
        }
        let is_ours = self.read(path).ok().flatten().is_some_and(|old| self.record.has(path, &old));
        match (is_ours, board) {
            (true, Some(_)) => self.put(path, &text),
            (true, None) => Ok(Outcome::Unchanged),
            (false, Some(_)) => {
                Err(Skipped::Kept("it is yours, so name the board in it under `default` and `devices`"))
            }
            (false, None) => Err(Skipped::Kept("it is yours")),
        }
    }

    fn add_missing(&mut self, path: &str, text: &str) -> Result<Outcome, Skipped> {
        if self.has(path) { Ok(Outcome::Unchanged) } else { self.put(path, text) }
    }

    fn add_skill(&mut self, path: &str, force: bool) -> Result<Outcome, Skipped> {
        let is_users = |old: &String| !self.record.has(path, old) && record::digest(old) != record::digest(SKILL_TEXT);
        if !force && self.read(path)?.as_ref().is_some_and(is_users) {
            return Err(Skipped::Kept("it is yours; --force replaces it"));
        }
        self.put(path, SKILL_TEXT)
    }

    fn put(&mut self, path: &str, text: &str) -> Result<Outcome, Skipped> {
        let (old, digest) = (self.read(path)?, record::digest(text));
        if old.as_deref().is_some_and(|old| record::digest(old) == digest) {
            return Ok(Outcome::Unchanged);
        }
        self.write(path, text)?;
        self.record.files.insert(path.into(), digest);
        Ok(if old.is_some() { Outcome::Updated } else { Outcome::Created })
    }

    /// The file that has our entry, or else the one that the client's other settings are in.
    fn settings_of(&self, client: Client) -> &'static str {
        let existing = || client.settings().iter().filter(|path| self.has(path));
        let recorded = self.record.entries.get(&client).and_then(|entry| existing().find(|path| **path == entry.path));
        recorded.or(existing().next()).unwrap_or(&client.settings()[0])
    }

    fn add_entry(&mut self, client: Client, path: &str, init: &Init) -> Result<Outcome, Skipped> {
        let text = self.read(path)?;
        let mut settings = Settings::parse(path, text.as_deref().unwrap_or(client.blank()), client.section())?;
        let (old, value) = (settings.entry(), client.entry(&init.launch));
        if old.as_ref() == Some(&value) {
            return Ok(Outcome::Unchanged);
        }
        let earlier = self.record.entries.get(&client).filter(|entry| entry.path == path);
        let added_file = text.is_none() || earlier.is_some_and(|entry| entry.added_file);
        let added_section = !settings.has_section() || earlier.is_some_and(|entry| entry.added_section);
        let is_ours = old.is_none() || old.as_ref() == earlier.map(|entry| &entry.value);
        let loses_comment = settings.set_entry(&value)?;
        if !init.force && (!is_ours || loses_comment) {
            return Err(Skipped::Kept("its `boardhand` entry is yours; --force replaces it"));
        }
        self.write(path, &settings.text())?;
        self.record.entries.insert(client, Entry { path: path.into(), value, added_file, added_section });
        Ok(if text.is_some() { Outcome::Updated } else { Outcome::Created })
    }
}
