//! The process that acquires a place, and releases it when its last user has let go or died.
//!
//! A release takes as long as the exporter needs to stop ser2net, which may be more than our exit
//! has. And the coordinator drops a call whose client has left, with the place half acquired or
//! half released. So both are done by a second process of this program, which outlives the first.

use std::{env, ffi::OsString, io::Write, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{Coordinator, Farm, FarmError, locks::PlaceLocks};
use crate::{Address, OrLog};

/// The program must answer this subcommand by calling [`keep_place`] with what follows it.
pub const KEEPER_COMMAND: &str = "keep-labgrid-place";
/// The one line that it prints, unless that is an error.
const ACQUIRED: &str = "acquired";

/// Returns once the place is acquired, or with why it is not.
pub(super) async fn start(Farm { coordinator, user }: &Farm, place: &str, locks: &PlaceLocks) -> Result<(), String> {
    let failed = |error| format!("the process that was to hold it has failed: {error}");
    let mut command = Command::new(env::current_exe().map_err(failed)?);
    command.args([KEEPER_COMMAND, &coordinator.host, &coordinator.port.to_string(), user, place]).arg(&locks.0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    // Out of reach of what ends our process group or console.
    #[cfg(unix)]
    command.process_group(0);
    #[cfg(windows)]
    command.creation_flags(windows_sys::Win32::System::Threading::CREATE_NO_WINDOW);
    let output = command.spawn().map_err(failed)?.stdout.ok_or("its process has no output")?;
    match BufReader::new(output).lines().next_line().await.map_err(failed)? {
        Some(line) if line == ACQUIRED => Ok(()),
        refusal => Err(refusal.unwrap_or("the process that was to hold it has ended".into())),
    }
}

/// The main function of the keeper process. At `stop` it releases the place even if it still has users.
pub async fn keep_place(arguments: &[OsString], stop: impl Future) {
    let [host, port, user, place, locks] = arguments else { return };
    let [host, port, user, place] = [host, port, user, place].map(|word| word.to_string_lossy().into_owned());
    let Ok(port) = port.parse() else { return };
    let (farm, locks) = (Farm { coordinator: Address { host, port }, user }, PlaceLocks(locks.into()));
    let _as_keeper = match locks.enter_as_keeper() {
        Ok(file) => file,
        Err(error) => return say(&error.to_string()),
    };
    let mut coordinator = match acquire(&farm, &place).await {
        Ok(coordinator) => coordinator,
        Err(error) => return say(&error.to_string()),
    };
    say(ACQUIRED);
    let _alone = tokio::select! {
        // Should the user acquire it again by hand, it is not ours to release.
        _ = coordinator.loss_of(&place) => return,
        alone = locks.vacancy() => alone.ok(),
        _ = stop => None,
    };
    let again = async { Coordinator::connect(&farm).await?.release(&place).await };
    if coordinator.release(&place).await.is_err()
        && let Err(error) = again.await
    {
        locks.note_failure(&error.to_string());
    }
}

async fn acquire(farm: &Farm, place: &str) -> Result<Coordinator, FarmError> {
    let mut coordinator = Coordinator::connect(farm).await?;
    coordinator.acquire(place).await?;
    Ok(coordinator)
}

/// The parent may be gone.
fn say(line: &str) {
    writeln!(std::io::stdout(), "{}", line.replace('\n', " ")).or_log("answer the process that asked for the place");
}
