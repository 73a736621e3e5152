//! A Linux program under the board's gdbserver, and the session of its output.

use std::sync::Arc;

use boardhand_api::{Code, Error};
use boardhand_config::{LinkKind, Target};
use boardhand_debug::{Debugger, Gdbserver, Launch};
use boardhand_link::OutputEndpoint;

use crate::{
    context::Context,
    debugged::Debugged,
    limits, links,
    registry::{Entry, Open, Origin},
    sessions::{self, Need},
    words,
};

/// What a shell would act on, and so what a caller may expect to be acted on.
const SHELL_SIGNS: &str = "|&;<>$`*?";

/// A program that a call has halted. It is let go if that call is cancelled.
pub(crate) struct Hold {
    debugger: Option<Arc<Debugger>>,
    /// That of its output.
    pub(crate) session: Arc<Entry>,
}

impl Hold {
    /// Leaves it with the debugger.
    pub(crate) fn keep(mut self) -> Arc<Entry> {
        self.debugger = None;
        self.session.clone()
    }

    pub(crate) async fn let_go(mut self, cx: &mut Context<'_>) {
        if let Some(debugger) = self.debugger.take() {
            debugger.detach().await;
        }
        cx.registry().close(vec![self.session.clone()]).await;
        cx.deselect();
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.debugger.take().map(|debugger| tokio::spawn(debugger.detach()));
    }
}

/// Makes `program` the target, halted.
pub(crate) async fn open_program(
    cx: &mut Context<'_>,
    debugged: &Debugged,
    program: &str,
    attaches: bool,
) -> Result<Hold, Error> {
    let (launch, setup) = (launch(program, attaches)?, debugged.bare_setup(cx)?);
    // A halted board answers no link, and a process takes only one debugger.
    debugged.debugger().detach().await;
    let (link, shell) = shell(cx, debugged).await?;
    let (server, output) = Gdbserver::start(shell.controls()?, &launch).await?;

    let name = debugged.board.name.clone();
    let request = Open { command: Some(vec![server.path.clone()]), ..Open::default() };
    let origin = links::origin(cx, Target::Board { name, link }, &request);
    let origin = Origin { identity: format!("{} under gdbserver", origin.identity), ..origin };
    let endpoint = OutputEndpoint::new("program", format!("{} (process {})", server.path, server.pid), output);
    let entry = sessions::start_apart(cx, origin, Box::new(endpoint)).await?;
    debugged.claim(cx);
    let hold = Hold { debugger: Some(debugged.debugger()), session: entry.clone() };
    match debugged.debugger().open_program(setup, server, entry.session().board().clone()).await {
        Ok(()) => {
            debugged.kept.set_program(Some(entry.clone()));
            cx.select(entry);
            Ok(hold)
        }
        Err(error) => {
            hold.let_go(cx).await;
            Err(error.into())
        }
    }
}

fn launch(program: &str, attaches: bool) -> Result<Launch, Error> {
    limits::check("the length of `program`", program.len() as u64, limits::PATTERN_BYTES as u64)?;
    let words = words::split(program, false).map_err(|why| Error::invalid(why.replace("arguments", "program")))?;
    let sign =
        program.chars().find(|char| SHELL_SIGNS.contains(*char)).filter(|_| !program.contains(['\'', '"', '\\']));
    match (&words[..], sign) {
        (_, Some(sign)) => Err(Error::invalid(format!("`program` has {sign}, and no shell reads it")).with_hint(
            "Put that in quotes if it is meant as text. Otherwise start the program from a shell, and attach.",
        )),
        ([one], _) if attaches || one.parse::<u32>().is_ok() => Ok(Launch::Attach(one.clone())),
        ([_, ..], _) if !attaches => Ok(Launch::Start(words)),
        _ => {
            Err(Error::invalid("`program` is a program with its arguments, or to attach to one a process's name or id"))
        }
    }
}

/// The first of the board's SSH and ADB links that can be had.
async fn shell(cx: &mut Context<'_>, Debugged { board, .. }: &Debugged) -> Result<(LinkKind, Arc<Entry>), Error> {
    let mut failure = None;
    for link in board.links().filter(|link| matches!(link, LinkKind::Ssh | LinkKind::Adb)) {
        match sessions::find(cx, Some(&format!("{}/{link}", board.name)), Need::Link).await {
            Ok(entry) => return Ok((link, entry)),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or_else(|| {
        Error::new(Code::Unsupported, format!("gdbserver needs an SSH or ADB link, and {} has none", board.name))
            .with_hint("The user can add one to the config. A core file can be read over any console.")
    }))
}
