//! The variant of the board that has users, as the `user-board` script builds it.
//!
//! | user | shell | sudo | its `su` |
//! |---|---|---|---|
//! | `pi`, who also runs adbd | ash | with the password | BusyBox's |
//! | `deb` | bash | with the password | util-linux's |
//! | `ops` | ash | with no password | BusyBox's |
//! | `guest` | ash | not in sudoers | BusyBox's |

use std::path::PathBuf;

use crate::{Missing, board, cache, debian};

/// Every user's but root's. Both are of the kind that is masked everywhere.
pub const USER_PASSWORD: &str = "Users-pw-4711";
pub const ROOT_PASSWORD: &str = "Admin-pw-0815";

pub(crate) fn image() -> Result<PathBuf, Missing> {
    let board = board::image()?;
    let recipe = format!("{}{USER_PASSWORD}{ROOT_PASSWORD}{}", include_str!("../user-board"), board::edition(&board));
    Ok(cache::built("user-board", &recipe, |folder| {
        let mut build = debian::script("user-board");
        build.arg(folder).arg(board).arg(debian::lists()).args([USER_PASSWORD, ROOT_PASSWORD]);
        build
    }))
}
