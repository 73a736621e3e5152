//! From a user's shell to root's, or another user's, with sudo or su.
//!
//! Who runs a shell is proved once, and kept under that shell's id. A command runs only in the shell whose id it
//! names, so it cannot reach the user's shell when root's has ended unseen.

use boardhand_console::Cursor;
use boardhand_link::{Elevation, ElevationMethod, Identity};
use boardhand_session::{AccessStep, Cause, Failure};
use boardhand_triage::Prompt;

use super::{answer_of_name, password::answer_of_login};
use crate::{
    CTRL_C,
    buried::{ShownPrompt, spend_prompts},
    conversation::Conversation,
    debug,
    dialects::{CommandOutput, Dialect, ShellId},
    line_editor::enter_secret,
    route::{find_shell, forget_shell, record_shell},
    timing::{LOGIN_ANSWER, STEP, WRONG_ANSWER_QUIET},
};

/// How often a question is put whose answer may have been damaged.
const MAX_QUESTIONS: usize = 4;

/// The last shell that was proved to be that of the wanted user: its id, and that user.
#[derive(Clone, Default, PartialEq)]
struct Proven(Option<(String, String)>);

/// Makes sure that the shell at the prompt is that of the configured user, if there is one. Whatever is no shell is
/// left alone.
pub(crate) async fn elevate(c: &mut Conversation, dialect: &'static dyn Dialect) -> Result<(), Failure> {
    let Some(elevation) = c.settings().elevation.clone().filter(|_| dialect.is_shell()) else { return Ok(()) };
    let user = &elevation.settings.user;
    let shell = dialect.shell_id().ok_or_else(|| failed(&elevation, &format!("this is {}", dialect.title())))?;
    let proven = |c: &Conversation| Proven(shell.current(c).map(|id| (id, user.clone())));
    if shell.current(c).is_none() || *c.state::<Proven>() != proven(c) {
        // A user's shell is not worth the time that an id takes.
        let mut caller = ask_identity(c, shell, &elevation).await?;
        if elevation.is_reached(&caller) && shell.current(c).is_none() {
            caller = identify(c, shell, &elevation).await?;
        }
        if !elevation.is_reached(&caller) {
            start_shell(c, shell, &elevation, &caller).await?;
            c.note_passed(AccessStep::Become { user: user.clone() });
        }
        *c.state_mut::<Proven>() = proven(c);
    }
    // From here on, another shell in its place is an error, also for a command of our own.
    record_shell(c, shell.current(c), false);
    Ok(())
}

/// Gives the shell an id, and only then takes its word, so that the two belong together.
async fn identify(c: &mut Conversation, shell: &dyn ShellId, elevation: &Elevation) -> Result<Identity, Failure> {
    if shell.current(c).is_none() {
        let typed_at = c.snapshot().line_start;
        forget_shell(c);
        shell.assign(c).await?;
        hide_since(c, typed_at);
    }
    ask_identity(c, shell, elevation).await
}

async fn ask_identity(c: &mut Conversation, shell: &dyn ShellId, elevation: &Elevation) -> Result<Identity, Failure> {
    let asked_at = c.snapshot().line_start;
    for _ in 0..if c.may_lose_bytes() { MAX_QUESTIONS } else { 1 } {
        let answer = shell.enter_bare(c, &elevation.question()).await?;
        let identity = |c: &Conversation| match lines_since(c, asked_at).iter().find_map(|line| Identity::parse(line)) {
            Some(identity) => c.now(Some(identity)),
            None => {
                c.after(WRONG_ANSWER_QUIET, None).filter(|_| c.has_new_line(answer) && !c.snapshot().line.is_empty())
            }
        };
        let identity = c.until(2 * STEP, identity).await?.flatten();
        c.await_prompt().await?;
        c.allow(STEP);
        if let Some(identity) = identity {
            debug!("the shell is that of uid {}", identity.uid);
            hide_since(c, asked_at);
            return Ok(identity);
        }
    }
    Err(failed(elevation, "`id -u` does not tell who this shell's user is"))
}

