//! What must change for a destination to equal its source. No I/O.

use std::collections::{BTreeMap, HashMap, HashSet};

use boardhand_session::FolderChanges;

use super::{Excludes, name::Name};

/// Both trees are held in memory.
pub(super) const MAX_ENTRIES: usize = 200_000;

pub(super) type Tree = BTreeMap<Name, Entry>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Kind {
    File,
    Folder,
    /// With its target.
    Link(Vec<u8>),
    #[default]
    Special,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub(super) kind: Kind,
    /// `None` on Windows.
    pub(super) mode: Option<u32>,
    pub(super) owner: Option<(u32, u32)>,
    pub(super) length: u64,
    pub(super) sum: Option<String>,
    /// A folder in which nothing can be made or removed.
    pub(super) is_read_only: bool,
    /// Another file system is mounted here, such as a data partition.
    pub(super) is_mount: bool,
    /// Why it must be left alone, with all that is in it.
    pub(super) problem: Option<String>,
}

impl Entry {
    pub(super) fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// Whether only the hashes can tell if the two differ.
    pub(super) fn may_equal(&self, other: &Self) -> bool {
        let is_sound = |entry: &Self| entry.kind == Kind::File && entry.problem.is_none();
        is_sound(self) && is_sound(other) && self.length == other.length
    }

    /// A rename replaces a file or a link. All else must be deleted first.
    fn can_become(&self, new: &Self) -> bool {
        self.kind != Kind::Special && self.is_folder() == new.is_folder()
    }
}

/// Something to make at the destination. It is made inside a staging folder first.
pub(super) struct Item {
    pub(super) name: Name,
    pub(super) new: Entry,
    /// The file or link that it replaces.
    pub(super) old: Option<Entry>,
    /// The nearest folder above it that exists. That holds its staging folder, which so is on the same file system.
    pub(super) anchor: Name,
}

impl Item {
    pub(super) fn staged(&self, stage: &str) -> Name {
        let below = &self.name.bytes()[self.anchor.bytes().len() + usize::from(!self.anchor.is_root())..];
        self.anchor.join(stage.as_bytes()).join(below)
    }

    /// Whether it is renamed into its place, and does not get there inside a new folder.
    pub(super) fn is_renamed(&self) -> bool {
        self.name.parent() == self.anchor
    }
}

#[derive(Default)]
pub(super) struct Plan {
    /// A folder comes before what is in it.
    pub(super) items: Vec<Item>,
    /// What differs only by its mode, and the new mode.
    pub(super) modes: Vec<(Name, u32)>,
    /// Each with whether it is a folder, which comes after what is in it.
    pub(super) removals: Vec<(Name, bool)>,
    pub(super) unchanged: u64,
    pub(super) failures: BTreeMap<Name, String>,
}

impl Plan {
    pub(super) fn new(source: &Tree, destination: &Tree, excludes: &Excludes, deletes: bool) -> Self {
        let mut plan = Self::default();
        if deletes {
            plan.find_removals(source, destination, excludes);
        }
        let removed: HashSet<_> = plan.removals.iter().map(|(name, _)| name.clone()).collect();
        // The folders that are copied, each with the anchor of what is in it.
        let mut anchors = HashMap::from([(Name::default(), Name::default())]);
        for (name, new) in source.iter().filter(|(name, _)| !name.is_root()) {
            let parent = name.parent();
            let is_wanted = !excludes.has(name, new.is_folder());
            let Some(anchor) = anchors.get(&parent).filter(|_| is_wanted).cloned() else { continue };
            let old = destination.get(name).filter(|_| anchor == parent && !removed.contains(name));
            let is_same = old.is_some_and(|old| {
                old.kind == new.kind && (new.kind != Kind::File || (new.sum.is_some() && old.sum == new.sum))
            });
            let is_locked = !is_same && destination.get(&anchor).is_some_and(|folder| folder.is_read_only);
            if let Some(why) = obstacle(new, old).or(is_locked.then_some("its folder cannot be written to")) {
                plan.failures.insert(name.clone(), why.into());
                continue;
            }
            if new.is_folder() {
                anchors.insert(name.clone(), if is_same { name.clone() } else { anchor.clone() });
            }
            // A folder inherits its set-group-ID bit, and a link has no mode.
            let bits = match new.kind {
                Kind::File => 0o7777,
                Kind::Folder => 0o1777,
                _ => 0,
            };
            match new.mode.zip(old.and_then(|old| old.mode)) {
                _ if !is_same => {
                    plan.items.push(Item { name: name.clone(), new: new.clone(), old: old.cloned(), anchor })
                }
                Some((mode, old)) if (mode ^ old) & bits != 0 => plan.modes.push((name.clone(), mode)),
                _ => plan.unchanged += 1,
            }
        }
        plan
    }

