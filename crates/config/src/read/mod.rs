//! From the file's text to checked settings.
//!
//! A key is declared by asking its [`Section`] for it. That one call makes it a known key, and the
//! [`Field`] that it returns lists the value, names the key in errors, and claims trust for it.

mod allow;
mod board;
mod debug;
mod elevation;
mod field;
mod labgrid;
mod power;
mod profile;
mod reader;
mod remote;
mod secret;
mod section;
mod top;
mod triage;
mod unlock;
pub mod yaml;

use std::path::PathBuf;

pub use allow::base_folder;
pub use field::{Field, Result, pattern};
pub use reader::Reader;
pub use section::Section;
use yaml::Node;

use crate::trust::Claims;
use crate::{Config, Environment};

/// A config file as it stands, with everything else that decides how it is read.
#[derive(PartialEq)]
pub struct Document {
    pub path: PathBuf,
    pub text: String,
    /// Named by the user or in their config folder, rather than found in the working directory.
    pub users_own: bool,
    pub trusted_digest: Option<String>,
    /// See [`Conventions`](crate::extension::Conventions).
    pub is_foreign: bool,
    pub included: Vec<IncludedFile>,
}

#[derive(PartialEq)]
pub struct IncludedFile {
    /// The file's name without its extension.
    pub name: String,
    pub path: PathBuf,
    /// Its text, or why it cannot be read.
    pub text: Result<String, String>,
}

impl Document {
    /// What the user must do for a withheld setting to take effect.
    pub fn remedy(&self) -> String {
        if self.users_own {
            format!("a restart or `boardhand trust --config {}`", self.path.display())
        } else {
            "`boardhand trust` in the working directory".into()
        }
    }
}

/// All that the result of a read depends on.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// `None` gives the defaults, as the variables change them.
    pub document: Option<&'a Document>,
    pub environment: &'a Environment,
    pub approved: &'a Claims,
    pub previous: Option<&'a Config>,
    /// Whether the defaults stand in for a file that cannot be read.
    pub is_fallback: bool,
}

pub struct Output {
    /// Claims that are not approved are withheld from the boards. `allow` is as written.
    pub config: Config,
    /// Every claim that the file makes.
    pub claims: Claims,
    /// The keys that `allow` comes from.
    pub guarded: Vec<String>,
}

pub fn config(inputs: Inputs) -> Result<Output> {
    let root = inputs.document.map_or(Ok(Node::NULL), |document| yaml::parse(&document.text, &document.path))?;
    let reader = Reader::new(inputs);
    let config = Field::root(&root, &reader).section(top::config)?;
    Ok(reader.finish(config))
}
