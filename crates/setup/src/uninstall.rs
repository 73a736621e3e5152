//! Removing what `init` added and nobody has edited.

use std::{collections::BTreeSet, path::Path};

use crate::{
    BOM, CONFIG, Client, KEY_FILES, Outcome, Step, folder::Folder, record::Entry, settings::Settings, step::Skipped,
};

#[derive(Clone, Debug)]
pub struct Uninstall {
    pub clients: Vec<Client>,
    /// Removes an entry or skill that has been edited too. An edited config always stays.
    pub force: bool,
}

pub fn uninstall(path: &Path, Uninstall { clients, force }: &Uninstall) -> Result<Vec<Step>, String> {
    let (mut folder, mut steps) = (Folder::open(path)?, Vec::new());
    for &client in BTreeSet::from_iter(clients) {
        let entry = folder.record.entries.get(&client).filter(|entry| client.settings().contains(&&*entry.path));
        if let Some(entry) = entry.cloned() {
            steps.push(Step::new(&entry.path, folder.remove_entry(client, &entry, *force)));
        }
    }
    let remaining: Vec<_> = folder.record.entries.keys().copied().collect();
    let skills: BTreeSet<_> = clients.iter().map(|client| client.skill()).collect();
    for path in skills.iter().copied().chain([CONFIG]).chain(KEY_FILES) {
        if folder.record.files.contains_key(path) {
            let is_skill = skills.contains(path);
            let result = match remaining.iter().any(|client| !is_skill || client.skill() == path) {
                true => Err(Skipped::Kept("a client that is still set up uses it")),
                false => folder.remove_file(path, *force && is_skill),
            };
            steps.push(Step::new(path, result));
        }
    }
    folder.close().map(|()| steps)
}

impl Folder {
    fn remove_entry(&mut self, client: Client, entry: &Entry, force: bool) -> Result<Outcome, Skipped> {
        let path = entry.path.as_str();
        let settings = self.read(path)?.map(|text| Settings::parse(path, &text, client.section())).transpose()?;
        let Some(mut settings) = settings.filter(|settings| settings.entry().is_some()) else {
            self.record.entries.remove(&client);
            self.prune(path);
            return Ok(Outcome::Unchanged);
        };
        let is_edited = settings.entry().as_ref() != Some(&entry.value);
        let loses_comment = settings.remove_entry(entry.added_section);
        if !force && (is_edited || loses_comment) {
            return Err(Skipped::Kept("its `boardhand` entry has been edited; --force removes it"));
        }
        let (rest, bare) = (settings.text(), |text: &str| text.replace(char::is_whitespace, ""));
        let is_blank = entry.added_file && bare(rest.trim_start_matches(BOM)) == bare(client.blank());
        if is_blank { self.remove(path) } else { self.write(path, &rest) }?;
        self.record.entries.remove(&client);
        Ok(if is_blank { Outcome::Removed } else { Outcome::Updated })
    }

    fn remove_file(&mut self, path: &str, force: bool) -> Result<Outcome, Skipped> {
        let outcome = match self.read(path)? {
            Some(text) if !force && !self.record.has(path, &text) => return Err(Skipped::Kept("it has been edited")),
            Some(_) => self.remove(path).map(|()| Outcome::Removed)?,
            None => Outcome::Unchanged,
        };
        self.record.files.remove(path);
        self.prune(path);
        Ok(outcome)
    }
}