    /// What is excluded or cannot be read, on either side, stays. So do the folders above it.
    fn find_removals(&mut self, source: &Tree, destination: &Tree, excludes: &Excludes) {
        let is_excluded = |name: &Name| {
            [source, destination].iter().any(|tree| tree.get(name).is_some_and(|it| excludes.has(name, it.is_folder())))
        };
        let (mut open, mut kept) = (HashSet::from([Name::default()]), HashSet::new());
        for (name, old) in destination.iter().filter(|(name, _)| !name.is_root()) {
            let new = source.get(name);
            if !open.contains(&name.parent()) {
                continue;
            }
            if is_excluded(name) || new.is_some_and(|new| obstacle(new, None).is_some()) {
                kept.extend(name.ancestors());
            } else if let Some(problem) = &old.problem {
                self.failures.insert(name.clone(), format!("not deleted: {problem}"));
                kept.extend(name.ancestors());
            } else if old.is_mount {
                let is_inside = |other: &&Name| other.ancestors().any(|above| above == *name);
                let mut inside = destination.range(name..).map(|(other, _)| other).filter(is_inside);
                if inside.any(|other| !source.contains_key(other) && !other.ancestors().any(|it| is_excluded(&it))) {
                    self.failures.insert(
                        name.clone(),
                        "another file system is mounted there, so nothing in it is deleted".into(),
                    );
                }
                kept.extend(name.ancestors());
            } else {
                open.extend(old.is_folder().then(|| name.clone()));
                self.removals
                    .extend(new.is_none_or(|new| !old.can_become(new)).then(|| (name.clone(), old.is_folder())));
            }
        }
        self.removals.retain(|(name, _)| !kept.contains(name));
        self.removals.reverse();
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty() && self.modes.is_empty() && self.removals.is_empty()
    }

    /// Whether an old file's content goes, so that the new must be on the disk first.
    pub(super) fn replaces(&self) -> bool {
        !self.removals.is_empty() || self.items.iter().any(|item| item.old.is_some())
    }

    pub(super) fn total_bytes(&self) -> u64 {
        self.items.iter().fold(0, |total, item| total.saturating_add(item.new.length))
    }

    pub(super) fn anchors(&self) -> Vec<Name> {
        let mut anchors: Vec<_> = self.items.iter().map(|item| &item.anchor).collect();
        anchors.sort();
        anchors.dedup();
        anchors.into_iter().cloned().collect()
    }

    /// Whether `item`, or a new folder above it, could not be made.
    pub(super) fn has_failed(&self, item: &Item) -> bool {
        let mut new_names = item.name.ancestors().take_while(|name| *name != item.anchor);
        !self.failures.is_empty() && new_names.any(|name| self.failures.contains_key(&name))
    }

    /// What has come of it, once it is carried out.
    pub(super) fn changes(&self) -> FolderChanges {
        let mut changes = FolderChanges { unchanged: self.unchanged, ..FolderChanges::default() };
        let shown = |name: &Name, is_folder| format!("{name}{}", if is_folder { "/" } else { "" });
        for item in self.items.iter().filter(|item| !self.has_failed(item)) {
            let names = if item.old.is_some() { &mut changes.updated } else { &mut changes.created };
            names.add(|| shown(&item.name, item.new.is_folder()));
        }
        for (name, _) in self.modes.iter().filter(|(name, _)| !name.is_root()) {
            changes.updated.add(|| name.to_string());
        }
        for (name, is_folder) in self.removals.iter().rev().filter(|(name, _)| !self.failures.contains_key(name)) {
            changes.deleted.add(|| shown(name, *is_folder));
        }
        for (name, why) in &self.failures {
            changes.failed.add(|| format!("{name}: {why}"));
        }
        changes
    }
}

/// Why `new` cannot take the place of `old`.
fn obstacle<'a>(new: &'a Entry, old: Option<&'a Entry>) -> Option<&'a str> {
    let special = (new.kind == Kind::Special).then_some("a device, socket or FIFO is not copied");
    let conflict = old.filter(|old| !old.can_become(new)).map(|old| match old.kind {
        Kind::Folder if old.is_mount => "another file system is mounted in its place",
        Kind::Folder => "a folder is in its place; only `delete` removes that, if it and all in it are not excluded",
        Kind::Link(_) => "a link is in the folder's place; only `delete` removes that",
        Kind::File => "a file is in the folder's place; only `delete` removes that",
        Kind::Special => "a device is in its place; only `delete` removes that",
    });
    new.problem.as_deref().or(special).or(old.and_then(|old| old.problem.as_deref())).or(conflict)
}
