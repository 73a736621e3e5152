//! Running one of a board's flash recipes.

use std::path::Path;

use async_trait::async_trait;
use boardhand_api::{Code, Error, Reply};
use boardhand_config::{Board, HostCommand, Recipe};
use boardhand_link::{Port, Socket};
use boardhand_session::{JobKind, Lease};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::power::PowerResult;
use crate::{
    boards,
    context::Context,
    jobs::{self, PowerAction, power_steps},
    limits, links,
    operation::Operation,
    power::{Effect, Plan, Step},
};

const IMAGE: &str = "{image}";
const PORT: &str = "{port}";

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Flash {
    /// If not the default.
    pub board: Option<String>,
    /// As {list} shows. Default: the only one.
    pub recipe: Option<String>,
    /// A local file, if the recipe takes one.
    pub image: Option<String>,
    /// Regex to wait for after the restart.
    pub wait_for: Option<String>,
    /// Ends the wait for the boot this long after the command's end, for a caller who waits out the command.
    #[schemars(skip)]
    pub boot_timeout_ms: Option<u64>,
    /// Ends the wait only. Default 45000.
    pub timeout_ms: Option<u64>,
}

#[async_trait]
impl Operation for Flash {
    const NAME: &'static str = "flash";
    type Output = PowerResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        let board = boards::find(cx, self.board.as_deref())?;
        let recipe = find(&board, self.recipe.as_deref())?;
        jobs::awaited(&board, self.wait_for.as_deref())?;
        recipe.resets.then(|| reset_steps(&board)).transpose()?;
        image_path(cx, &recipe.command.clone().map_err(Error::untrusted)?, self.image.as_deref()).map(drop)
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<PowerResult>, Error> {
        let Self { board, recipe, image, wait_for, boot_timeout_ms, timeout_ms } = self;
        let deadline = Instant::now() + limits::wait("timeout_ms", timeout_ms.unwrap_or(45_000))?;
        cx.check_config()?;
        let board = boards::find(cx, board.as_deref())?;
        let recipe = find(&board, recipe.as_deref())?;
        let awaited = jobs::awaited(&board, wait_for.as_deref())?;
        let boot_limit = boot_timeout_ms.map(|ms| limits::wait("the timeout", ms)).transpose()?;
        let command = recipe.command.clone().map_err(Error::untrusted)?;
        let image = image_path(cx, &command, image.as_deref())?;
        let after = if recipe.resets { reset_steps(&board)? } else { Vec::new() };
        let releases_probe = recipe.releases_probe.unwrap_or_else(|| !uses_server(&board, &command));
        let server = if releases_probe { None } else { links::server_setup(cx.environment(), &board)? };
        jobs::check_idle(cx, &board)?;
        // A chip in its ROM loader may show no port until it has been flashed.
        let console = match boards::console_before_power(cx, &board).await {
            Err(error) if error.code == Code::NotFound || !recipe.releases_port => None,
            console => console?,
        };
        let port =
            console.as_ref().and_then(|console| console.session().endpoint().device()).or(configured_port(&board));
        let command = fill(command, image.as_deref(), port.as_deref())?;

        let label = format!("flash {}", recipe.name);
        let mut lease = None;
        if let Some(console) = &console {
            let job = lease.insert(Lease::take(console.session(), JobKind::StateChange, &label, deadline).await?).job();
            job.commit();
            job.outlive_wait();
            // The power job tells how it ends.
            console.mark_end_reported(cx.caller, job);
        }
        let flashing = if recipe.releases_port { Step::Lend(command.clone()) } else { Step::Run(command.clone()) };
        let mut plan = jobs::plan(cx, &board, label, Effect::Rewrites, [vec![flashing], after].concat(), console)?;
        match (&mut plan.probe, releases_probe) {
            (Some(probe), true) => probe.lent_to.push(command),
            (Some(probe), false) => {
                probe.lent_to.retain(|lent_to| *lent_to != command);
                probe.needed_server = server;
            }
            (None, _) => {}
        }
        let plan = Plan { awaited, boot_limit, ..plan };
        plan.prepare().await;
        let job = cx.lab.power_jobs.start(plan, lease)?;
        Ok(jobs::follow_power_job(cx, &job, deadline).await.map(Into::into))
    }
}

