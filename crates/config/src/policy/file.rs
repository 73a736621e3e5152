//! Which files a caller may create, replace and send.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};

use super::{Allow, PendingFile, Refusal};
use crate::paths;

/// Files that boardhand or an MCP client obeys in whichever folder it is next started.
const CONTROL_FILES: [&str; 13] = [
    "boardhand.yaml",
    "config.yaml",
    "agents.md",
    "agents.override.md",
    "claude.md",
    "claude.local.md",
    "gemini.md",
    "skill.md",
    "mcp.json",
    "mcp_config.json",
    "claude_desktop_config.json",
    "opencode.json",
    "opencode.jsonc",
];

/// Where other programs keep credentials. Other dot-names can be read, since builds land in them.
const CREDENTIALS: [&str; 12] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".android",
    ".env",
    ".netrc",
    ".npmrc",
    ".git",
    ".git-credentials",
];

pub struct FilePolicy<'a> {
    pub(super) allow: Option<&'a Allow>,
    pub(super) cwd: &'a Path,
    pub(super) protected: &'a [PathBuf],
}

impl FilePolicy<'_> {
    /// Creates a new file, and any folders that it needs. Returns it with its absolute path.
    pub fn create(&self, path: &Path) -> Result<(File, PathBuf), Refusal> {
        let asked = self.cwd.join(path);
        let named = paths::check_name(asked.file_name().unwrap_or_default());
        let created = match self.allow {
            None => named.and_then(|()| create(&asked)).map(|file| (file, asked.clone())),
            Some(allow) => {
                let (root, rest) = self.writable(&asked, allow)?;
                named
                    .and_then(|()| create_below(&root, &rest))
                    .map(|file| (file, dunce::simplified(&root.join(rest)).into()))
            }
        };
        created.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Refusal::new(
                format!("{} already exists", asked.display()),
                "Choose a new name: a file is never overwritten.",
            ),
            _ => Refusal::new(
                format!("cannot create {}: {error}", asked.display()),
                "Choose a file's name in a folder that can be written to.",
            ),
        })
    }

    /// Refuses ahead of time a file that could not be written. Of a folder, it checks only that it is allowed.
    pub fn check_writable(&self, path: &Path) -> Result<(), Refusal> {
        let (Some(allow), asked) = (self.allow, self.cwd.join(path)) else { return Ok(()) };
        locate(&asked, self.cwd, allow)?;
        if asked.is_dir() { Ok(()) } else { self.writable(&asked, allow).map(drop) }
    }

    /// Opens a regular file for sending. Returns it with its absolute path.
    pub fn open_to_send(&self, path: &Path) -> Result<io::Result<(File, PathBuf)>, Refusal> {
        let asked = self.cwd.join(path);
        let Some(allow) = self.allow else {
            return Ok(require_regular(asked.metadata().map(|it| it.is_file()))
                .and_then(|()| Ok((File::open(&asked)?, asked))));
        };
        let (root, real) = locate(&asked, self.cwd, allow)?;
        let rest = real.strip_prefix(&root).unwrap_or(&real);
        if is_protected(&real, self.protected) || is_credential(rest) {
            return Err(Refusal::new(
                format!("{} is a place for settings or secrets", asked.display()),
                "The user can send it with `boardhand push`.",
            ));
        }
        let open = || {
            let (root, rest) = (Dir::open_ambient_dir(&root, ambient_authority())?, Path::new(".").join(rest));
            require_regular(root.metadata(&rest).map(|it| it.is_file()))?;
            Ok((root.open(rest)?.into_std(), dunce::simplified(&real).into()))
        };
        Ok(open())
    }

    /// Creates a file named `temporary` that will become `path`, or `name` inside `path` if that is a
    /// folder. Returns it with its final absolute path.
    pub fn start_receiving(
        &self,
        path: &Path,
        name: &str,
        temporary: &str,
    ) -> Result<io::Result<(File, PathBuf, PendingFile)>, Refusal> {
        let mut asked = self.cwd.join(path);
        if let Some(allow) = self.allow {
            // First, since on Windows even `is_dir` can open a port or log in to a server.
            locate(&asked, self.cwd, allow)?;
        }
        let is_folder = asked.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        let own_name = if is_folder { name.as_ref() } else { asked.file_name().unwrap_or_default() };
        if let Err(error) = paths::check_name(own_name) {
            return Ok(Err(error));
        }
        if is_folder {
            asked.push(name);
        }
        let (root, rest) = match self.allow {
            Some(allow) => self.writable(&asked, allow)?,
            None => {
                let real = asked.is_symlink().then(|| paths::resolve(&asked)).flatten().unwrap_or(asked);
                (real.parent().unwrap_or(self.cwd).into(), real.file_name().unwrap_or_default().into())
            }
        };
        let path = dunce::simplified(&root.join(&rest)).into();
        Ok(PendingFile::start(&root, &rest, temporary).map(|(file, pending)| (file, path, pending)))
    }

    /// The allowed folder in which `asked` may be written, and the path below that folder.
    fn writable(&self, asked: &Path, allow: &Allow) -> Result<(PathBuf, PathBuf), Refusal> {
        let (root, real) = locate(asked, self.cwd, allow)?;
        match paths::visible_below(&real, &root) {
            Some(rest) if !is_control_file(rest) && !is_protected(&real, self.protected) => Ok((root, rest.into())),
            _ => Err(Refusal::new(
                format!("{} is a place for settings or secrets", asked.display()),
                "Choose another name, such as logs/boot.log, with no part that starts with a dot.",
            )),
        }
    }
}

