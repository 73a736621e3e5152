//! U-Boot's variables, in its memory only.

use boardhand_session::{Cause, Failure};

use super::{
    not_applied,
    script::{Environment, PREFIX},
};
use crate::{
    conversation::Conversation,
    dialects::{CommandOutput, DEFAULT_BOOTLOADER, run_internal},
};

/// Following the scripts takes time by the cube of this.
const MAX_VARIABLES: usize = 1000;
/// With its quoting and its command, a piece fits the smallest common line of 256 bytes.
const PIECE_BYTES: usize = 180;

/// Whether the parser is Hush, which has `$?`.
#[derive(Clone, Default)]
struct HasHush(bool);

pub(super) async fn own_command(c: &mut Conversation, command: &str) -> Result<CommandOutput, Failure> {
    let output = run_internal(c, DEFAULT_BOOTLOADER, command).await;
    c.job().update(|progress| progress.output = None);
    output
}

pub(super) async fn read_environment(c: &mut Conversation) -> Result<Environment, Failure> {
    let lines = print_all(c).await?;
    // A damaged copy of a script would run a damaged command.
    if c.session().is_damaging() && print_all(c).await? != lines {
        return Err(Failure::new(Cause::NoisyLine, "the bootloader's variables did not arrive the same twice"));
    }
    let mut variables = Vec::<(String, String)>::new();
    for line in lines.iter().filter(|line| !line.is_empty() && !line.starts_with("Environment size:")) {
        let is_name = |name: &str| !name.is_empty() && !name.contains(char::is_whitespace);
        match (line.split_once('=').filter(|(name, _)| is_name(name)), variables.last_mut()) {
            (Some((name, value)), _) => variables.push((name.into(), value.into())),
            (None, Some((_, value))) => *value += &format!("\n{line}"),
            (None, None) => {}
        }
    }
    match variables.len() {
        1..=MAX_VARIABLES => Ok(variables.into_iter().collect()),
        count => Err(not_applied(&format!(
            "`printenv` has listed {count} variables; from 1 to {MAX_VARIABLES} can be followed"
        ))),
    }
}

async fn print_all(c: &mut Conversation) -> Result<Vec<String>, Failure> {
    c.job_state::<HasHush>().0 = DEFAULT_BOOTLOADER.run_internal(c, "printenv").await?.is_some();
    let mut range = 0..0;
    c.job().update(|progress| range = progress.output.take().map_or(0..0, |output| output.range));
    let lines = super::command_line::lines_in(c, range.clone());
    let end = lines.last().map_or(range.start, |line| line.end);
    c.session().annotate(range.start..end, Some("[boardhand: the bootloader's variables]".into()));
    Ok(lines.into_iter().map(|line| line.text).collect())
}

/// It reads hidden variables too.
pub(super) async fn get(c: &mut Conversation, name: &str) -> Result<Option<String>, Failure> {
    let (output, start) = (own_command(c, &format!("printenv {name}")).await?, format!("{name}="));
    Ok(output.lines.iter().find_map(|line| line.strip_prefix(&start)).map(String::from))
}

/// Sets `name` to exactly `value`, and proves that.
pub(super) async fn set(c: &mut Conversation, name: &str, value: &str) -> Result<(), Failure> {
    if escape(value).len() <= PIECE_BYTES || !c.job_state::<HasHush>().0 {
        set_in_one_line(c, name, value).await?;
    } else {
        let pieces = Vec::from_iter(pieces(value).enumerate().map(|(at, piece)| (format!("{PREFIX}_{at}"), piece)));
        for (name, piece) in &pieces {
            set_in_one_line(c, name, &escape(piece)).await?;
        }
        let joined = String::from_iter(pieces.iter().map(|(name, _)| format!("${{{name}}}")));
        own_command(c, &format!(r#"setenv {name} "{joined}""#)).await?;
        for (name, _) in &pieces {
            own_command(c, &format!("setenv {name}")).await?;
        }
    }
    check(c, name, value).await
}

async fn set_in_one_line(c: &mut Conversation, name: &str, value: &str) -> Result<(), Failure> {
    own_command(c, &format!("setenv {name} '{}'", escape(value))).await.map(drop)
}

/// What a variable must hold to expand to `text`, and the quote to put around it. Hush reads the value once more,
/// as if between single quotes. The simple parser does not, and has no double quotes.
pub(super) fn for_expansion(c: &mut Conversation, text: &str) -> (String, &'static str) {
    if c.job_state::<HasHush>().0 { (escape(text), "\"") } else { (text.into(), "") }
}

pub(super) async fn check(c: &mut Conversation, name: &str, value: &str) -> Result<(), Failure> {
    if get(c, name).await?.as_deref().map(str::trim_end) == Some(value.trim_end()) {
        return Ok(());
    }
    Err(not_applied(&format!(
        "the bootloader did not take a value for `{name}` as it was written, so it was not booted"
    )))
}

/// For between single quotes, where U-Boot removes a backslash too.
fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('\'', r"'\''")
}

fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let ends = text.char_indices().map(|(at, char)| at + char.len_utf8());
        let piece;
        (piece, text) =
            text.split_at(ends.take_while(|end| escape(&escape(&text[..*end])).len() <= PIECE_BYTES).last()?);
        Some(piece)
    })
}
