//! The user's own tools, prompts and resources, each kind in a folder with a list.

mod mustache;
mod script;
mod words;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use boardhand_compat::config::SetName;
use boardhand_config::{Config, FileAccess};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc;

pub use self::script::{Script, Streams};
use crate::{
    Code, Error, Lab,
    lab::Visit,
    limits,
    sandbox::{disk, text::Text},
};

/// The lists are compared, not subscribed to. That also sees a folder that appears later or gains
/// trust, and works on network drives and in containers, which send no events.
const LOOK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Catalog {
    Tools,
    Prompts,
    Resources,
    ResourceTemplates,
}

impl Catalog {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::ResourceTemplates];

    fn folder(self, config: &Config) -> Option<PathBuf> {
        let dirs = config.dirs();
        match self {
            Self::Tools => dirs.tools,
            Self::Prompts => dirs.prompts,
            Self::Resources | Self::ResourceTemplates => dirs.resources,
        }
    }

    fn file(self, config: &Config) -> Option<PathBuf> {
        Some(self.folder(config)?.join(match self {
            Self::Tools => "tools-list.json",
            Self::Prompts => "prompts-list.json",
            Self::Resources => "resources-list.json",
            Self::ResourceTemplates => "resources-templates-list.json",
        }))
    }

    /// `None` if there is no such list.
    fn read<T: DeserializeOwned>(self, config: &Config) -> Result<Option<Vec<T>>, Error> {
        let Some(path) = self.file(config) else { return Ok(None) };
        let broken = |cause: String| {
            Error::new(Code::InvalidConfig, format!("{}: {cause}", path.display()))
                .with_hint("The user can correct that file; it is read again at the next call.")
        };
        let bytes = match list_bytes(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|error| broken(error.to_string()))?,
        };
        let text = Text::decode(&bytes).map_err(|error| broken(error.message))?;
        let entries: Vec<Value> =
            serde_json::from_str(&text.content).map_err(|error| broken(format!("not a JSON array: {error}")))?;
        let entry = |(number, entry)| {
            T::deserialize(unquoted(entry)).map_err(|error| broken(format!("entry {number}: {error}")))
        };
        (1_u32..).zip(entries).map(entry).collect::<Result<_, _>>().map(Some)
    }
}

/// Takes `"8"` for a resource's size, and `"true"` for whether a prompt's argument is required.
fn unquoted(mut entry: Value) -> Value {
    let unquote = |value: &mut Value| {
        if let Some(bare) = value.as_str().and_then(|text| serde_json::from_str(&text.to_lowercase()).ok()) {
            *value = bare;
        }
    };
    entry.get_mut("size").into_iter().for_each(unquote);
    let arguments = entry.get_mut("arguments").and_then(Value::as_array_mut).into_iter().flatten();
    arguments.filter_map(|argument| argument.get_mut("required")).for_each(unquote);
    entry
}

fn list_bytes(path: &Path) -> io::Result<Vec<u8>> {
    match fs::metadata(path)? {
        metadata if metadata.is_file() && metadata.len() <= limits::FILE_WRITE_BYTES as u64 => fs::read(path),
        _ => Err(io::Error::other("it is not a regular file of at most 1 MiB")),
    }
}

impl Lab {
    /// The entries of a list as it is now. `None` if there is no such list.
    pub fn catalog<T: DeserializeOwned>(&self, catalog: Catalog) -> Result<Option<Vec<T>>, Error> {
        catalog.read(&self.config())
    }

    /// Names each list that changes from now on, until the receiver is dropped.
    pub fn watch_catalogs(self: &Arc<Self>) -> mpsc::Receiver<Catalog> {
        let look = |lab: &Lab| {
            let config = lab.config();
            Catalog::ALL.map(|catalog| catalog.file(&config).and_then(|path| list_bytes(&path).ok()))
        };
        let (lab, (changes, receiver)) = (self.clone(), mpsc::channel(Catalog::ALL.len()));
        let mut seen = look(self);
        // A server that can never have a list stays asleep.
        let config = self.config();
        if config.has_list_folders {
            tokio::spawn(async move {
                while tokio::time::timeout(LOOK_INTERVAL, changes.closed()).await.is_err() {
                    let earlier = std::mem::replace(&mut seen, tokio::task::block_in_place(|| look(&lab)));
                    for at in (0..seen.len()).filter(|&at| seen[at] != earlier[at]) {
                        changes.send(Catalog::ALL[at]).await.ok();
                    }
                }
            });
        }
        receiver
    }

    /// The file `NAME.md` of the prompts' folder, with `values` filled in.
    pub fn prompt_text(&self, name: &str, values: &BTreeMap<String, String>) -> Result<String, Error> {
        let file = format!("{name}.md");
        let named = |error: Error| Error { message: format!("{file}: {}", error.message), ..error };
        let template = Text::decode(&self.catalog_file(Catalog::Prompts, &file)?).map_err(named)?.content;
        mustache::render(&template.replace("\r\n", "\n"), values).map_err(|cause| named(Error::invalid(cause)))
    }

    /// A file of the resources' folder: its text, or else its bytes.
    pub fn resource(&self, path: &str) -> Result<Result<String, Vec<u8>>, Error> {
        let bytes = self.catalog_file(Catalog::Resources, path)?;
        let Ok(Text { mut content, .. }) = Text::decode(&bytes) else { return Ok(Err(bytes)) };
        self.secrets().mask(&mut content);
        Ok(Ok(content))
    }

    fn catalog_file(&self, catalog: Catalog, path: &str) -> Result<Vec<u8>, Error> {
        let config = self.config();
        self.keep_secrets_of(&config);
        let folder = catalog.folder(&config).filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| Error::new(Code::NotFound, "there is no such folder"))?;
        let place = config.confined(&folder, &folder.join(path), FileAccess::Read)?;
        if place.rest.iter().any(|name| name.as_encoded_bytes().starts_with(b".")) {
            return Err(Error::new(Code::NotAllowed, "no name in the path may start with a dot"));
        }
        let mut bytes = tokio::task::block_in_place(|| disk::read(&place))?;
        self.secrets().mask_bytes(&mut bytes);
        Ok(bytes)
    }
}

impl Visit<'_> {
    /// Where scripts run, and where the relative paths of slots and the sandbox start.
    pub(crate) fn work_dir(&self) -> PathBuf {
        let beside_config = self.lab.compat.yaml_folder.clone().filter(|_| self.caller.set == SetName::PtyServer);
        self.config.dirs().work.or(beside_config).unwrap_or_else(|| self.caller.cwd.clone())
    }
}
