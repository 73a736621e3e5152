//! The token that guards what is served over HTTP, and handing it to the user's browser.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    process::Stdio,
    time::Duration,
};

use boardhand_api::{Code, Error};

use crate::lab::Lab;

const TOKEN_CHARS: std::ops::RangeInclusive<usize> = 32..=256;
/// How long a browser gets to start, and to read the file that leads it on.
const BROWSER_START: Duration = Duration::from_secs(60);
const OPENER: &str = if cfg!(windows) {
    "explorer.exe"
} else if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

/// A random token, or the one in `file`, which gets a random one if it does not exist.
/// Only a person may name a file.
pub fn token(lab: &Lab, file: Option<&Path>) -> Result<String, Error> {
    let fresh = uuid::Uuid::new_v4().simple().to_string();
    let unusable = |path: &Path, error| {
        Error::new(Code::Io, format!("cannot use the token file {}: {error}", path.display()))
            .with_hint("Name a file that does not exist yet, in a folder that does: it gets a random token.")
    };
    let token = match file {
        Some(path) => keep(path, fresh).map_err(|error| unusable(path, error))?,
        None => fresh,
    };
    lab.add_secret(&token);
    Ok(token)
}

/// Shows one of our own pages. Any user can read a program's arguments, so the browser is given
/// a private file that leads to `url`.
pub fn show_in_browser(lab: &Lab, url: &str) -> io::Result<()> {
    fs::create_dir_all(&lab.environment.state_dir)?;
    let mut page =
        tempfile::Builder::new().prefix("console-").suffix(".html").tempfile_in(&lab.environment.state_dir)?;
    write!(page, "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={url}\">")?;
    let page = page.into_temp_path();
    let mut opener = tokio::process::Command::new(OPENER);
    opener.arg(&page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    tokio::spawn(async move {
        tokio::time::sleep(BROWSER_START).await;
        drop(page);
    });
    Ok(())
}

fn keep(path: &Path, fresh: String) -> io::Result<String> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Ok(mut file) => return writeln!(file, "{fresh}").map(|()| fresh),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    let mut text = String::new();
    File::open(path)?.take(2 * *TOKEN_CHARS.end() as u64).read_to_string(&mut text)?;
    let token = text.trim_start_matches('\u{feff}').trim();
    let is_plain = token.chars().all(|char| char.is_ascii_alphanumeric() || "-_".contains(char));
    if is_plain && TOKEN_CHARS.contains(&token.len()) {
        return Ok(token.into());
    }
    let (least, most) = TOKEN_CHARS.into_inner();
    Err(io::Error::other(format!("a token is {least} to {most} letters, digits, - and _")))
}
