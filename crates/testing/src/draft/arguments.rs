//! A step's arguments, from those that were recorded: secrets by name, and nothing that held only at that time.

use std::{sync::LazyLock, time::Duration};

use boardhand_session::record::Piece;
use regex::{Captures, Regex};
use serde_json::Value;

use super::choice::DraftStep;
use crate::{
    tools::{Arguments, Kind},
    values::{SECRET_PREFIX, escape, placeholder},
};

/// What a recording has in place of an argument that it never keeps.
const BLANK: &str = "***";
/// A step may take so many times as long as it did. The tools' own limits are at least the second.
const TIME_FACTOR: u32 = 3;
const USUAL_LIMIT: Duration = Duration::from_secs(30);

/// No secret that is masked is shorter.
static MASK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\*{8,}").expect("valid"));

/// The secrets that a draft needs. The recording does not say which are the same, so each has a name of its own.
#[derive(Default)]
pub(super) struct Secrets(usize);

impl Secrets {
    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        (1..=self.0).map(|number| format!("password_{number}"))
    }

    fn next(&mut self) -> String {
        self.0 += 1;
        placeholder(&format!("{SECRET_PREFIX}password_{}", self.0))
    }

    fn template(&mut self, text: &str, has_secret: bool) -> String {
        let text = escape(text);
        if has_secret { MASK.replace_all(&text, |_: &Captures| self.next()).into() } else { text }
    }
}

/// `None` if the recording lacks what was sent.
pub(super) fn of(step: &DraftStep, board: Option<&str>, secrets: &mut Secrets) -> Option<Arguments> {
    let DraftStep { tool, call, arguments: recorded, took, .. } = step;
    // Nothing is recorded of the typing of a command with a secret, which tells its stars from a user's own.
    let has_secret = tool.kind != Kind::Run || call.has_secret;
    if call.arguments.get("abridged").is_some() {
        return None;
    }
    let mut arguments = Arguments::new();
    for (name, _) in tool.properties().filter(|(name, _)| Some(name.as_str()) != tool.target_argument()) {
        let value = match (name.as_str(), recorded.get(if name == "data" { "bus_data" } else { name })) {
            (_, None) | ("text" | "keys" | "hex" | "secret" | "env", _) => continue,
            // They have only kept a reply short, and a file is never saved twice.
            ("grep" | "tail" | "save_to", _) => continue,
            ("key", Some(_)) => secrets.next().into(),
            (_, Some(value)) if value == BLANK => return None,
            ("timeout_ms", Some(_)) if took.is_some() && tool.kind != Kind::Bus => continue,
            (_, Some(Value::Bool(false))) if tool.kind == Kind::Enter => continue,
            (_, Some(Value::String(text))) => secrets.template(text, has_secret).into(),
            (_, Some(other)) => other.clone(),
        };
        arguments.insert(name.clone(), value);
    }
    if tool.kind == Kind::Send {
        add_input(&mut arguments, step, secrets)?;
    }
    let limit = took.map(|took| TIME_FACTOR * took).filter(|limit| *limit > USUAL_LIMIT && tool.kind != Kind::Transfer);
    if let Some(limit) = limit.filter(|_| tool.properties().any(|(name, _)| name == "timeout_ms")) {
        arguments.insert("timeout_ms".into(), (limit.as_secs().next_multiple_of(10) * 1000).into());
    }

    let link = call.outcome.as_ref().and_then(|(_, outcome)| outcome.link.as_ref());
    let is_whole_board = recorded.get("session").is_none_or(|session| session.as_str() == board);
    let target = match (board, link) {
        (Some(board), Some(link)) if !is_whole_board || tool.kind == Kind::Open => Some(format!("{board}/{link}")),
        // With no session, a bus is this machine's.
        _ if tool.kind == Kind::Bus => Some(board.map_or_else(|| placeholder("board"), String::from)),
        _ => None,
    };
    let target = tool.target_argument().filter(|name| *name != "board").zip(target);
    Some(target.map(|(name, target)| (name.into(), target.into())).into_iter().chain(arguments).collect())
}

/// A recording has raw input only as the bytes that were sent.
fn add_input(
    arguments: &mut Arguments,
    DraftStep { call, arguments: recorded, .. }: &DraftStep,
    secrets: &mut Secrets,
) -> Option<()> {
    if recorded.contains_key("secret") || call.input.contains(&Piece::Secret) {
        let secret = recorded.get("secret_name").cloned().unwrap_or_else(|| secrets.next().into());
        let ends_line = matches!(call.input.last(), Some(Piece::Sent(_)));
        arguments.remove("enter");
        arguments.insert("secret".into(), secret);
        arguments.extend((!ends_line).then(|| ("enter".into(), false.into())));
        return Some(());
    }
    let sent = call.input.iter().map(|piece| if let Piece::Sent(bytes) = piece { Some(&bytes[..]) } else { None });
    let bytes = sent.collect::<Option<Vec<_>>>()?.concat();
    let ends = [&b"\r\n"[..], b"\r", b"\n"].into_iter().filter(|_| recorded.get("enter") == Some(&true.into()));
    let input = ends.into_iter().find_map(|end| bytes.strip_suffix(end)).unwrap_or(&bytes);
    match str::from_utf8(input).ok().filter(|_| !recorded.contains_key("hex")) {
        _ if bytes.is_empty() => return None,
        // The start of a secret is masked too, and nothing tells what it stood for.
        Some(text) if MASK.replace_all(text, "").contains("****") => return None,
        Some("") => {}
        Some(text) => _ = arguments.shift_insert(0, "text".into(), secrets.template(text, true).into()),
        None => _ = arguments.shift_insert(0, "hex".into(), hex::encode(input).into()),
    }
    Some(())
}
