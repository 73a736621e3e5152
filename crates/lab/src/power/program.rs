//! Running a power or flash command so that it can finish without us.
//!
//! It prints into a file and not into a pipe, whose loss at our exit would kill it halfway.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use boardhand_api::{Code, Error};
use boardhand_config::{HostCommand, configured_program};
use boardhand_console::{Excerpt, Page, Transcript, UTF_8};
use boardhand_link::{OrLog, output_as_utf8};
use boardhand_session::{FileLock, record};
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

const READ_BYTES: u64 = 256 * 1024;
const SHOWN_CHARS: usize = 2000;

pub(super) fn output_file(path: &Path) -> Result<File, Error> {
    // What an earlier program has left running may have it open, and then Windows can keep a deleted file's name taken.
    let old = path.with_extension(format!("{:08x}", fastrand::u32(..)));
    fs::rename(path, &old).and_then(|()| fs::remove_file(&old)).or_log("remove the last command's output");
    let file = record::create(path).and_then(|_| continued_file(path));
    file.map_err(|error| Error::new(Code::Io, format!("cannot write {}: {error}", path.display())))
}

/// On Windows, the programs of Git and MSYS2 cannot write to a file that is open only for appending.
pub(super) fn continued_file(path: &Path) -> io::Result<File> {
    let mut file = File::options().write(true).append(cfg!(unix)).create(true).truncate(false).open(path)?;
    file.seek(SeekFrom::End(0)).map(|_| file)
}

/// Its exit code.
pub(super) async fn run(
    HostCommand { argv, cwd, timeout }: &HostCommand,
    hidden_variables: &[&str],
    output: &File,
    lock: &FileLock,
    cancelled: &CancellationToken,
) -> Result<i32, Error> {
    let (program, arguments) = argv.split_first().ok_or_else(|| Error::invalid("the command is empty"))?;
    let failed = |error: io::Error| {
        let code = if error.kind() == io::ErrorKind::NotFound { Code::NotFound } else { Code::Io };
        Error::new(code, format!("cannot run {program}: {error}"))
            .with_hint("The user can install it on boardhand's PATH, or give its path in the config.")
    };
    let mut command = Command::new(configured_program(program));
    command.args(arguments).current_dir(cwd).stdin(lock.as_input().map_err(failed)?);
    command.stdout(output.try_clone().map_err(failed)?).stderr(output.try_clone().map_err(failed)?);
    // Most flashers are Python programs, which hold back what they print into a file.
    command.env("PYTHONUNBUFFERED", "1").env("PYTHONIOENCODING", "utf-8");
    for name in hidden_variables {
        command.env_remove(name);
    }
    let (mut child, kill_tree) = spawn_tree(&mut command).map_err(failed)?;
    let stopped = tokio::select! {
        status = child.wait() => {
            let status = status.map_err(failed)?;
            return status.code().ok_or_else(|| Error::new(Code::Io, format!("{program} was ended: {status}")));
        }
        () = cancelled.cancelled() => Error::new(Code::Cancelled, format!("{program} was ended on request")),
        () = tokio::time::sleep(*timeout) => {
            Error::new(Code::LimitExceeded, format!("{program} was ended after {} ms", timeout.as_millis()))
                .with_hint("If it needs longer, the user can raise its `timeoutMs` in the config.")
        }
    };
    kill_tree();
    child.kill().await.or_log("end the power or flash command");
    Err(stopped)
}

/// Out of reach of a Ctrl-C that is meant for us.
#[cfg(unix)]
pub(super) fn apart(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

#[cfg(windows)]
pub(super) fn apart(command: &mut Command) -> &mut Command {
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    command.creation_flags(CREATE_NO_WINDOW)
}

/// The program, and what ends all that it starts. A flasher is often a wrapper, whose own child does the writing.
#[cfg(unix)]
fn spawn_tree(command: &mut Command) -> io::Result<(Child, impl FnOnce() + use<>)> {
    use rustix::process::{Pid, Signal, kill_process_group};
    let child = apart(command).spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id as i32));
    Ok((child, move || group.into_iter().for_each(|group| _ = kill_process_group(group, Signal::KILL))))
}

#[cfg(windows)]
fn spawn_tree(command: &mut Command) -> io::Result<(Child, impl FnOnce() + use<>)> {
    let (job, child) = boardhand_link::Job::spawn_lasting(command)?;
    Ok((child, move || job.kill()))
}

/// The end of the file, with progress bars in their last state.
pub(super) fn output(path: &Path) -> String {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(READ_BYTES)))?;
        file.take(READ_BYTES).read_to_end(&mut bytes)
    });
    if let Err(error) = read {
        return format!("[boardhand: cannot read {}: {error}]", path.display());
    }
    let (mut transcript, mut page) = (Transcript::new(UTF_8, 0).verbatim(), Page::new(200, 24));
    let mut excerpt = Excerpt::tail(SHOWN_CHARS);
    transcript.push(&output_as_utf8(bytes));
    transcript.by_ref().for_each(|line| page.push(line, |line| excerpt.push(line)));
    page.push(transcript.rest().line, |line| excerpt.push(line));
    page.finish(|line| excerpt.push(line));
    excerpt.finish().text.trim_end().to_owned()
}