/// As an absolute path, which no program can take for an option.
fn image_path(cx: &Context<'_>, command: &HostCommand, image: Option<&str>) -> Result<Option<String>, Error> {
    match (image, command.argv.iter().any(|word| word.contains(IMAGE))) {
        (None, false) => Ok(None),
        (None, true) => Err(Error::invalid("this recipe needs `image`")),
        (Some(_), false) => Err(Error::invalid("this recipe takes no `image`: its command has no {image}")),
        (Some(image), true) => {
            let authority = cx.authority();
            let unreadable = |error| Error::new(Code::NotFound, format!("cannot read the image {image}: {error}"));
            let (_, path) =
                authority.files(&cx.caller.cwd, &cx.config).open_to_send(Path::new(image))?.map_err(|error| {
                    unreadable(error).with_hint("Check its path; a relative one starts at the working directory.")
                })?;
            let text = path.into_os_string().into_string();
            text.map(Some).map_err(|path| Error::invalid(format!("{} is not valid Unicode", path.display())))
        }
    }
}

fn find<'a>(board: &'a Board, name: Option<&str>) -> Result<&'a Recipe, Error> {
    let names = Vec::from_iter(board.recipes.iter().map(|recipe| recipe.name.as_str())).join(", ");
    match (board.recipes.as_slice(), name) {
        ([], _) => Err(Error::new(Code::Unsupported, format!("the config has no devices.{}.flash", board.name))
            .with_hint("The user can add a recipe there, such as app: {command: [west, flash]}.")),
        ([only], None) => Ok(only),
        (all, _) => all
            .iter()
            .find(|recipe| Some(recipe.name.as_str()) == name)
            .ok_or_else(|| Error::invalid(format!("`recipe` has to be one of {}'s: {names}", board.name))),
    }
}

/// Whether the flasher goes through the GDB server, as gdb's `load` does.
fn uses_server(board: &Board, HostCommand { argv, .. }: &HostCommand) -> bool {
    let place = board.debug.as_ref().and_then(|debug| match debug.connect.as_ref()? {
        Socket::Unix(path) => Some(path.file_name()?.to_string_lossy().into_owned()),
        socket => Some(format!(":{}", socket.address()?.port)),
    });
    let is_gdb = argv
        .first()
        .and_then(|program| Path::new(program).file_stem()?.to_str())
        .is_some_and(|name| name.contains("gdb"));
    is_gdb || place.is_some_and(|place| argv.iter().any(|word| word.contains(&place)))
}

fn reset_steps(board: &Board) -> Result<Vec<Step>, Error> {
    let message = format!("the recipe has `reset`, but {} has neither power.reset nor power.cycle", board.name);
    power_steps(board, PowerAction::Reset)?
        .or(power_steps(board, PowerAction::Cycle)?)
        .ok_or(Error::new(Code::InvalidConfig, message))
}

fn configured_port(board: &Board) -> Option<String> {
    let port = &board.serial.as_ref()?.settings.port;
    (!matches!(port, Port::Usb { .. } | Port::Place(_))).then(|| port.to_string())
}

fn fill(command: HostCommand, image: Option<&str>, port: Option<&str>) -> Result<HostCommand, Error> {
    let (image, program) = (image.unwrap_or_default(), command.argv.first().map_or("", String::as_str));
    let fill = |word: &String| {
        let image = match word.as_str() {
            IMAGE => as_argument(image, program)?,
            _ if word.contains(IMAGE) => among_text(image)?,
            _ => String::new(),
        };
        let no_port =
            || Error::new(Code::NotFound, "the recipe needs {port}, and the board's serial port is not there");
        let port = if word.contains(PORT) { port.ok_or_else(no_port)? } else { "" };
        Ok(Vec::from_iter(word.split(IMAGE).map(|text| text.replace(PORT, port))).join(&image))
    };
    Ok(HostCommand { argv: command.argv.iter().map(fill).collect::<Result<_, Error>>()?, ..command })
}

/// cmd.exe has no arguments: it reads its whole command line as code.
fn as_argument(image: &str, program: &str) -> Result<String, Error> {
    let is_cmd = cfg!(windows) && Path::new(program).file_stem().is_some_and(|name| name.eq_ignore_ascii_case("cmd"));
    match image.chars().find(|char| is_cmd && "&^%".contains(*char)) {
        Some(odd) => Err(unfit("gives the image to cmd.exe", odd)),
        None => Ok(image.into()),
    }
}

/// There it may be read as code: by `sh -c`, or as OpenOCD's Tcl, in which a backslash is an escape.
fn among_text(image: &str) -> Result<String, Error> {
    let image = if cfg!(windows) { image.replace(r"\\?\UNC\", "//").replace('\\', "/") } else { image.into() };
    let is_plain = |char: char| char.is_alphanumeric() || "/._-+@".contains(char) || (cfg!(windows) && char == ':');
    match image.chars().find(|char| !is_plain(*char)) {
        Some(odd) => Err(unfit("puts the image among other text", odd)),
        None => Ok(image),
    }
}

fn unfit(use_of_it: &str, odd: char) -> Error {
    Error::invalid(format!("the recipe {use_of_it}, so its path cannot hold {odd:?}"))
        .with_hint("Copy the image to a plainer path.")
}
