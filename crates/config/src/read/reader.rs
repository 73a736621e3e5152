use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use boardhand_profile::Profiles;

use super::yaml::{self, Node};
use super::{Document, IncludedFile, Inputs, Output, Result};
use crate::listing::{self, Setting, Source};
use crate::trust::Claims;
use crate::{Config, Environment};

/// Warnings are added to replies, which a file of nonsense must not flood.
const MAX_WARNINGS: usize = 20;

/// One pass over a config: its inputs, and what it collects besides the settings.
pub struct Reader<'a> {
    pub(super) document: Option<&'a Document>,
    pub environment: &'a Environment,
    /// The config that was in force before this one.
    pub previous: Option<&'a Config>,
    /// Whether the defaults stand in for a file that cannot be read.
    pub is_fallback: bool,
    /// Where the file's relative paths start. Canonical, so that claims have one spelling.
    pub folder: PathBuf,
    /// The same folder, for commands to run in. A mapped drive's canonical name is its share's, and
    /// cmd.exe leaves such a folder for `C:\Windows`.
    pub(super) command_folder: PathBuf,
    pub(super) included: Vec<(&'a IncludedFile, Result<Node, String>)>,
    pub(super) collected: RefCell<Collected>,
    /// Those that a link may name, once they have been read.
    pub(super) profiles: RefCell<Profiles>,
    approved: &'a Claims,
    is_dry_run: Cell<bool>,
}

#[derive(Default)]
pub(super) struct Collected {
    /// Keys whose values are not in force.
    pub withheld: Vec<String>,
    pub guarded: Vec<String>,
    /// What to list for keys that are unset.
    pub defaults: Vec<Setting>,
    /// How many links lead to a host that the user has not trusted.
    pub untrusted_hosts: usize,
    /// Where the links lead that have been read of the current device.
    pub destinations: Vec<String>,
    warnings: Vec<String>,
    settings: BTreeMap<String, Setting>,
    claims: Claims,
    protected: Vec<PathBuf>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(Inputs { document, environment, approved, previous, is_fallback }: Inputs<'a>) -> Self {
        let folder = document.filter(|file| !file.is_foreign).and_then(|file| file.path.parent());
        let as_named = folder.unwrap_or(&environment.cwd);
        let folder = as_named.canonicalize().unwrap_or_else(|_| as_named.into());
        let command_folder = if cfg!(windows) { as_named.into() } else { folder.clone() };
        let parse =
            |file: &IncludedFile| yaml::parse(file.text.as_ref()?, &file.path).map_err(|error| error.to_string());
        let included = document.iter().flat_map(|it| &it.included).map(|file| (file, parse(file))).collect();
        let (collected, profiles, is_dry_run) = Default::default();
        Self {
            document,
            environment,
            previous,
            is_fallback,
            folder,
            command_folder,
            included,
            collected,
            profiles,
            approved,
            is_dry_run,
        }
    }

    pub fn has_file(&self) -> bool {
        self.document.is_some()
    }

    /// See [`Conventions`](crate::extension::Conventions).
    pub fn is_foreign(&self) -> bool {
        self.document.is_some_and(|file| file.is_foreign)
    }

    pub fn warn(&self, warning: String) {
        self.collected.borrow_mut().warnings.push(warning);
    }

    /// Keeps agents from writing to `path`.
    pub fn protect(&self, path: &Path) {
        self.collected.borrow_mut().protected.push(path.into());
    }

    /// Notes something that needs trust. Returns the terms that the user trusted for it, if any.
    pub fn claim(&self, subject: &[&str], terms: &[String]) -> Option<&'a [String]> {
        self.collected.borrow_mut().claims.insert(subject, terms);
        self.approved.terms(subject)
    }

    /// Adds a value to the listing. A later one replaces it, unless it came from a variable.
    pub(super) fn list(&self, setting: Setting) {
        let settings = &mut self.collected.borrow_mut().settings;
        if settings.get(&setting.key).is_none_or(|earlier| earlier.source != Source::Variable) {
            settings.insert(setting.key.clone(), setting);
        }
    }

    /// Runs `read`, and lists the defaults that it notes only if `keep` accepts its result.
    pub(super) fn with_defaults_if<T>(&self, keep: fn(&T) -> bool, read: impl FnOnce() -> T) -> T {
        let count = self.collected.borrow().defaults.len();
        let result = read();
        if !keep(&result) {
            self.collected.borrow_mut().defaults.truncate(count);
        }
        result
    }

    /// Runs `read` with no variables, and forgets all that it collects.
    pub(super) fn dry_run(&self, read: impl FnOnce()) {
        let collected = self.collected.take();
        self.is_dry_run.set(true);
        read();
        self.is_dry_run.set(false);
        self.collected.replace(collected);
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.is_dry_run.get()
    }

    pub(super) fn finish(&self, config: Config) -> Output {
        let Collected { mut warnings, mut settings, defaults, withheld, guarded, claims, mut protected, .. } =
            self.collected.take();
        if warnings.len() > MAX_WARNINGS {
            let rest = warnings.split_off(MAX_WARNINGS);
            warnings.push(format!("and {} more", rest.len()));
        }
        protected.sort();
        protected.dedup();
        for default in defaults {
            settings.entry(default.key.clone()).or_insert(default);
        }
        let mut settings = Vec::from_iter(settings.into_values());
        withheld.iter().for_each(|key| listing::withhold(&mut settings, key));
        Output { config: Config { warnings, settings, protected, ..config }, claims, guarded }
    }
}