/// The allowed folder that holds `asked`, and `asked` with its links resolved.
pub(super) fn locate(asked: &Path, cwd: &Path, allow: &Allow) -> Result<(PathBuf, PathBuf), Refusal> {
    let outside = || {
        Refusal::new(
            format!("{} leads outside the allowed folders", asked.display()),
            "Choose a path under the working directory. The user can add folders with \
             `allow.paths` or `sandboxDir` in the config.",
        )
    };
    // Even asking about a path opens the port, or logs in to the server, that it names.
    let mut known = allow.folders().filter_map(|folder| paths::volume(folder)).chain(paths::volume(cwd));
    if paths::volume(asked).is_some_and(|volume| !known.any(|known| known == volume)) {
        return Err(outside());
    }
    let real = paths::resolve(asked).ok_or_else(outside)?;
    // Some clients start their servers in `/`, which must not open up the whole machine.
    let cwd = paths::resolve(cwd).filter(|cwd| cwd.parent().is_some());
    let roots = allow.folders().filter_map(|folder| paths::resolve(folder)).chain(cwd);
    // The deepest, so that a dot-folder which the user listed is not judged as part of another.
    let root = roots.filter(|root| real.starts_with(root)).max().ok_or_else(outside)?;
    Ok((root, real))
}

pub(super) fn is_control_file(path: &Path) -> bool {
    lowercase(path).iter().filter_map(|name| name.to_str()).any(|name| {
        // Windows drops these from a name, and takes what follows a colon for a stream.
        let name = name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' ']);
        CONTROL_FILES.contains(&name)
    })
}

pub(super) fn is_protected(real: &Path, places: &[PathBuf]) -> bool {
    let real = lowercase(real);
    protected_places(places).any(|place| real.starts_with(place))
}

/// Where each of `places` really is, in lower case.
pub(super) fn protected_places(places: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    places.iter().filter_map(|place| {
        // A link that dangles now would be filled by creating its target.
        let target = place.read_link().ok().map(|target| place.with_file_name("").join(target));
        paths::resolve(target.as_ref().unwrap_or(place)).map(|place| lowercase(&place))
    })
}

pub(super) fn is_credential(path: &Path) -> bool {
    lowercase(path).iter().any(|name| CREDENTIALS.iter().any(|it| name == *it))
}

/// In lower case, since the file systems of macOS and Windows ignore case.
pub(super) fn lowercase(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

fn create(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)
}

/// Goes through a handle on `root`, so that a link swapped in after the checks cannot lead out.
fn create_below(root: &Path, rest: &Path) -> io::Result<File> {
    fs::create_dir_all(root)?;
    let root = Dir::open_ambient_dir(root, ambient_authority())?;
    rest.parent().map_or(Ok(()), |folder| root.create_dir_all(folder))?;
    Ok(root.open_with(rest, OpenOptions::new().write(true).create_new(true))?.into_std())
}

/// Opening a FIFO could block forever, and a device must not be renamed over.
pub(super) fn require_regular(is_file: io::Result<bool>) -> io::Result<()> {
    if is_file? { Ok(()) } else { Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")) }
}