async fn start_shell(
    c: &mut Conversation,
    shell: &dyn ShellId,
    elevation: &Elevation,
    caller: &Identity,
) -> Result<(), Failure> {
    let (method, tag) = (elevation.settings.method, c.new_id());
    let password = match caller.is_over_ssh && c.session().endpoint().kind() != "ssh" {
        true => Err("this shell was reached by ssh from the board, and may be another host's".into()),
        false => elevation.password(caller),
    };
    // su cannot be kept from asking.
    if let (Err(why), ElevationMethod::Su, true) = (&password, method, elevation.is_refused()) {
        return Err(refused(elevation, why));
    }
    let command = elevation.command(password.is_ok().then_some(&tag), None);
    debug!("becoming {} with {command:?}", elevation.settings.user);
    // The user's shell is left on purpose, and the reply names this step.
    forget_shell(c);
    c.forget_dialect();
    spend_prompts(c);
    let (typed_at, prompt) = (c.snapshot().line_start, c.snapshot().line.clone());
    let answer = shell.enter_bare(c, &command).await?;
    c.session().annotate(typed_at..answer, Some(prompt + &command));
    let has_sent = answer_prompt(c, elevation, &tag, &password, answer).await.inspect_err(|failure| {
        // The next command must not be taken for the password.
        if failure.cause == Cause::Cancelled {
            c.post(CTRL_C);
        }
    })?;
    let said = lines_since(c, answer);
    c.allow(STEP);
    if !find_shell(c).await? {
        return Err(failed(elevation, "what has started is no POSIX shell"));
    }
    if elevation.is_reached(&identify(c, shell, elevation).await?) {
        return Ok(());
    }
    let lines = Vec::from_iter(said.into_iter().filter(|line| !elevation.is_own_prompt(&tag, line)));
    let said = CommandOutput { exit_code: None, lines };
    let failure = match &password {
        Ok(_) if has_sent && elevation.is_refusal(&said.lines.join("\n")) => {
            elevation.note_refused();
            refused(elevation, "it has refused the password")
        }
        Err(why) if elevation.is_refused() => refused(elevation, why),
        Err(why) if method == ElevationMethod::Sudo && !said.mentions("not found") => failed(elevation, why),
        _ => failed(elevation, "it has failed"),
    };
    Err(said.explain(failure.cause, &failure.message))
}

/// Gives the password if our own sudo or su asks for it, and tells whether it has. Any other question is cancelled.
async fn answer_prompt(
    c: &mut Conversation,
    elevation: &Elevation,
    tag: &str,
    password: &Result<&str, String>,
    answer: Cursor,
) -> Result<bool, Failure> {
    let is_own = |prompt: &ShownPrompt| prompt.kind == Prompt::Password && elevation.is_own_prompt(tag, &prompt.text);
    let (mut next, mut has_sent) = (answer_of_name(c, answer).await?, false);
    if let (Ok(password), true) = (password, next.as_ref().is_some_and(is_own)) {
        debug!("{} asks for the password; sending it", elevation.settings.method.program());
        spend_prompts(c);
        has_sent = true;
        match enter_secret(c, password).await {
            Err(failure) if failure.cause == Cause::InvalidCommand => return cancel(c).await.and(Err(failure)),
            sent => sent?,
        }
        next = answer_of_login(c, c.transcript().end(), false).await?;
    }
    let failure = match (next, password) {
        (Some(next), Err(why)) if is_own(&next) => failed(elevation, &format!("it asks for a password, and {why}")),
        (Some(next), Ok(_)) if is_own(&next) => {
            elevation.note_refused();
            refused(elevation, "it has refused the password")
        }
        (Some(next), _) if matches!(next.kind, Prompt::Password | Prompt::Question) => {
            failed(elevation, &format!("it asks `{:.100}`", next.text.trim()))
        }
        (None, _) if c.snapshot().line.is_empty() => failed(elevation, "it gave no answer"),
        _ => return Ok(has_sent),
    };
    cancel(c).await.and(Err(failure))
}

/// Ends a sudo or su that is waiting, and waits for the user's prompt. PAM may first take its pause after a failure.
async fn cancel(c: &mut Conversation) -> Result<(), Failure> {
    let sent = c.snapshot().end;
    c.send(CTRL_C).await?;
    let is_back = |c: &Conversation| c.snapshot().end > sent && c.is_at_known_prompt();
    c.until(LOGIN_ANSWER, |c| c.now(()).filter(|_| is_back(c))).await?;
    spend_prompts(c);
    Ok(())
}

/// From the log, since after a line that has filled its row the first of its answer passes for the echo of Enter.
fn lines_since(c: &Conversation, cursor: Cursor) -> Vec<String> {
    let mut transcript = c.session().transcript(cursor);
    transcript.push(&c.bytes_since(cursor));
    transcript.filter(|line| !line.is_kernel()).map(|line| line.text).collect()
}

/// Keeps our own questions out of history.
fn hide_since(c: &Conversation, cursor: Cursor) {
    c.session().annotate(cursor..c.snapshot().line_start.max(cursor), None);
}

fn failed(elevation: &Elevation, why: &str) -> Failure {
    let (user, program) = (&elevation.settings.user, elevation.settings.method.program());
    Failure::new(Cause::NotElevated, format!("cannot become {user} with {program}: {why}"))
}

fn refused(elevation: &Elevation, why: &str) -> Failure {
    Failure { cause: Cause::LoginRefused, ..failed(elevation, why) }
}
