//! From a name to a session.

use std::sync::Arc;

use boardhand_api::{Code, Error};
use boardhand_config::{Target, TargetError};
use boardhand_link::Size;
use boardhand_session::EventKind;

use super::{
    console_watch::watch_console,
    halted::check_running,
    settings::ResolvedSettings,
    start::{Need, existing, find_or_start},
};
use crate::{
    caller::Caller,
    context::Context,
    lab::Lab,
    links,
    registry::{Entry, Open},
};

/// The session that `name` stands for: itself, or a target's, which is opened if need be.
pub async fn find(cx: &mut Context<'_>, name: Option<&str>, need: Need) -> Result<Arc<Entry>, Error> {
    let entry = find_even_halted(cx, name, need).await?;
    if need == Need::Link { check_answers(cx, &entry).map(|()| entry) } else { Ok(entry) }
}

/// Fails while a debugger holds what is behind the session.
pub(crate) fn check_answers(cx: &Context<'_>, entry: &Entry) -> Result<(), Error> {
    entry.origin.board().map_or(Ok(()), |name| check_running(cx, name, entry.session().board()))
}

/// As [`find`], for what needs no answer from the board.
pub(crate) async fn find_even_halted(
    cx: &mut Context<'_>,
    name: Option<&str>,
    need: Need,
) -> Result<Arc<Entry>, Error> {
    let open = Open { target: name.map(Into::into), ..Open::default() };
    let found = match need {
        Need::Log => already_open(cx, name),
        Need::Link => name.and_then(|name| cx.registry().named(name)),
    };
    let entry = match found {
        Some(entry) => {
            if need == Need::Link {
                note_broken_config(cx, &entry);
            }
            if !entry.has_ended() {
                watch_console(cx, &entry.origin.target, need).await;
            }
            entry
        }
        None => connect(cx, &open, true).await?.0,
    };
    if need == Need::Link {
        cx.lab.tests.check_free(cx.caller, &entry.origin.keys())?;
    }
    entry.keep_unread(cx.caller);
    let settings = ResolvedSettings::new(&entry.origin, &cx.config)?;
    entry.session().set_prompts(settings.prompts());
    entry.session().set_alert_rules(settings.alerts());
    Ok(cx.select(entry))
}

/// The session that `name` stands for, if there is one, even one that has ended.
pub(crate) fn already_open(cx: &Context<'_>, name: Option<&str>) -> Option<Arc<Entry>> {
    let open = Open { target: name.map(Into::into), ..Open::default() };
    let of_target = || existing(cx, &links::origin(cx, target(cx, name).ok()?, &open), Need::Log);
    name.and_then(|name| cx.registry().named(name)).or_else(of_target)
}

/// Fails if `name` stands for nothing, or for what the policy forbids. Opens nothing.
pub(crate) fn check_name(cx: &Context<'_>, name: Option<&str>) -> Result<(), Error> {
    match name.and_then(|name| cx.registry().named(name)) {
        Some(_) => Ok(()),
        None => check_open(cx, &Open { target: name.map(Into::into), ..Open::default() }),
    }
}

pub(crate) fn check_open(cx: &Context<'_>, open: &Open) -> Result<(), Error> {
    let origin = links::origin(cx, target(cx, open.target.as_deref())?, open);
    ResolvedSettings::new(&origin, &cx.config)?;
    // A port or a program that is missing now may be there by the time that it is needed.
    match links::endpoint(cx, &origin, Size::default()) {
        Err(error) if matches!(error.code, Code::NotAllowed | Code::InvalidArgument) => Err(error),
        _ => Ok(()),
    }
}

/// A session's own name means its own link whatever the config says, so that one can still be used.
fn note_broken_config(cx: &mut Context<'_>, entry: &Entry) {
    if let (Some(error), Some(_)) = (cx.config_error(), entry.origin.board()) {
        let (name, place) = (entry.session().name(), entry.session().endpoint().describe());
        cx.note(format!("The config cannot be read, and {name} is still on {place}: {}", error.message));
    }
}

pub fn target(cx: &Context<'_>, name: Option<&str>) -> Result<Target, Error> {
    let sessions: Vec<_> = cx.registry().entries().iter().map(|entry| entry.session().name().to_owned()).collect();
    let open = if sessions.is_empty() {
        "no session is open".into()
    } else {
        format!("open sessions: {}", sessions.join(", "))
    };
    let unknown = |why: String| cx.config_error().unwrap_or(Error::new(Code::UnknownSession, format!("{why}; {open}")));
    let name = name.or(cx.config.default.as_deref());
    let name = name.ok_or_else(|| unknown("no session or board was named, and there is no default board".into()))?;
    Target::parse(name, &cx.config).map_err(|error| match error {
        TargetError::Unknown(why) => unknown(why),
        TargetError::Invalid(why) => Error::invalid(why),
        TargetError::Unsupported(why) => Error::new(Code::Unsupported, why).with_hint("Use another kind of target."),
    })
}

/// A session for `open`, and whether it is new. A port's one session is always reused.
pub async fn connect(cx: &mut Context<'_>, open: &Open, reuses: bool) -> Result<(Arc<Entry>, bool), Error> {
    let origin = links::origin(cx, target(cx, open.target.as_deref())?, open);
    if let Some(board) = origin.board() {
        // The edit that broke the config may have moved the board.
        cx.check_config()?;
        if cx.lab.power_jobs.take_cut_cycle(board) {
            cx.note(format!("boardhand exited during a power cycle, so {board} may have been left off."));
        }
    }
    // First, since what the console prints may be why this link cannot be had.
    watch_console(cx, &origin.target, Need::Link).await;
    let (entry, is_new) = find_or_start(cx, origin, reuses).await?;
    Ok((cx.select(entry), is_new))
}

/// Starts to capture the boards that ask for it. A failure becomes an event.
pub async fn auto_open(lab: Arc<Lab>, caller: Caller) {
    let mut opening = tokio::task::JoinSet::new();
    for board in lab.refresh_config().0.boards.iter().filter(|board| board.auto_open == Some(true)) {
        let (lab, caller, name) = (lab.clone(), caller.clone(), board.name.clone());
        opening.spawn(async move {
            let open = Open { target: Some(name.clone()), ..Open::default() };
            if let Err(error) = connect(&mut Context::new(&lab, &caller), &open, true).await {
                lab.feed.post(EventKind::OpenFailed, None, format!("{name}: {}", error.message));
            }
        });
    }
    opening.join_all().await;
}
