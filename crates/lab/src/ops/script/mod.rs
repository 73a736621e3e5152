//! Running one of the user's scripts.

use std::{
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use boardhand_api::{Code, CommandStatus, Error, Masked, OperationResult, Output, Reply, Status, text::Parts};
use boardhand_config::{Authority, Local};
use boardhand_console::{Excerpt, Line, LineKind};
use boardhand_link::{Captured, Finished, PipeSettings, output_as_utf8, run_once};
use boardhand_session::Executed;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{context::Context, folders::Catalog, limits, operation::Operation, words};

/// Of each stream. A picture in base64 must fit.
const KEPT_BYTES: usize = 8 << 20;

#[derive(Serialize)]
pub struct Script {
    /// As in the list of tools.
    pub name: String,
    pub arguments: String,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
pub struct ScriptResult {
    #[serde(flatten)]
    pub command: CommandStatus,
    #[serde(flatten)]
    pub output: Output,
    /// The log of this run.
    pub saved_to: Option<Masked>,
    #[serde(skip)]
    pub streams: Option<Streams>,
}

/// What a script has printed, whole.
pub struct Streams {
    pub stdout: Masked,
    pub stderr: Masked,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
}

#[async_trait]
impl Operation for Script {
    const NAME: &'static str = "script";
    type Output = ScriptResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<ScriptResult>, Error> {
        let Self { name, arguments } = self;
        cx.check_config()?;
        let path = script_path(cx, &name)?;
        limits::check("the length of `arguments` in bytes", arguments.len() as u64, limits::COMMAND_BYTES as u64)?;
        let words = words::split(&arguments, cfg!(windows)).map_err(Error::invalid)?;
        cx.authority().allowlist().map_or(Ok(()), |list| list.script_arguments(&words))?;
        let (program, before) = starter(path)?;
        let args = [before, words.clone()].concat();
        let settings = PipeSettings { program, args, cwd: Some(cx.work_dir()), env: Default::default() };
        let (limit, started_at) = (cx.config.script_timeout, Timestamp::now());
        let Finished { stdout, stderr, ending } = cx.run_program(run_once(&settings, limit, KEPT_BYTES)).await?;

        let mut reply = Reply::<ScriptResult>::of(Status::Done);
        reply.result.command.executed = Some(Executed::Yes);
        let streams = Streams { stdout: printed(cx, stdout, &mut reply), stderr: printed(cx, stderr, &mut reply) };
        reply.result.command.exit_code = ending.as_ref().and_then(|ending| ending.exit_code);
        let outcome = ending.as_ref().map_or_else(
            || format!("the script was ended after {} s", limit.as_secs()),
            |ending| ending.detail.replace("program", "script"),
        );
        if reply.result.command.exit_code.is_none() {
            reply.status = Some(if ending.is_some() { Status::Done } else { Status::Timeout });
            reply.error = Some(match ending {
                Some(_) => Error::new(Code::Io, &outcome),
                None => Error::new(Code::LimitExceeded, &outcome).with_hint("The user can raise `timeoutMicrosec`."),
            });
        }
        let mut heading = format!("script: {name}\narguments: {words:?}\nstarted: {started_at:.3}\nresult: {outcome}");
        cx.secrets().mask(&mut heading);
        match tokio::task::block_in_place(|| record(cx, &name, started_at, &heading, &streams)) {
            Ok(path) => reply.result.saved_to = Some(Masked::new(path.display().to_string(), &cx.secrets())),
            Err(error) => reply.notes.push(format!("The output could not be saved in the log folder: {error}.").into()),
        }
        (reply.result.output, reply.result.streams) = (excerpt(cx, &streams), Some(streams));
        Ok(reply)
    }

    fn refused() -> ScriptResult {
        ScriptResult { command: CommandStatus::not_run(), ..ScriptResult::default() }
    }
}

impl OperationResult for ScriptResult {
    fn describe(&self, parts: &mut Parts) {
        self.command.describe(parts);
        self.output.describe(parts);
    }

    fn command(&self) -> Option<&CommandStatus> {
        Some(&self.command)
    }
}

fn script_path(cx: &Context<'_>, name: &str) -> Result<PathBuf, Error> {
    let listed = Catalog::Tools.read::<Listed>(&cx.config)?.unwrap_or_default();
    let is_plain = !name.starts_with('.') && name.chars().all(|char| char.is_alphanumeric() || "-_.".contains(char));
    let folder = Catalog::Tools.folder(&cx.config).filter(|_| is_plain && listed.iter().any(|it| it.name == name));
    let folder = folder.ok_or_else(|| {
        Error::new(Code::NotAllowed, format!("`{name:.80}` is not the plain name of a listed script"))
            .with_hint("The user can name a script with letters, digits and - _ . in tools-list.json.")
    })?;
    if let Authority::Agent(allow) = cx.authority()
        && allow.dirs.tools.is_none()
        && allow.local != Local::Everything
    {
        return Err(Error::new(Code::NotAllowed, format!("no config of the user's names {}", folder.display()))
            .with_hint("The user can start boardhand with `-y FILE`, or with `--allow local`."));
    }
    Ok(folder.join(format!("{name}.{}", if cfg!(windows) { "bat" } else { "sh" })))
}

fn printed(cx: &Context<'_>, Captured { bytes, dropped }: Captured, reply: &mut Reply<ScriptResult>) -> Masked {
    if dropped > 0 {
        reply.notes.push(format!("{dropped} bytes after the first {KEPT_BYTES} of a stream were dropped.").into());
    }
    Masked::new(String::from_utf8_lossy(&output_as_utf8(bytes)).into_owned(), &cx.secrets())
}

/// Both streams, as far as a reply holds them.
fn excerpt(cx: &Context<'_>, Streams { stdout, stderr }: &Streams) -> Output {
    let mut excerpt = Excerpt::new(cx.caller.output_chars());
    for text in stdout.lines().chain(stderr.lines()) {
        excerpt.push(Line { start: 0, end: 0, text: text.into(), kind: LineKind::Whole });
    }
    let fitted = excerpt.finish();
    // There is no session, and so no cursor to go on from.
    let text = fitted.text.replacen(" omitted, from cursor 0 ...]", " omitted ...]", 1);
    let omitted = fitted.omitted.map(|omitted| omitted.chars);
    Output { omitted, ..Output::of(text.strip_suffix('\n').unwrap_or(&text).into(), &cx.secrets()) }
}

fn record(
    cx: &Context<'_>,
    name: &str,
    started_at: Timestamp,
    heading: &str,
    streams: &Streams,
) -> io::Result<PathBuf> {
    let folder = cx.config.dirs().log.unwrap_or_else(|| cx.lab.environment.state_dir.join("logs"));
    fs::create_dir_all(&folder)?;
    let time = started_at.strftime("%Y%m%dT%H%M%S%.3fZ");
    let path = folder.join(format!("{name}-{time}-{:04x}.log", fastrand::u16(..)));
    let Streams { stdout, stderr } = streams;
    write!(fs::File::create_new(&path)?, "{heading}\n\nstdout:\n{stdout}\nstderr:\n{stderr}")?;
    Ok(path)
}

/// The program that runs `script`, and the arguments that come before the caller's.
fn starter(script: PathBuf) -> Result<(PathBuf, Vec<String>), Error> {
    let unusable = |code, cause: &str| {
        Error::new(code, format!("cannot run {}: {cause}", script.display())).with_hint("The user can mend the script.")
    };
    let head = first_line(&script).map_err(|error| unusable(Code::NotFound, &error.to_string()))?;
    if cfg!(windows) {
        // The standard library starts cmd.exe for a batch file, and quotes each word for it.
        Ok((script, Vec::new()))
    } else if head.ends_with(b"\r") || head.starts_with("\u{feff}".as_bytes()) {
        Err(unusable(Code::Unsupported, "it has CRLF line endings or a byte order mark, which shells do not take"))
    } else if head.starts_with(b"#!") {
        Ok((script, Vec::new()))
    } else {
        Ok(("/bin/sh".into(), vec![script.display().to_string()]))
    }
}

fn first_line(path: &Path) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut head = Vec::new();
    fs::File::open(path)?.take(4096).read_to_end(&mut head)?;
    head.truncate(head.iter().position(|byte| *byte == b'\n').unwrap_or(head.len()));
    Ok(head)
}
