//! `boardhand completions` and `man`, which derive from the same declarations as the help.

use std::{fs, path::Path};

use boardhand_api::{Code, Error};
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Arguments, context::show};

pub(super) fn completions(shell: Shell) -> u8 {
    // The library panics if it cannot write, as after `| head`.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "boardhand", &mut script);
    show(String::from_utf8_lossy(&script));
    0
}

pub(super) fn man(folder: &Path) -> Result<u8, Error> {
    let written = fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Arguments::command(), folder));
    written.map(|()| 0).map_err(|error| {
        Error::new(Code::Io, format!("cannot write to {}: {error}", folder.display()))
            .with_hint("Name a folder of yours, such as ~/.local/share/man/man1.")
    })
}
