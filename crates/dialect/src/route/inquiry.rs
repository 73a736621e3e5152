//! Running a script on a console for the sake of another link. Nobody has asked for anything to be typed here, so
//! this gives way to whatever else the console is doing.

use boardhand_session::{Activity, Cause, Failure, JobKind, Outcome, Session};
use boardhand_triage::{Prompt, State};
use tokio::{sync::oneshot, time::timeout};

use super::{find::is_half_typed, port_memory::still_running, reach_prompt};
use crate::{
    BoxedStep, CTRL_C,
    console::{Console, JobContext},
    conversation::{Conversation, crashed},
    dialects::{Dialect, run_internal},
    timing::INQUIRY_LIMIT,
};

const HALF_TYPED: &str = "a line has been begun there, and not entered";

/// The lines that `script` prints at the console's POSIX shell, after a login if need be. History does not show them.
pub fn inquire<'a>(
    console: &'a Console,
    label: &'a str,
    script: String,
    context: JobContext,
) -> BoxedStep<'a, Vec<String>> {
    Box::pin(async move {
        // Even a job that types nothing makes others doubt what they know of the console. One that is running may be short.
        if !console.session.job().is_some_and(|job| job.is_running()) {
            check_idle(&console.session)?;
        }
        let c = console.converse(JobKind::Inquiry, label, context).await?;
        let (answer, answered) = oneshot::channel();
        let job = console.spawn(c, |mut c| async move {
            let result = ask(&mut c, &script).await.map(|lines| drop(answer.send(lines)));
            (c, result.map(|()| None))
        });
        job.ended().await;
        match job.progress().outcome {
            Some(Outcome::Failed(failure)) => Err(failure),
            _ => Ok(answered.await.unwrap_or_default()),
        }
    })
}

async fn ask(c: &mut Conversation, script: &str) -> Result<Vec<String>, Failure> {
    c.refresh();
    check_idle(c.session())?;
    if is_half_typed(c) {
        return Err(in_use(HALF_TYPED));
    }
    let dialect = reach_prompt(c, None).await?;
    if dialect.shell_id().is_none() {
        return Err(no_shell(dialect));
    }
    let typed_at = c.snapshot().line_start;
    // The caller's next command may read `$?`.
    let script = format!("(r=$?;set +eux;{script};exit $r)");
    let Ok(output) = timeout(INQUIRY_LIMIT, run_internal(c, dialect, &script)).await else {
        // The script is our own, and must not keep the console.
        c.post(CTRL_C);
        return Err(Failure::new(Cause::NoPrompt, "the shell has not answered in time"));
    };
    c.session().annotate(typed_at..c.snapshot().line_start.max(typed_at), None);
    Ok(output?.lines)
}

/// Fails if the console is known to be doing anything but waiting for a login or a command.
fn check_idle(session: &Session) -> Result<(), Failure> {
    session.leave_to_person()?;
    let snapshot = session.snapshot();
    let has_text = snapshot.last_input.is_some_and(|last| !last.is_ascii_control());
    match (snapshot.state, snapshot.prompt) {
        (State::Crashed, _) => Err(crashed()),
        (State::Bootloader, _) => Err(Failure::new(Cause::NoRoute, "the board is at its bootloader")),
        (_, Some(Prompt::Password | Prompt::Question | Prompt::Pager | Prompt::Continuation)) => {
            Err(in_use(&format!("it is waiting for an answer to `{}`", snapshot.line.trim())))
        }
        (_, Some(Prompt::Shell | Prompt::Login | Prompt::Activate | Prompt::VendorCli)) => Ok(()),
        _ if let Activity::Running(command) = session.port_memory().activity => Err(still_running(&command)),
        (state, _) if snapshot.is_answering || matches!(state, State::Application | State::Busy) => {
            Err(in_use("a program is running there"))
        }
        _ if has_text => Err(in_use(HALF_TYPED)),
        _ => Ok(()),
    }
}

fn in_use(why: &str) -> Failure {
    Failure::new(Cause::Busy, why)
}

fn no_shell(dialect: &dyn Dialect) -> Failure {
    Failure::new(Cause::NoRoute, format!("it is at {}, and not at a POSIX shell", dialect.title()))
}
